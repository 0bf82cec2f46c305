/**
 * Ranked plain-text search, with no index to keep. A query is never a pattern: it is split into weighted terms, and
 * each passage of a document is scored by the terms that it holds.
 */
import { escape } from "effect/RegExp";
import { slice, wholeChar } from "../Text.ts";
import { sum } from "../Tokens.ts";

// --- Splitting a query into terms ---

export interface Term {
  /** The term after `fold`. */
  readonly text: string;
  readonly weight: number;
  /** Finds `text` in any case, Unicode form and spelling. */
  readonly pattern: RegExp;
}

/** The number of terms is limited because each takes one pass over the text. */
const MAX_TERMS = 24;
/** On repetitive text a pattern can take a step for each of its characters at every place, so a long term is split. */
const MAX_TERM_CHARS = 32;
const PHRASE_CHARS = 200;
/** A query of up to this many words may be a name that is spelt as one: `tax rate` finds `taxRate` and `TAX_RATE`. */
const MAX_NAME_WORDS = 6;

const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Script=Thai}]+/gu;
/** The places inside a name where prose would have a space. */
const JOINT = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})|(?<=[\p{L}\p{N}])[_-](?=[\p{L}\p{N}])/gu;

/**
 * Normalizes case and Unicode form. `toLowerCase` alone would give the Turkish U+0130 a second dot, and would choose
 * between the two forms of sigma by position.
 */
export const fold = (text: string): string =>
  text.normalize("NFC").replaceAll("\u0130", "i").toLowerCase().replaceAll("ς", "σ");

const wordsOf = (text: string): ReadonlyArray<string> =>
  text.split(/\s+/).map((word) => word.replace(/^["'`([{<]+|["'`)\]}>,.;:?!]+$/g, "") || word);

const piecesOf = (text: string): ReadonlyArray<string> => {
  const count = Math.ceil(text.length / MAX_TERM_CHARS);
  const start = (piece: number): number => Math.floor((piece * text.length) / count);
  return Array.from({ length: count }, (_, piece) => slice(text, start(piece), start(piece + 1)));
};

/** Where two letters meet, with or without the `_` or `-` of a name between them. A longer run is a ruled line. */
const GLUE = /(?<=[\p{L}\p{N}])[_-]{0,2}(?=[\p{L}\p{N}])/u;

/**
 * A pattern for `char`, composed or decomposed. An i also matches the Turkish dotted capital, which `fold` turns into
 * an i but no flag of a regular expression does.
 */
const inEitherForm = (char: string): string => {
  if (char === "i") return "[i\u0130]\u0307?";
  const decomposed = char.normalize("NFD");
  return char === decomposed ? escape(char) : `(?:${char}|${escape(decomposed)})`;
};

const patternFor = (text: string): RegExp =>
  new RegExp(
    text
      .split(GLUE)
      .map((part) => Array.from(part, inEitherForm).join(""))
      .join("[_-]{0,2}"),
    "gi",
  );

/**
 * The terms of a query, in this order: the whole query, its words, the character pairs of scripts without spaces, the
 * parts of paths, and identifiers split into words. If there are too many words, the longest are kept.
 */
export const termsOf = (query: string): ReadonlyArray<Term> => {
  const typed = query.trim().normalize("NFC");
  const phrase = fold(typed);
  const words = wordsOf(phrase);
  const parts = phrase
    .replace(UNSPACED, " ")
    .split(/[^\p{L}\p{M}\p{N}_]+/u)
    .map((part) => part.replace(/^_+|_+$/g, ""))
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
    for (const text of texts.flatMap(piecesOf)) if (!terms.has(text)) terms.set(text, weight);
  }
  return [...terms].slice(0, MAX_TERMS).map(([text, weight]) => ({ text, weight, pattern: patternFor(text) }));
};

// --- Scoring passages ---

export interface Document {
  readonly text: string;
  /** Multiplies the score of its passages. */
  readonly weight?: number;
}

export interface Hit<D extends Document> {
  readonly document: D;
  /** Where the excerpt starts in the document. */
  readonly offset: number;
  readonly excerpt: string;
}

export const MAX_QUERY_CHARS = 2000;
/** The length of a passage. Passages of one size make long and short documents comparable. */
const STRIDE = 500;
/** An excerpt shows this much on each side of its passage, so that no term is cut in two. */
const MARGIN = 200;
const HITS_PER_DOCUMENT = 2;
/** Several times more passages are kept than are shown, because later documents can change what a term is worth. */
const KEPT_PASSAGES = 50;

/** The rest of a letter: accents, and the vowels and last consonants of decomposed Hangul. */
const LETTER_TAIL = /[\p{M}\u1160-\u11ff]{0,30}/uy;

/** The first place from `index` where `text` can be cut without dividing a letter. */
const betweenLetters = (text: string, index: number): number => {
  LETTER_TAIL.lastIndex = wholeChar(text, index);
  return index > 0 && LETTER_TAIL.test(text) ? LETTER_TAIL.lastIndex : index;
};

interface Passage<D> {
  readonly document: D;
  /** How many documents came before its own. */
  readonly order: number;
  readonly start: number;
  /** How well it holds each term. */
  readonly qualities: Array<number>;
}

/** A search under way. It holds on to the best passages so far, and to no other document. */
export interface Search<D extends Document> {
  readonly terms: ReadonlyArray<Term>;
  readonly documents: number;
  readonly passages: number;
  /** For each term, how many passages hold it. */
  readonly holders: ReadonlyArray<number>;
  /** Best first. */
  readonly best: ReadonlyArray<Passage<D> & Hit<D>>;
}

const WHOLE_WORD = 2;
const PART_OF_WORD = 1;
const OTHER_SPELLING = 0.9;

const IS_WORD = Array.from({ length: 128 }, (_, code) => /\w/.test(String.fromCharCode(code)));

const isWordAt = (text: string, index: number): boolean =>
  index >= 0 && index < text.length && text.charCodeAt(index) < 128 && IS_WORD[text.charCodeAt(index)] === true;

/** The passages of `document` that hold any of `terms`. */
const passagesOf = <D extends Document>(document: D, order: number, terms: ReadonlyArray<Term>): Array<Passage<D>> => {
  const { text } = document;
  const found: Array<Passage<D>> = [];
  terms.forEach(({ pattern, text: typed }, index) => {
    for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
      const place = Math.floor(match.index / STRIDE);
      const start = place * STRIDE;
      const { qualities } = (found[place] ??= { document, order, start, qualities: terms.map(() => 0) });
      let end = pattern.lastIndex;
      const isInWord = isWordAt(text, match.index - 1) || isWordAt(text, end);
      const isAsTyped = match[0] === typed || fold(match[0]) === typed;
      const quality = (isInWord ? PART_OF_WORD : WHOLE_WORD) * (isAsTyped ? 1 : OTHER_SPELLING);
      qualities[index] = Math.max(quality, qualities[index] ?? 0);
      // No better match can follow in the same word, or after a whole word in the same passage.
      if (quality === WHOLE_WORD) end = start + STRIDE;
      while (end < start + STRIDE && isWordAt(text, end)) end++;
      pattern.lastIndex = end;
    }
  });
  return found.filter(Boolean);
};

/** The first of `ranked` that repeat neither the text nor the place of an earlier one. */
const distinct = <D extends Document>(ranked: ReadonlyArray<Passage<D>>): Search<D>["best"] => {
  const kept = new Map<string, Passage<D> & Hit<D>>();
  const starts = new Map<D, ReadonlyArray<number>>();
  for (const passage of ranked) {
    if (kept.size === KEPT_PASSAGES) break;
    const { document, start } = passage;
    const taken = starts.get(document) ?? [];
    if (taken.length === HITS_PER_DOCUMENT || taken.some((other) => Math.abs(other - start) <= STRIDE)) continue;
    const offset = betweenLetters(document.text, Math.max(0, start - MARGIN));
    const excerpt = slice(document.text, offset, betweenLetters(document.text, start + STRIDE + MARGIN));
    if (kept.has(excerpt)) continue;
    kept.set(excerpt, { ...passage, offset, excerpt });
    starts.set(document, [...taken, start]);
  }
  return [...kept.values()];
};

/**
 * Begins a search. It ignores case, Unicode form and the style of an identifier (`taxRate`, `TAX_RATE`, `tax-rate`).
 */
export const begin = <D extends Document>(query: string): Search<D> => ({
  terms: termsOf(query.slice(0, MAX_QUERY_CHARS)),
  documents: 0,
  passages: 0,
  holders: [],
  best: [],
});

/**
 * Searches more documents. Rare terms count for more than common ones, and of equal passages the later document wins.
 */
export const add = <D extends Document>(search: Search<D>, documents: ReadonlyArray<D>): Search<D> => {
  const { terms } = search;
  const found = documents.flatMap((document, index) => passagesOf(document, search.documents + index, terms));
  const passages = search.passages + sum(documents, ({ text }) => Math.ceil(text.length / STRIDE));
  const holders = terms.map(
    (_, index) => (search.holders[index] ?? 0) + sum(found, ({ qualities }) => Math.sign(qualities[index] ?? 0)),
  );
  const worth = terms.map(({ weight }, index) => weight * Math.log(1 + passages / (holders[index] || 1)));
  const scoreOf = ({ qualities, document }: Passage<D>): number =>
    qualities.reduce((score, quality, index) => score + quality * (worth[index] ?? 0), 0) * (document.weight ?? 1);
  const ranked = [...search.best, ...found]
    .map((passage) => ({ passage, score: scoreOf(passage) }))
    .toSorted((a, b) => b.score - a.score || b.passage.order - a.passage.order)
    .map(({ passage }) => passage);
  return { terms, documents: search.documents + documents.length, passages, holders, best: distinct(ranked) };
};

/** The best hits in `documents` alone. */
export const rank = <D extends Document>(
  documents: ReadonlyArray<D>,
  query: string,
  limit: number,
): ReadonlyArray<Hit<D>> => add(begin<D>(query), documents).best.slice(0, limit);
