/** Ranked plain-text search, in one pass and with no index to keep. A query is never a pattern. */
import { slice, wholeChar } from "../Text.ts";
import * as Scanner from "./Scanner.ts";
import { fold, termsOf } from "./Terms.ts";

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
/** Passages of one size make long and short documents comparable. */
const STRIDE = 500;
/** An excerpt shows this much on each side of its passage, so that no term is cut in two. */
const MARGIN = 200;
const HITS_PER_DOCUMENT = 2;

/** The rest of a letter: accents, and the vowels and last consonants of decomposed Hangul. */
const LETTER_TAIL = /[\p{M}\u1160-\u11ff]{0,30}/uy;

/** The first place from `index` where `text` can be cut and both sides still be folded as they would be together. */
const betweenLetters = (text: string, index: number): number => {
  LETTER_TAIL.lastIndex = wholeChar(text, index);
  return index > 0 && LETTER_TAIL.test(text) ? LETTER_TAIL.lastIndex : index;
};

interface Passage<D> {
  readonly document: D;
  readonly order: number;
  readonly start: number;
  readonly exact: Scanner.Found;
  readonly respelt: Scanner.Found;
  score: number;
}

/** A whole word counts for more than a part of one, and the query's own spelling for more than another. */
const quality = ({ exact, respelt }: Passage<unknown>, bit: number): number =>
  exact.alone & bit ? 2 : respelt.alone & bit ? 1.8 : exact.anywhere & bit ? 1 : respelt.anywhere & bit ? 0.9 : 0;

const best = <D extends Document>(passages: ReadonlyArray<Passage<D>>, limit: number): ReadonlyArray<Hit<D>> => {
  const ranked = passages.filter(({ score }) => score > 0).toSorted((a, b) => b.score - a.score || b.order - a.order);
  const hits: Array<Hit<D>> = [];
  for (const { document, start } of ranked) {
    if (hits.length === limit) break;
    const offset = betweenLetters(document.text, Math.max(0, start - MARGIN));
    const excerpt = slice(document.text, offset, betweenLetters(document.text, start + STRIDE + MARGIN));
    const siblings = hits.filter((hit) => hit.document === document);
    const isRepeat =
      hits.some((hit) => hit.excerpt === excerpt) ||
      siblings.some((hit) => Math.abs(hit.offset - offset) < STRIDE + MARGIN);
    if (!isRepeat && siblings.length < HITS_PER_DOCUMENT) hits.push({ document, offset, excerpt });
  }
  return hits;
};

/** `rank` in short steps, for a caller that lets other work run between them. */
export function* ranking<D extends Document>(
  documents: ReadonlyArray<D>,
  query: string,
  limit: number,
): Generator<void, ReadonlyArray<Hit<D>>> {
  const terms = termsOf(query.slice(0, MAX_QUERY_CHARS));
  const texts = terms.map(({ text }) => text);
  const [exact, respelt] = [Scanner.exact(texts), Scanner.anySpelling(texts)];
  const passages: Array<Passage<D>> = [];
  for (const [order, document] of documents.entries()) {
    const { text } = document;
    for (let start = 0; start < text.length; start += STRIDE) {
      // Folding changes lengths, so each passage is folded by itself and keeps its place in the original.
      const folded = fold(text.slice(betweenLetters(text, start), betweenLetters(text, start + STRIDE)));
      const piece = start + STRIDE < text.length ? folded : folded + Scanner.END;
      passages.push({ document, order, start, exact: exact(piece), respelt: respelt(piece), score: 0 });
      yield;
    }
  }
  for (const [index, { weight }] of terms.entries()) {
    const holders = passages.filter((passage) => quality(passage, 1 << index) > 0);
    const worth = weight * Math.log(1 + passages.length / Math.max(1, holders.length));
    for (const passage of holders)
      passage.score += worth * quality(passage, 1 << index) * (passage.document.weight ?? 1);
    yield;
  }
  return best(passages, limit);
}

/**
 * Rare terms count for more than common ones, and of equal passages the later document wins. Case, the Unicode form and
 * the spelling of a name (`taxRate`, `TAX_RATE`, `tax-rate`) need not be those of the query.
 */
export const rank = <D extends Document>(
  documents: ReadonlyArray<D>,
  query: string,
  limit: number,
): ReadonlyArray<Hit<D>> => {
  const steps = ranking(documents, query, limit);
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
};
