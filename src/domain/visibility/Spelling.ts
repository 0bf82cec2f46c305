/**
 * Recognises a forgotten text however it is spelt, in pieces, and without knowing it.
 *
 * - A text is compared in a **normal form**: lower case, Unicode's NFD, and one space for any run of white space, since
 *   people copy from screens that wrap. A second normal form also undoes JSON's escapes. Both are needed, because the
 *   `\n` in `C:\new` is no escape.
 * - A **fingerprint** stands for a normal form that must not be stored. It is the length, a salted hash, and a few bits
 *   of a rolling hash, which say where in a text the salted hash is worth checking.
 * - A **piece** is what is left of a text beside a clip, where a checkpoint or a shortened message cut through it.
 *
 * Sessions store fingerprints, so neither the normal forms nor the two hashes may ever change.
 */
import { createHash } from "node:crypto";
import type { Fingerprint } from "../session/Stored.ts";
import type { Span } from "./Replace.ts";

/** Nothing shorter is looked for, whole or as a piece. */
export const MIN_CHARS = 4;

const SPACES = /\s{2,}|[^\S ]/g;
/**
 * JSON inside JSON doubles each backslash. Only three levels are matched, because an unbounded pattern would make a
 * search quadratic.
 */
const ESCAPES = /(?:\s|\\{1,8}[nrt])+|(?:\\{1,8}ud[89ab][\da-f]{2})?\\{1,8}u[\da-f]{4}|\\+["/]?/gi;

const unescaped = (escape: string): string => {
  if (/^\\+["/]?$/.test(escape)) return escape.slice(-1);
  const codes = escape.match(/[\da-f]{4}/gi);
  return codes ? String.fromCharCode(...codes.map((code) => Number.parseInt(code, 16))) : " ";
};

/** The small sigma has a second shape at the end of a word, which `toLowerCase` chooses by its neighbours. */
const folded = (text: string): string => text.normalize("NFD").toLowerCase().replaceAll("ς", "σ");

/** A text in a normal form. */
export interface View {
  readonly text: string;
  /**
   * Where `span` of the normal form stands in the original. Undefined if it ends inside a letter, as "cafe" in "café".
   */
  readonly inOriginal: (span: Span) => Span | undefined;
}

const viewOf = (original: string, irregular: RegExp, simplify: (match: string) => string): View => {
  const text = folded(original.replace(irregular, simplify));
  // For each character of `text`, its offset in `original`. This is computed on need, since most texts have no match.
  let origins: Uint32Array | undefined;
  const trace = (): Uint32Array => {
    const offsets = new Uint32Array(text.length + 1);
    let [from, to] = [0, 0];
    const changing = new RegExp(String.raw`(${irregular.source})|[\ud800-\udbff][\udc00-\udfff]|[^\0-\x7f]`, "gi");
    for (const { 0: match, 1: isIrregular, index } of original.matchAll(changing)) {
      while (from < index) offsets[to++] = from++;
      const { length } = folded(isIrregular ? simplify(match) : match);
      offsets.fill(from, to, to + length);
      [from, to] = [from + match.length, to + length];
    }
    while (from <= original.length) offsets[to++] = from++;
    return offsets;
  };
  const inOriginal = ({ start, end }: Span): Span | undefined => {
    origins ??= trace();
    return origins[end] === origins[end - 1] ? undefined : { start: origins[start]!, end: origins[end]! };
  };
  return { text, inOriginal };
};

/** `text` in the first normal form, and in the second if it has any escapes. */
export const viewsOf = (text: string): ReadonlyArray<View> => [
  viewOf(text, SPACES, () => " "),
  ...(text.includes("\\") ? [viewOf(text, ESCAPES, unescaped)] : []),
];

/**
 * What to look for in a view, to find `text`. In JSON, a backslash at either end would merge with what is beside it.
 */
export const formsOf = (text: string): ReadonlyArray<string> => {
  const forms = viewsOf(text).map((view, at) => (at === 0 ? view.text : view.text.replace(/^\\|\\$/g, "")).trim());
  return [...new Set(forms)].filter((form) => form.length >= MIN_CHARS);
};

/** The marks that this extension and Pi leave at a clip, such as "…" and "[… 90 characters left out …]". */
const CLIP = / ?(?:\[?…\]?|\[\.\.\.|\.\.\. ?\[|\.\.\.\]) ?/g;

const clipsIn = (text: string): ReadonlyArray<Span> =>
  text.includes("…") || text.includes("...")
    ? Array.from(text.matchAll(CLIP), ({ 0: mark, index }) => ({ start: index, end: index + mark.length }))
    : [];

/** In the view `text`: the start of one of `forms` before a clip, its end after a clip, or its middle between two. */
export const piecesIn = (text: string, forms: ReadonlyArray<string>): ReadonlyArray<Span> => {
  const clips = forms.length > 0 ? clipsIn(text) : [];
  // Each stretch of text runs from one clip to the next.
  return [{ end: 0 }, ...clips].flatMap(({ end: start }, at) => {
    const end = clips[at]?.start ?? text.length;
    const [followsClip, precedesClip] = [at > 0, at < clips.length];
    const stretch = text.slice(start, end);
    return forms.flatMap((form): ReadonlyArray<Span> => {
      if (stretch.length < MIN_CHARS) return [];
      if (followsClip && precedesClip && form.includes(stretch)) return [{ start, end }];
      const head = precedesClip ? overlap(stretch, form) : 0;
      const tail = followsClip ? overlap(form, stretch) : 0;
      return [
        { start: end - head, end },
        { start, end: start + tail },
      ].filter((span) => span.end > span.start);
    });
  });
};

/** How many characters `left` ends with and `right` starts with, or 0 if that is fewer than `MIN_CHARS`. */
const overlap = (left: string, right: string): number => {
  const opening = right.slice(0, MIN_CHARS);
  for (let at = left.indexOf(opening, left.length - right.length); at >= 0; at = left.indexOf(opening, at + 1))
    if (right.startsWith(left.slice(at))) return left.length - at;
  return 0;
};

const MULTIPLIER = 0x9e3779b1;
/**
 * The bits of the rolling hash that are stored. They are too few to reveal the text, but enough that the salted hash is
 * computed at only one place in 4,096.
 */
const ROLLING_BITS = 12;

const roll = (hash: number, code: number): number => Math.imul(hash + code, MULTIPLIER);
const bitsOf = (hash: number): number => hash >>> (32 - ROLLING_BITS);
const saltedHash = (form: string, salt: string): string =>
  createHash("sha256")
    .update(salt + form)
    .digest("hex");

export const fingerprintOf = (form: string, salt: string): Fingerprint => {
  let hash = 0;
  for (let at = 0; at < form.length; at++) hash = roll(hash, form.charCodeAt(at));
  return { length: form.length, rolling: bitsOf(hash), hash: saltedHash(form, salt) };
};

/** Where the view `text` holds the normal form that `fingerprint` was made from. */
export const matchesIn = (text: string, fingerprint: Fingerprint, salt: string): ReadonlyArray<Span> => {
  const { length, rolling, isPiece } = fingerprint;
  const spans: Array<Span> = [];
  // `weight` is what the oldest character of the window has been multiplied by.
  let [hash, weight] = [0, 1];
  for (let end = 1; end <= text.length; end++) {
    const start = end - length;
    if (start > 0) hash -= Math.imul(text.charCodeAt(start - 1), weight);
    else weight = Math.imul(weight, MULTIPLIER);
    hash = roll(hash, text.charCodeAt(end - 1));
    if (start >= 0 && bitsOf(hash) === rolling && saltedHash(text.slice(start, end), salt) === fingerprint.hash)
      spans.push({ start, end });
  }
  if (!isPiece || spans.length === 0) return spans;
  const edges = new Set(clipsIn(text).flatMap(({ start, end }) => [start, end]));
  return spans.filter(({ start, end }) => edges.has(start) || edges.has(end));
};
