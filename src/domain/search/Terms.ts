/** What a query asks for, as weighted pieces of plain text. */

export interface Term {
  readonly text: string;
  readonly weight: number;
}

/** The scanner keeps one bit of an integer for each term, so this must stay below 32. */
const MAX_TERMS = 24;
const PHRASE_CHARS = 200;
/** A query of up to this many words may be a name that is spelt as one: `tax rate` finds `taxRate` and `TAX_RATE`. */
const MAX_NAME_WORDS = 6;

const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Script=Thai}]+/gu;
/** The places inside a name where prose would have a space. */
const JOINT = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})|(?<=[\p{L}\p{N}])[_-](?=[\p{L}\p{N}])/gu;

/** One case and one Unicode form. Lower case alone would give U+0130 a second dot, and sigma a form by its place. */
export const fold = (text: string): string =>
  text.normalize("NFC").replaceAll("\u0130", "i").toLowerCase().replaceAll("ς", "σ");

const wordsOf = (text: string): ReadonlyArray<string> =>
  text.split(/\s+/).map((word) => word.replace(/^["'`([{<]+|["'`)\]}>,.;:?!]+$/g, "") || word);

/**
 * The whole query, then its words, then the character pairs of unspaced scripts, the parts of paths, and names as prose.
 * Of too many words, the longest are kept.
 */
export const termsOf = (query: string): ReadonlyArray<Term> => {
  const typed = query.trim().normalize("NFC");
  const phrase = fold(typed);
  const words = wordsOf(phrase);
  const parts = phrase
    .replace(UNSPACED, " ")
    .split(/[^\p{L}\p{M}\p{N}_]+/u)
    .filter((part) => part.length > 2);
  const pairs = (phrase.match(UNSPACED) ?? []).flatMap((run) =>
    Array.from({ length: run.length - 1 }, (_, at) => run.slice(at, at + 2)),
  );
  const prose = wordsOf(typed).map((word) => fold(word.replace(JOINT, " ")));
  const terms = new Map<string, number>();
  for (const [texts, weight] of [
    [[phrase.slice(0, PHRASE_CHARS)], 2],
    [words.length > 1 && words.length <= MAX_NAME_WORDS ? [words.join("")] : [], 2],
    [words.toSorted((a, b) => b.length - a.length), 1],
    [[...pairs, ...parts, ...prose], 0.3],
  ] as const) {
    for (const text of texts) if (text && !terms.has(text)) terms.set(text, weight);
  }
  return [...terms].slice(0, MAX_TERMS).map(([text, weight]) => ({ text, weight }));
};
