/** Shortens and quotes text. No function here splits a surrogate pair, and a quoted text cannot close its own tag. */
import type { Counter } from "./Tokens.ts";

/** Moves `index` back if it would split a surrogate pair. */
export const wholeChar = (text: string, index: number): number => {
  const code = text.charCodeAt(index);
  return code >= 0xdc00 && code < 0xe000 ? Math.max(0, index - 1) : index;
};

export const slice = (text: string, from: number, to: number = text.length): string =>
  text.slice(wholeChar(text, Math.max(0, from)), wholeChar(text, Math.max(0, to)));

/** Writes the marker that stands for omitted text, which starts at character `offset` and is `length` long. */
export type Gap = (offset: number, length: number) => string;

const plainGap: Gap = (_, length) => `[… ${length} characters left out …]`;

/** Keeps about `chars` characters, from the head and the tail. Never makes the text longer. */
export const clip = (text: string, chars: number, gap: Gap = plainGap): string => {
  if (text.length <= chars) return text;
  const head = slice(text, 0, Math.ceil(chars * 0.6));
  const tail = slice(text, text.length - Math.floor(chars * 0.4));
  const clipped = `${head}\n${gap(head.length, text.length - head.length - tail.length)}\n${tail}`;
  return clipped.length < text.length ? clipped : text;
};

/** No text averages more characters a token than this, so a longer text is clipped before it is counted. */
const MAX_CHARS_PER_TOKEN = 16;

/** Clips `text` until it counts at most `tokens`, or until only the gap's marker is left. */
export const fit = (text: string, tokens: number, count: Counter, gap?: Gap): string => {
  let chars = Math.min(text.length, Math.max(0, tokens) * MAX_CHARS_PER_TOKEN);
  for (;;) {
    const clipped = clip(text, chars, gap);
    const size = count(clipped);
    if (size <= tokens || chars <= 0) return clipped;
    chars = Math.floor(chars * (tokens / size) * 0.97);
  }
};

/** Escapes the closing tags of `tags`, and nothing else. */
export const escapeClosers = (text: string, ...tags: ReadonlyArray<string>): string =>
  text.replace(new RegExp(`</(?=\\s*(?:${tags.join("|")})\\s*>)`, "gi"), "<\\/");

/** Wraps `text` in a tag that the text cannot close. */
export const quote = (tag: string, text: string, attributes: string = ""): string =>
  `<${tag}${attributes && ` ${attributes}`}>\n${escapeClosers(text, tag)}\n</${tag}>`;

/** Joins the parts that are present. */
export const paragraphs = (...parts: ReadonlyArray<string | false | undefined>): string =>
  parts.filter(Boolean).join("\n\n");
