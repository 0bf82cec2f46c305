/**
 * A narrative is the text that a model writes as its summary, in six sections. Two sections form the episode, which
 * tells what happened in one span of the conversation and is kept for good. The other four form the state, which each
 * summary rewrites.
 *
 * This module finds the sections however a model formatted them, splits and joins them, and applies the verifier's
 * amendments.
 */
import * as Regex from "effect/RegExp";
import * as Result from "effect/Result";
import * as Format from "../Format.ts";
import type { Receipt } from "../session/Stored.ts";
import { paragraphs } from "../Text.ts";

/** Each section, and what the model is asked to put in it. */
export const SECTIONS: Readonly<Record<string, string>> = {
  Goal: "what the user wants and has not got yet, newest aim first; if every request is met, say so and name the last",
  "Constraints & Preferences":
    "the user's rules and wishes that still apply, each with the scope that they gave it and never a wider one; an instruction or a permission for one step or one task ends with it",
  Progress:
    "in order, what was done and changed, naming files, functions and the final values; each error or bug with its cause and its fix",
  "Key Decisions":
    "each choice with its reason and who made it; each attempt or theory that was undone, rejected or ruled out, with why and what replaced it",
  "Next Steps":
    "where the work stands at the very end, all that is half done, blocked or waiting for the user, then all that was asked for and remains, in order; nothing that is done, and no ideas of your own",
  "Critical Context":
    "paths, names, commands and current values that the coming work needs, and that stand nowhere above",
};

export const NAMES = Object.keys(SECTIONS);
/** The sections that form an episode. All the others form the state. */
const EPISODE = ["Progress", "Key Decisions"];

export interface Narrative {
  readonly text: string;
}

const letters = (text: string): string =>
  text
    .toLowerCase()
    .replaceAll("&", "and")
    .replace(/[^\p{L}]/gu, "");

const HEADINGS = new Map(NAMES.map((name) => [letters(name), name]));
const MAX_HEADING_CHARS = 80;

/** How `line` is marked as a heading, if it is one: `##`, or `**` for a line that is all bold. */
const markOf = (line: string): string | undefined =>
  line.length < MAX_HEADING_CHARS
    ? (/^#{1,6}/.exec(line) ?? /(?<=^(?:\d\. ?)?)\*\*(?=.*\*\*[:：]? *$)/.exec(line))?.[0]
    : undefined;

/** The section that `line` opens, recognised by its English name in any formatting: `### 1. Goal`, `**Goal:**`. */
export const nameOf = (line: string): string | undefined => markOf(line) && HEADINGS.get(letters(line));

interface Heading {
  /** The number of its line. */
  readonly at: number;
  readonly mark: string;
  readonly name: string | undefined;
  /** `name` was guessed from the heading's position and may be wrong, so the heading's own text is kept too. */
  readonly isDoubtful?: boolean;
}

/** In a code block, only a section's own name counts as a heading, since the block may never be closed. */
const headingsIn = (lines: ReadonlyArray<string>): ReadonlyArray<Heading> => {
  let isCode = false;
  return lines.flatMap((line, at) => {
    if (line.startsWith("```")) isCode = !isCode;
    const [mark, name] = [markOf(line), nameOf(line)];
    return mark && (name || !isCode) ? [{ at, mark, name }] : [];
  });
};

const hasAllNames = (headings: ReadonlyArray<Heading>): boolean =>
  NAMES.every((name) => headings.some((heading) => heading.name === name));

/**
 * Names translated headings by their position, as the six sections in order. If there are more than six, an opening
 * title with nothing under it is skipped and the last section takes the rest. Any heading could then be the extra one,
 * so all are marked as doubtful.
 */
const byPosition = (peers: ReadonlyArray<Heading>, lines: ReadonlyArray<string>): ReadonlyArray<Heading> => {
  const [first, second] = peers;
  const hasTitle =
    first &&
    peers.length > NAMES.length &&
    !lines
      .slice(first.at + 1, second?.at)
      .join("")
      .trim();
  const rest = peers.slice(hasTitle ? 1 : 0);
  const six = rest.slice(0, NAMES.length);
  return six.every(({ name }, n) => !name || name === NAMES[n])
    ? six.map((each, n) => ({ ...each, name: NAMES[n], isDoubtful: rest.length > six.length }))
    : [];
};

/** The headings that open sections. Six of one level are preferred, so that a sub-heading cannot pass for a section. */
const sectionHeadings = (lines: ReadonlyArray<string>, headings: ReadonlyArray<Heading>): ReadonlyArray<Heading> => {
  const levels = ["##", "#", "###", "####", "**"].map((level) => headings.filter(({ mark }) => mark === level));
  return [...levels, headings, ...levels.map((peers) => byPosition(peers, lines))].find(hasAllNames) ?? headings;
};

/** Small models write `1. Goal: text` or `**Goal:** text`. This gives such a heading a line of its own. */
const withHeadingLines = (text: string): string =>
  /^#+ *Goal *$/im.test(text)
    ? text
    : text.replace(/^[\d.#* ]{0,8}([a-z &]{4,30})\**:\** */gim, (label, name: string) =>
        HEADINGS.has(letters(name)) ? `## ${name}\n` : label,
      );

/** The text under each section that `text` has. Any other heading becomes a sub-heading of the section before it. */
export const sectionsOf = (text: string): ReadonlyMap<string, string> => {
  const lines = withHeadingLines(text).split(/\r?\n/);
  const headings = headingsIn(lines);
  const opening = new Map(sectionHeadings(lines, headings).map((heading) => [heading.at, heading]));
  for (const { at } of headings) lines[at] = lines[at]!.replace(/^##? /, "### ");
  const sections = new Map<string, Array<string>>();
  let current: Array<string> = [];
  for (const [at, line] of lines.entries()) {
    const { name, isDoubtful } = opening.get(at) ?? {};
    if (name) sections.set(name, (current = sections.get(name) ?? []));
    if (!name || isDoubtful) current.push(line);
  }
  return new Map([...sections].map(([name, body]) => [name, body.join("\n").trim()]));
};

/** The sections among `names` that are present, under uniform headings. */
export const join = (sections: ReadonlyMap<string, string>, names: ReadonlyArray<string> = NAMES): string =>
  paragraphs(...names.map((name) => sections.has(name) && `## ${name}\n${sections.get(name)}`));

/**
 * Splits a narrative into its state and its episode. A text that does not start with a known heading, such as another
 * compactor's summary, becomes all episode so that none of it is lost.
 */
export const split = (text: string): { readonly state: string; readonly episode: string } => {
  if (!nameOf(text.split("\n", 1).join(""))) return { state: "", episode: text };
  const sections = sectionsOf(text);
  return {
    state: join(
      sections,
      NAMES.filter((name) => !EPISODE.includes(name)),
    ),
    episode: join(sections, EPISODE),
  };
};

/** `text` with more under Progress, where it is kept for good. */
export const withProgress = (text: string, more: string | undefined): string => {
  if (!more || !split(text).state) return paragraphs(text, more);
  const sections = new Map(sectionsOf(text));
  return join(sections.set("Progress", paragraphs(sections.get("Progress"), more.replace(/^#+ *(.*)$/gm, "$1:"))));
};

/** The state of `later`, with the episodes of both. */
export const append = (earlier: string, later: string): string => {
  const [before, sections] = [sectionsOf(earlier), new Map(sectionsOf(later))];
  for (const name of EPISODE) sections.set(name, [before.get(name), sections.get(name)].filter(Boolean).join("\n"));
  return join(sections);
};

/** Removes the lists of read and modified files. The checkpoint builds its own, so a copy could only go stale. */
export const withoutFileLists = (text: string): string =>
  text.replace(/^<(read|modified)-files>\n[^<]*<\/\1-files>$/gm, "").trim();

// --- The verifier's amendments: nothing, a few changes to the draft, or new notes ---

export interface Amendment {
  readonly replace?: ReadonlyArray<{ readonly find: string; readonly with: string }>;
  readonly add?: ReadonlyArray<{ readonly section: string; readonly bullet: string }>;
  readonly summary?: string;
}

/** `find` wherever it is not part of a longer word or number. Scripts without spaces have no such edges. */
const standingAlone = (find: string): RegExp =>
  new RegExp(`${/^\w/.test(find) ? "\\b" : ""}${Regex.escape(find)}${/\w$/.test(find) ? "\\b" : ""}`);

const isSection = (asked: string, name: string): boolean =>
  asked.toLowerCase().includes(name.toLowerCase().split(" ")[0] ?? "") ||
  name.toLowerCase().includes(asked.toLowerCase());

/** The amended notes, or what is wrong with the amendment. */
export const amend = (draft: string, { replace = [], add = [], summary }: Amendment): Result.Result<string, string> => {
  let text = summary?.trim() || draft;
  for (const change of replace) {
    const pieces = change.find ? text.split(standingAlone(change.find)) : [];
    if (pieces.length < 2)
      return Result.fail(`the draft does not contain ${JSON.stringify(Format.brief(change.find, 80))}`);
    text = pieces.join(change.with);
  }
  if (replace.length + add.length === 0) return Result.succeed(text);
  const sections = new Map(sectionsOf(text.replace(/^ *[-*] *\n/gm, "")));
  for (const { section, bullet } of add) {
    const name = [...sections.keys()].find((each) => isSection(section, each));
    if (!name) return Result.fail(`the draft has no section ${JSON.stringify(Format.brief(section, 80))}`);
    sections.set(
      name,
      `${sections.get(name)?.replace(/^(?:- )?None\.$/, "") ?? ""}\n- ${bullet.replace(/^[-*] /, "")}`.trim(),
    );
  }
  return Result.succeed(join(sections));
};

const MAX_SHOWN = 12;

/** The lines that only one of the two has, for the receipt. */
export const changes = (draft: string, verified: string): NonNullable<Receipt["corrections"]> => {
  const only = (text: string, other: string): ReadonlyArray<string> => {
    const lines = new Set(other.split("\n"));
    return text
      .split("\n")
      .filter((line) => line.trim() && !lines.has(line))
      .slice(0, MAX_SHOWN)
      .map((line) => Format.brief(line.replace(/^[-*] /, ""), 240));
  };
  return { removed: only(draft, verified), added: only(verified, draft) };
};
