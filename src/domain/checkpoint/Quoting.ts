/**
 * How a checkpoint quotes text. Each quotation stands in a tag that names its speaker and that the text cannot close.
 * Text that the user did not write also cannot open one of the user's tags, so it never passes for their words.
 */
import { RECALL_TOOL } from "../Names.ts";
import { type Gap, quote } from "../Text.ts";
import type { Counter } from "../Tokens.ts";

/** What every part of a checkpoint needs to know about the model that will read it. */
export interface Reader {
  /** Without the recall tool, no text may name it. */
  readonly canRecall: boolean;
  readonly count: Counter;
}

/** The receipt's words for what a part of the checkpoint holds verbatim, and for what it left to recall. */
export interface Tally {
  readonly kept: ReadonlyArray<string>;
  readonly omitted: ReadonlyArray<string>;
}

export interface Section extends Tally {
  readonly text: string;
}

/** A piece of the conversation. `at` is its place in time: the index of its message among the branch's lines. */
export interface Row {
  readonly at: number;
  readonly text: string;
}

export interface Rows extends Tally {
  readonly rows: ReadonlyArray<Row>;
}

/** The marker for text that was cut from the entry `id`. */
export const gapIn =
  (id: string, { canRecall }: Reader): Gap =>
  (offset, length) =>
    `[… ${length} characters left out${canRecall ? `: ${RECALL_TOOL} with id "${id}", offset ${offset}` : ""} …]`;

const USERS_TAG = /<(?=\s*\/?\s*(?:(?:user-message|user-answer|pin)(?![\w-])|(?:shell|request)\s+id=))/gi;
/** In code, `<Request>` and `<Shell>` are types and components, so these two count only in lower case or with an id. */
const COMMON_TAG = /<(?=\s*\/?\s*(?:shell|request)(?![\w-]))/g;
const USERS_HEADING = /^(?=#+ *(?:The latest request|Pinned by the user))/gim;

/** Escapes text that the user did not write: each tag or heading that would mark it as the user's gets a backslash. */
export const escapeUserTags = (text: string): string =>
  text.replace(USERS_TAG, "<\\").replace(COMMON_TAG, "<\\").replace(USERS_HEADING, "\\");

/** The attributes that have a value. No value can end its attribute, its line or the tag. */
export const attributes = (values: Readonly<Record<string, string | number | false | undefined>>): string =>
  Object.entries(values)
    .flatMap(([key, value]) => (value ? `${key}="${String(value).replace(/["<>\p{Cc}\u2028\u2029]/gu, " ")}"` : []))
    .join(" ");

/** Quotes text that the user did not write. */
export const quoteInert = (tag: string, text: string, tagAttributes?: string): string =>
  quote(tag, escapeUserTags(text), tagAttributes);

/** Matches a quoted input of the user's. Earlier releases put the latest request in a `request` tag. */
export const USERS_INPUT = /^<(user-message|user-answer|shell|request) id="([^"]+)"[^\n]*>\n([^]*?)\n<\/\1>$/gm;

/** The ids of the user's inputs that the text of a checkpoint shows with nothing left out. */
export const wholeIn = (checkpoint: string): ReadonlyArray<string> =>
  [...checkpoint.matchAll(USERS_INPUT)].flatMap(([, , id = "", text = ""]) =>
    /^\[… \d+ characters left out/m.test(text) ? [] : id,
  );

/** The longest start of `items` that fits in `room`. Items after the first that does not fit are never measured. */
export const takeWithin = <A>(items: ReadonlyArray<A>, room: number, size: (item: A) => number): ReadonlyArray<A> => {
  let left = room;
  const end = items.findIndex((item) => (left -= size(item)) < 0);
  return end < 0 ? items : items.slice(0, end);
};
