/**
 * The one way to replace known strings, for forgotten text and for secrets alike.
 *
 * - `mapText` reaches every text in a message, an entry or anything made of them, and leaves the structure alone.
 * - `finder` says where any of a set of strings stands in a text.
 * - `replaceSpans` puts placeholders there.
 */
import { escape } from "effect/RegExp";

/** Keys whose values say what a thing is, rather than hold anyone's text. */
const STRUCTURAL = new Set(
  "id type role by status from to follows saves data mimeType name toolName toolCallId customType stopReason api provider model format rung trigger revision uncoveredFrom asOf toolsAdded toolsRemoved thinkingSignature textSignature thoughtSignature thinkingLevel responseId".split(
    " ",
  ),
);

/**
 * In a tool's arguments and details every string is text. The model also chose the keys and numbers of the arguments.
 */
type Part = "structure" | "details" | "arguments";

/** A copy of `value` with `change` applied to all of its text. */
export const mapText = <A>(value: A, change: (text: string) => string, part: Part = "structure"): A => {
  if (typeof value === "string") return change(value) as A;
  if (typeof value === "number" && part === "arguments") {
    const changed = change(`${value}`);
    return changed === `${value}` ? value : (changed as A);
  }
  if (Array.isArray(value)) return value.map((item: unknown) => mapText(item, change, part)) as A;
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, item]) => {
    if (part !== "structure") return [part === "arguments" ? change(key) : key, mapText(item, change, part)];
    return [
      key,
      STRUCTURAL.has(key) ? item : mapText(item, change, key === "arguments" || key === "details" ? key : part),
    ];
  });
  return Object.fromEntries(entries) as A;
};

/** All the text that `mapText` reaches in `value`, one piece a line. */
export const allText = (value: unknown): string => {
  const texts: Array<string> = [];
  mapText(value, (text) => (texts.push(text), text));
  return texts.join("\n");
};

/** The characters of a text from `start` up to, but not including, `end`. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** A regular expression finds this many of each needle's first characters. The rest is looked up in a set. */
const OPENING_CHARS = 4;

/** Packs the length of a substring and its last character into one number. It is NaN past the end of `text`. */
const endingOf = (text: string, start: number, length: number): number =>
  length * 0x10000 + text.charCodeAt(start + length - 1);

/**
 * Finds every occurrence of `needles`, overlapping ones too. Where several start at one place, the longest is found.
 */
export const finder = (needles: Iterable<string>): ((text: string) => ReadonlyArray<Span>) => {
  const known = new Set([...needles].filter((needle) => needle.length >= OPENING_CHARS));
  if (known.size === 0) return () => [];
  const lengths = new Map(
    Map.groupBy(known, (needle) => needle.slice(0, OPENING_CHARS))
      .entries()
      .map(([opening, all]) => [opening, [...new Set(all.map(({ length }) => length))].toSorted((a, b) => b - a)]),
  );
  // A set lookup costs time in proportion to the substring's length. To keep a repetitive text fast, most candidates
  // are first ruled out by their last character.
  const endings = new Set(known.values().map((needle) => endingOf(needle, 0, needle.length)));
  const openings = new RegExp([...lengths.keys()].map(escape).join("|"), "g");
  return (text) => {
    const spans: Array<Span> = [];
    for (let match = openings.exec(text); match; match = openings.exec(text)) {
      const start = match.index;
      const fits = (length: number): boolean =>
        endings.has(endingOf(text, start, length)) && known.has(text.slice(start, start + length));
      const length = lengths.get(match[0])?.find(fits);
      if (length) spans.push({ start, end: start + length });
      openings.lastIndex = start + 1;
    }
    return spans;
  };
};

/** Replaces each span. A span inside another is dropped, and overlapping spans with the same placeholder share one. */
export const replaceSpans = (
  text: string,
  spans: ReadonlyArray<Span>,
  placeholderFor: (found: string) => string,
): string => {
  let [result, done, last] = ["", 0, ""];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    if (end <= done) continue;
    const placeholder = placeholderFor(text.slice(start, end));
    if (start >= done || placeholder !== last) result += text.slice(done, start) + placeholder;
    [done, last] = [end, placeholder];
  }
  return result + text.slice(done);
};
