/** Token estimates from one pass over the characters, with no tokenizer. */

/** Covers the estimate's error on large unseen text. */
export const SAFETY_MARGIN = 1.25;

/** Pi sizes the output limit of a request as if a token were this many characters. */
const PI_CHARS_PER_TOKEN = 3.5;

const LOWER = 0;
const UPPER = 1;
const DIGIT = 2;
const SPACE = 3;
const BREAK = 4;
const MARK = 5;
const WIDE = 6;

const classOf = (code: number): number => {
  if (code >= 97 && code <= 122) return LOWER;
  if (code === 32 || code === 9) return SPACE;
  if (code >= 65 && code <= 90) return UPPER;
  if (code >= 48 && code <= 57) return DIGIT;
  if (code === 10 || code === 13) return BREAK;
  return code < 128 ? MARK : WIDE;
};

/** One bit for each of a, e, i, o, u and y, by position in the alphabet. */
const VOWELS = (1 << 1) | (1 << 5) | (1 << 9) | (1 << 15) | (1 << 21) | (1 << 25);

const wideWeight = (code: number): number => {
  if (code < 0x400) return 0.6; // Accented Latin, Greek
  if (code < 0x1000) return 0.36; // Cyrillic, Hebrew, Arabic, Indic scripts, Thai
  if (code >= 0x3040 && code < 0x3100) return 0.7; // Kana
  if (code >= 0xac00 && code < 0xd800) return 0.8; // Hangul
  if (code >= 0xd800 && code < 0xe000) return 1.1; // Half of an emoji or a rare ideograph
  return 0.95;
};

/**
 * Follows where byte-pair encoders split: at each word, change of case, third digit and run of punctuation.
 * Letters that spell nothing (hashes, base64) show as runs of consonants, and cost more.
 */
export const estimate = (text: string): number => {
  let tokens = 0;
  let previous = BREAK;
  let run = 0;
  let consonants = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    const kind = classOf(code);
    const joinsMark = previous === MARK && run === 1;
    run = kind === previous || (kind === LOWER && previous === UPPER) ? run + 1 : 1;
    if (kind <= UPPER) {
      consonants = (VOWELS >> (code & 31)) & 1 ? 0 : run === 1 ? 1 : consonants + 1;
      if (run === 1) tokens += joinsMark ? 0.5 : previous === SPACE || previous === BREAK ? 1 : 1.15;
      else if (consonants > 3) tokens += 0.9;
      else if (kind === UPPER) tokens += 0.3;
      else if (run > 12) tokens += 0.35;
      else if (run > 7) tokens += 0.12;
    } else if (kind === DIGIT) {
      if (run % 3 === 1) tokens += previous === SPACE ? 2 : 1;
    } else if (kind === MARK) {
      tokens += run === 1 ? 1 : code === text.charCodeAt(index - 1) ? 0.08 : run < 4 ? 0.2 : 0.6;
    } else if (kind === SPACE) {
      if (run > 1) tokens += run === 2 ? 1 : 0.02;
    } else if (kind === BREAK) {
      tokens += run > 1 ? 0.07 : previous === MARK ? 0.1 : 1;
    } else {
      tokens += code >= 0x2000 && code < 0x2600 && code === text.charCodeAt(index - 1) ? 0.15 : wideWeight(code);
    }
    previous = kind;
  }
  return Math.ceil(tokens);
};

/** An upper bound for planning a request. Neither the provider nor Pi's sizing of the output should count more. */
export const atWorst = (tokens: number, chars: number): number =>
  Math.ceil(Math.max(tokens * SAFETY_MARGIN, chars / PI_CHARS_PER_TOKEN));

/** Counts text in tokens. */
export type Counter = (text: string) => number;

/** A counter that errs high, for text that must stay under a limit. `scale` is the session's calibration. */
export const cautious =
  (scale: number): Counter =>
  (text) =>
    Math.ceil(estimate(text) * Math.max(1, scale) * 1.15);

/** A counter that gives the `atWorst` size, for text that is about to be sent. */
export const outgoing =
  (scale: number): Counter =>
  (text) =>
    atWorst(estimate(text) * scale, text.length);

/** The largest share such that `sizes`, each capped at it, add up to at most `total`. Infinite if all fit whole. */
export const fairShare = (sizes: ReadonlyArray<number>, total: number): number => {
  let left = total;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = left / (sizes.length - index);
    if (size > share) return Math.max(0, Math.floor(share));
    left -= size;
  }
  return Infinity;
};

export const sum = <A>(items: ReadonlyArray<A>, size: (item: A) => number): number =>
  items.reduce((total, item) => total + size(item), 0);
