/** Ranked plain-text search, in one pass and with no index to keep. A query is never a pattern. */
import { slice } from "../Text.ts";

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
const MAX_TERMS = 24;
/** A query of up to this many words may be a name that is spelt as one: `tax rate` finds `taxRate` and `TAX_RATE`. */
const MAX_NAME_WORDS = 6;
/** Passages of one size make long and short documents comparable. They overlap so that no term is cut in two. */
const PASSAGE_CHARS = 700;
const STRIDE = 500;
const HITS_PER_DOCUMENT = 2;

const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Script=Thai}]+/gu;

/** Lower case that keeps every offset: U+0130 is the one letter that would grow. */
const fold = (text: string): string => text.replaceAll("\u0130", "i").toLowerCase();

interface Term {
  readonly text: string;
  readonly weight: number;
}

/** The whole query, then its words, then the parts of paths and the character pairs of unspaced scripts. */
const termsOf = (query: string): ReadonlyArray<Term> => {
  const phrase = fold(query.trim());
  const words = phrase.split(/\s+/).map((word) => word.replace(/^["'`([{<]+|["'`)\]}>,.;:?!]+$/g, "") || word);
  const parts = phrase
    .replace(UNSPACED, " ")
    .split(/[^\p{L}\p{N}_]+/u)
    .filter((part) => part.length > 2);
  const pairs = (phrase.match(UNSPACED) ?? []).flatMap((run) =>
    Array.from({ length: run.length - 1 }, (_, at) => run.slice(at, at + 2)),
  );
  const spellings =
    words.length > 1 && words.length <= MAX_NAME_WORDS ? ["", "_", "-"].map((glue) => words.join(glue)) : [];
  const terms = new Map<string, number>();
  for (const [texts, weight] of [
    [[phrase.slice(0, PASSAGE_CHARS - STRIDE)], 2],
    [spellings, 2],
    [words, 1],
    [[...pairs, ...parts], 0.3],
  ] as const) {
    for (const text of texts) if (text && !terms.has(text)) terms.set(text, weight);
  }
  return [...terms].slice(0, MAX_TERMS).map(([text, weight]) => ({ text, weight }));
};

const isWordChar = (code: number): boolean => (code >= 97 && code <= 122) || (code >= 48 && code <= 57) || code === 95;

/** Marks each passage of `text` that holds `term`: 2 where it stands as a whole word, 1 where it is inside one. */
const mark = (text: string, term: string, marks: Uint8Array, first: number): boolean => {
  let isFound = false;
  for (let at = text.indexOf(term); at >= 0;) {
    isFound = true;
    const passage = Math.floor(at / STRIDE);
    const isAlone = !isWordChar(text.charCodeAt(at - 1)) && !isWordChar(text.charCodeAt(at + term.length));
    marks[first + passage] = isAlone ? 2 : 1;
    at = text.indexOf(term, isAlone ? (passage + 1) * STRIDE : at + 1);
  }
  return isFound;
};

/** Rare terms count for more than common ones, and of equal passages the later document wins. */
export const rank = <D extends Document>(
  documents: ReadonlyArray<D>,
  query: string,
  limit: number,
): ReadonlyArray<Hit<D>> => {
  const passages = documents.flatMap((document, order) =>
    Array.from({ length: Math.ceil(document.text.length / STRIDE) }, (_, n) => ({
      document,
      order,
      start: n * STRIDE,
      score: 0,
    })),
  );
  // Shortest first, so that a document is not scanned for a term when it lacks a part of it.
  const terms = termsOf(query)
    .toSorted((a, b) => a.text.length - b.text.length)
    .map((term) => ({ ...term, marks: new Uint8Array(passages.length) }));
  let first = 0;
  for (const document of documents) {
    const text = fold(document.text);
    const absent: Array<string> = [];
    for (const term of terms) {
      if (!absent.some((part) => term.text.includes(part)) && !mark(text, term.text, term.marks, first))
        absent.push(term.text);
    }
    first += Math.ceil(text.length / STRIDE);
  }
  for (const { weight, marks } of terms) {
    const holders = marks.reduce((count, quality) => count + Math.min(1, quality), 0);
    const worth = weight * Math.log(1 + passages.length / Math.max(1, holders));
    passages.forEach(
      (passage, index) => (passage.score += worth * (marks[index] ?? 0) * (passage.document.weight ?? 1)),
    );
  }

  const ranked = passages.filter(({ score }) => score > 0).toSorted((a, b) => b.score - a.score || b.order - a.order);
  const hits: Array<Hit<D>> = [];
  for (const { document, start } of ranked) {
    if (hits.length === limit) break;
    const offset = Math.max(0, start - (PASSAGE_CHARS - STRIDE));
    const excerpt = slice(document.text, offset, start + PASSAGE_CHARS);
    const siblings = hits.filter((hit) => hit.document === document);
    const isRepeat =
      hits.some((hit) => hit.excerpt === excerpt) || siblings.some((hit) => Math.abs(hit.offset - offset) <= STRIDE);
    if (!isRepeat && siblings.length < HITS_PER_DOCUMENT) hits.push({ document, offset, excerpt });
  }
  return hits;
};
