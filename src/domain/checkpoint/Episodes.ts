/** Fits the episodes into a budget. The newest stay whole, older ones are condensed, and the oldest become a line. */
import { present } from "../Format.ts";
import { RECALL_TOOL } from "../Names.ts";
import { type Episode, episodeId } from "../session/Stored.ts";
import { fit, slice } from "../Text.ts";
import { escapeUserTags, gapIn, quoteInert, type Reader, type Section } from "./Quoting.ts";

const HEADING = "# Episodes\nWhat was done and decided, oldest first. Where two disagree, the later one holds.";
const BULLET_CHARS = 150;
const LINE_CHARS = 140;
/** The share of the budget that is set aside for the one-line forms of older episodes. */
const LINES_SHARE = 0.15;

const shortened = (line: string, chars: number): string => (line.length > chars ? `${slice(line, 0, chars)}…` : line);

/** The start of each bullet, and no sub-bullets. */
const condensed = (text: string): string =>
  text
    .split("\n")
    .filter((line) => /^\S/.test(line))
    .map((line) => shortened(line, BULLET_CHARS))
    .join("\n");

interface Forms {
  readonly whole: (body?: string) => string;
  readonly condensed: () => string;
  readonly line: () => string;
}

/**
 * The forms of an episode, longest first. Each is built on need, since most episodes of a long session are not shown.
 */
const formsOf = ({ from, to, text }: Episode, index: number, canRecall: boolean): Forms => {
  const id = `id="${episodeId(index)}" entries="${from} to ${to}"`;
  const opening = (): string => text.split("\n").find((line) => /^[^#\s]/.test(line)) ?? "";
  return {
    whole: (body = text) => quoteInert("episode", body, id),
    condensed: () =>
      quoteInert(
        "episode",
        condensed(text),
        `${id} note="condensed${canRecall ? `: ${RECALL_TOOL} opens it whole` : ""}"`,
      ),
    line: () => `${episodeId(index)}: ${escapeUserTags(shortened(opening().replace(/^[-*] /, ""), LINE_CHARS))}`,
  };
};

/** The sum of the sizes of `forms`, which is counted only until it passes `most`. */
const sumUpTo = (most: number, forms: ReadonlyArray<Forms>, size: (form: Forms) => number): number =>
  forms.reduce((total, form) => (total > most ? total : total + size(form)), 0);

export const render = (episodes: ReadonlyArray<Episode>, budget: number, reader: Reader): Section => {
  const { count, canRecall } = reader;
  const forms = episodes.map((episode, index) => formsOf(episode, index, canRecall));
  const newest = forms.at(-1);
  if (!newest) return { text: "", kept: [], omitted: [] };
  let left = budget - count(HEADING);
  const allFit = sumUpTo(left, forms, (form) => count(form.whole()) + 1) <= left;
  const forLines = left * LINES_SHARE;
  const reserve = allFit
    ? 0
    : Math.min(
        forLines,
        sumUpTo(forLines, forms, (form) => count(form.line())),
      ) + 40;

  /** Takes `form` of each episode before `end`, newest first, while more than `floor` is left. */
  const take = (end: number, floor: number, form: (each: Forms) => string): ReadonlyArray<string> => {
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
  const brief = [...take(forms.length - whole.length, reserve, (form) => form.condensed())];
  if (whole.length + brief.length === 0 && left - reserve > 100) {
    const text = fit(
      episodes.at(-1)?.text ?? "",
      left - reserve - 40,
      count,
      gapIn(episodeId(forms.length - 1), reader),
    );
    left -= count(newest.whole(text));
    brief.push(newest.whole(text));
  }
  const older = forms.length - whole.length - brief.length;
  const lines = take(older, 40, (form) => form.line());
  const pointer =
    older > 0 &&
    `[… ${canRecall ? `${RECALL_TOOL} opens the ids` : "too little room for"} ${episodeId(0)} to ${episodeId(older - 1)} …]`;
  return {
    text: [HEADING, pointer, ...lines, ...brief, ...whole].filter(Boolean).join("\n"),
    kept: present([whole.length, "episode"]),
    omitted: present([forms.length - whole.length, "episode"]).map((what) => `the full text of ${what}`),
  };
};
