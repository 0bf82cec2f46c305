/** Ranked plain-text search, in one pass and with no index to keep. A query is never a pattern. */
import { slice } from "./Text.ts";
import { sum } from "./Tokens.ts";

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
const WORD_CHAR = /[a-z0-9_]/;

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

interface Passage<D> {
  readonly document: D;
  readonly order: number;
  readonly start: number;
  /** For each term found: its index, and whether it stands as a whole word rather than inside one. */
  readonly found: Array<readonly [term: number, quality: number]>;
}

const standsAlone = (text: string, at: number, length: number): boolean =>
  !WORD_CHAR.test(text.charAt(at - 1)) && !WORD_CHAR.test(text.charAt(at + length));

/** Rare terms count for more than common ones, and of equal passages the later document wins. */
export const rank = <D extends Document>(
  documents: ReadonlyArray<D>,
  query: string,
  limit: number,
): ReadonlyArray<Hit<D>> => {
  const terms = termsOf(query);
  const frequency = terms.map(() => 0);
  const passages: Array<Passage<D>> = [];

  for (const [order, document] of documents.entries()) {
    const text = fold(document.text);
    const own = new Map<number, Passage<D>>();
    for (const [index, term] of terms.entries()) {
      for (let at = text.indexOf(term.text); at >= 0;) {
        const start = at - (at % STRIDE);
        let isAlone = false;
        for (; at >= 0 && at < start + STRIDE && !isAlone; at = isAlone ? at : text.indexOf(term.text, at + 1)) {
          isAlone = standsAlone(text, at, term.text.length);
        }
        if (isAlone) at = text.indexOf(term.text, start + STRIDE);
        const passage = own.get(start) ?? { document, order, start, found: [] };
        own.set(start, passage);
        passage.found.push([index, isAlone ? 1 : 0.5]);
        frequency[index] = (frequency[index] ?? 0) + 1;
      }
    }
    for (const passage of own.values()) passages.push(passage);
  }

  const total = sum(documents, ({ text }) => Math.ceil(text.length / STRIDE));
  const worth = terms.map((term, index) => term.weight * Math.log(1 + total / Math.max(1, frequency[index] ?? 0)));
  const scored = passages
    .map((passage) => ({
      passage,
      score: (passage.document.weight ?? 1) * sum(passage.found, ([term, quality]) => (worth[term] ?? 0) * quality),
    }))
    .toSorted((a, b) => b.score - a.score || b.passage.order - a.passage.order || a.passage.start - b.passage.start);

  const hits: Array<Hit<D>> = [];
  for (const {
    passage: { document, start },
  } of scored) {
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
