/** Fits the episodes into a budget. The newest stay whole, older ones are condensed, and the oldest become a line. */
import { type Counter, sum } from "../context/Tokens.ts";
import { RECALL_TOOL } from "../Names.ts";
import type { Episode } from "../session/Stored.ts";
import { fit, quote, slice } from "../Text.ts";
import * as Notes from "./Notes.ts";
import { gapIn, present, type Section } from "./Section.ts";

const HEADING = "# Episodes\nWhat was done and decided, oldest first. Where two disagree, the later one holds.";
const BULLET_CHARS = 150;
const LINE_CHARS = 140;
/** Of the budget: what the older episodes' lines may take from the newer ones. */
const LINES_SHARE = 0.15;

const shortened = (line: string, chars: number): string => (line.length > chars ? `${slice(line, 0, chars)}…` : line);

/** The start of each bullet, and no sub-bullets. */
const condensed = (text: string): string =>
  text
    .split("\n")
    .filter((line) => /^\S/.test(line))
    .map((line) => shortened(line, BULLET_CHARS))
    .join("\n");

/** An episode in each of its forms, longest first. */
const formsOf = (
  { from, to, text }: Episode,
  index: number,
): { whole: (body?: string) => string; condensed: string; line: string } => {
  const id = `id="${Notes.episodeId(index)}" entries="${from} to ${to}"`;
  const opening = text.split("\n").find((line) => /^[^#\s]/.test(line)) ?? "";
  return {
    whole: (body = text) => quote("episode", body, id),
    condensed: quote("episode", condensed(text), `${id} note="condensed: ${RECALL_TOOL} opens it whole"`),
    line: `${Notes.episodeId(index)}: ${shortened(opening.replace(/^[-*] /, ""), LINE_CHARS)}`,
  };
};

export const render = (episodes: ReadonlyArray<Episode>, budget: number, count: Counter): Section => {
  const forms = episodes.map(formsOf);
  const newest = forms.at(-1);
  if (!newest) return { text: "", kept: [], omitted: [] };
  const wholeTokens = sum(forms, (form) => count(form.whole()) + 1);
  let left = budget - count(HEADING);
  const reserve =
    wholeTokens <= left
      ? 0
      : Math.min(
          left * LINES_SHARE,
          sum(forms, ({ line }) => count(line)),
        ) + 40;

  /** Takes `form` of each episode before `end`, newest first, while more than `floor` is left. */
  const take = (end: number, floor: number, form: (each: (typeof forms)[number]) => string): ReadonlyArray<string> => {
    const texts: Array<string> = [];
    for (const each of forms.slice(0, end).toReversed()) {
      const size = count(form(each)) + 1;
      if (left - size < floor) break;
      left -= size;
      texts.push(form(each));
    }
    return texts.toReversed();
  };
  const whole = take(forms.length, reserve, (form) => form.whole());
  const brief = [...take(forms.length - whole.length, reserve, (form) => form.condensed)];
  if (whole.length + brief.length === 0 && left - reserve > 100) {
    const text = fit(episodes.at(-1)?.text ?? "", left - reserve - 40, count, gapIn(Notes.episodeId(forms.length - 1)));
    left -= count(newest.whole(text));
    brief.push(newest.whole(text));
  }
  const older = forms.length - whole.length - brief.length;
  const lines = take(older, 40, (form) => form.line);
  const pointer =
    older > 0 && `[… ${RECALL_TOOL} opens the ids ${Notes.episodeId(0)} to ${Notes.episodeId(older - 1)} …]`;
  return {
    text: [HEADING, pointer, ...lines, ...brief, ...whole].filter(Boolean).join("\n"),
    kept: present([whole.length, "episode"]),
    omitted: present([forms.length - whole.length, "episode"]).map((what) => `the full text of ${what}`),
  };
};
