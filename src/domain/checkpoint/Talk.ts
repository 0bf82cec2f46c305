/**
 * Fits what was said into the room that `Checkpoint.ts` gives each part of it: the latest request, the current items,
 * the user's older words, and the agent's older answers. Only speaker, size and age decide what stays.
 */
import { brief, present } from "../Format.ts";
import { RECALL_TOOL } from "../Names.ts";
import { clip, fit, quote, slice } from "../Text.ts";
import { fairShare, sum } from "../Tokens.ts";
import type { Conversation, Item } from "./Conversation.ts";
import {
  attributes,
  escapeUserTags,
  gapIn,
  quoteInert,
  type Reader,
  type Row,
  type Rows,
  type Section,
  takeWithin,
} from "./Quoting.ts";
import type { Words } from "./Repeats.ts";

const MAX_QUESTION_CHARS = 600;
/** The least room for a clipped text. With less, it would be little more than its tags and the gap's marker. */
const MIN_TOKENS = 110;

/** Quotes `item` in the tag of its speaker. `text` can be a shortened form of the item's text. */
export const block = (item: Item & { readonly times?: number }, text: string = item.text): string => {
  const { id, source, status, images, question, times = 1 } = item;
  switch (item.type) {
    case "user": {
      const own = attributes({ id, status, times: times > 1 && times, images });
      return question === undefined
        ? quote("user-message", text, own)
        : `${quoteInert("your-question", clip(question, MAX_QUESTION_CHARS))}\n${quote("user-answer", text, own)}`;
    }
    case "shell":
      return quoteInert("shell", text, attributes({ id, status, note: "the user ran this command" }));
    case "extension":
      return quoteInert("extension-message", text, attributes({ id, from: `${source}, not the user`, status }));
    case "skill":
      return quoteInert("skill", text, attributes({ id, location: source }));
    case "todos":
      return quoteInert("todos", text, attributes({ id, note: "your list, as you left it at this point" }));
    case "answer":
      return quoteInert("you", text, attributes({ id }));
  }
};

/** The block of `item` in about `tokens`. It keeps its head and tail, and a skill or a plan also all of its steps. */
const blockWithin = (item: Item, tokens: number, reader: Reader, maxChars: number = Infinity): string => {
  const { count, canRecall } = reader;
  const gap = gapIn(item.id, reader);
  const whole = block(item, clip(item.text, maxChars, gap));
  if (count(whole) <= tokens) return whole;
  const room = tokens - count(block(item, "")) - 1;
  const steps =
    item.type === "skill" || item.type === "answer" ? item.text.match(/^(?:#+ |\**\d+[.)、]).*/gm) : undefined;
  if (!steps || steps.length < 3) return block(item, fit(item.text, room, count, gap));
  const pointer = canRecall ? `: ${RECALL_TOOL} with id "${item.id}" has all of it` : "";
  const outline = [`[… only headings and numbered lines${pointer} …]`, ...steps, "[…]"].join("\n");
  const rest = room - count(outline);
  if (rest < MIN_TOKENS) return block(item, fit(`${outline}\n${lastLines(item.text)}`, room, count));
  return block(
    item,
    fit(item.text, room, count, () => outline),
  );
};

export const tokensOf = (rows: ReadonlyArray<Row>, { count }: Reader): number =>
  sum(rows, ({ text }) => count(text) + 1);

const REQUEST_HEADING =
  "# The latest request\nVerbatim. It follows the conversation below and may refer to it. It outranks the notes, and the user's later words outrank it.";
/** The model can read a request that stays in the context, so the checkpoint quotes only enough to identify it. */
const KEPT_REQUEST_CHARS = 4000;

/**
 * The section on the latest request, which opens a checkpoint. The messages from `end` on stay in the context. If the
 * request has more messages than fit, the first and the newest are `shown`, and the others compete for room in the
 * conversation section.
 */
export const request = (
  { request: all, status }: Conversation,
  { room, maxChars, end }: { readonly room: number; readonly maxChars: number; readonly end: number },
  reader: Reader,
): Section & { readonly shown: ReadonlyArray<Item> } => {
  const most = Math.max(2, Math.floor(room / MIN_TOKENS / 1.5));
  const shown = all.length > most ? [...all.slice(0, 1), ...all.slice(1 - most)] : all;
  // If another extension began the run, the user's last request stands before its message.
  const opening = Math.max(
    0,
    shown.findIndex(({ type }) => type === "extension"),
  );
  const statusOf = (item: Item, index: number): string => {
    if (index < opening) return item.status ?? "the user's last request";
    return index === opening ? status : "sent during the work on the above";
  };
  const items = shown.map((item, index) => ({ ...item, status: statusOf(item, index) }));
  const isFixed = ({ isPromised, at }: Item): boolean => Boolean(isPromised) && at < end;
  const within = (item: Item, tokens: number): string =>
    isFixed(item)
      ? block(item)
      : blockWithin(item, tokens, reader, item.at < end ? maxChars : Math.min(maxChars, KEPT_REQUEST_CHARS));
  const share = fairShare(
    items.filter((item) => !isFixed(item)).map((item) => reader.count(within(item, Infinity)) + 1),
    room - reader.count(REQUEST_HEADING),
  );
  const blocks = items.map((item) => within(item, share));
  const cut = items.filter((item, index) => item.at < end && blocks[index] !== block(item)).length;
  return {
    text: blocks.length > 0 ? [REQUEST_HEADING, ...blocks].join("\n") : "",
    shown,
    kept: blocks.length > 0 && cut === 0 ? ["the latest request"] : [],
    omitted: cut > 0 ? ["the middle of the latest request"] : [],
  };
};

/** An extension's newest message is quoted however old it is, so it gets no more than this. */
const MAX_EXTENSION_TOKENS = 2000;

/**
 * The current items share `room` evenly. If there are too many, extensions' messages are left out first, and then the
 * oldest items.
 */
export const current = (items: ReadonlyArray<Item>, room: number, reader: Reader): Rows => {
  const sizes = new Map(
    items.map((item) => {
      const size = reader.count(block(item)) + 1;
      return [item, item.type === "extension" ? Math.min(size, MAX_EXTENSION_TOKENS) : size];
    }),
  );
  const sizeOf = (item: Item): number => sizes.get(item) ?? 0;
  const claims = items.toReversed().toSorted((a, b) => Number(a.type === "extension") - Number(b.type === "extension"));
  const shown = takeWithin(claims, room, (item) => Math.min(sizeOf(item), MIN_TOKENS));
  const share = fairShare(shown.map(sizeOf), room);
  const rows = shown.map((item) => ({ at: item.at, text: blockWithin(item, Math.min(share, sizeOf(item)), reader) }));
  const whole = shown.filter((item, index) => rows[index]?.text === block(item));
  const countOf = (type: Item["type"]): number => whole.filter((item) => item.type === type).length;
  return {
    rows: rows.toReversed(),
    kept: present([countOf("todos"), "to-do list"], [countOf("skill"), "skill"]),
    omitted: present([items.length - whole.length, "long message"]).map((what) => `the full text of ${what}`),
  };
};

/** One of the user's older inputs, with the tokens that its block takes. */
export interface Sized extends Words {
  readonly size: number;
}

export const sized = (words: ReadonlyArray<Words>, { count }: Reader): ReadonlyArray<Sized> =>
  words.map((each) => ({ ...each, size: count(block(each)) + 1 }));

/** The size classes of typed messages, in order of priority: a line or two, a few paragraphs, and pages of prose. */
const TYPED_TOKENS = { short: 120, medium: 400, long: 4000 } as const;
/** Logs, code and tables have a greater share of digits, brackets and symbols than this, and prose has less. */
const MAX_SYMBOLS = 0.08;

const isProse = (text: string): boolean =>
  text.replace(/[^\p{N}\p{S}()[\]{}/\\_:;"]+/gu, "").length <= text.length * MAX_SYMBOLS;

/** The typed messages that fit `room` whole: the opening one, then by size and newest first, and repeats last. */
export const typed = (words: ReadonlyArray<Sized>, room: number): ReadonlyArray<Sized> => {
  const { short, medium, long } = TYPED_TOKENS;
  const newest = words.filter(({ size, text }) => size <= medium || (size <= long && isProse(text))).toReversed();
  const claims = new Set([
    ...words.slice(0, 1).filter(({ size }) => size <= medium),
    ...[short, medium, long].flatMap((most) => newest.filter(({ size, isRepeat }) => size <= most && !isRepeat)),
    ...newest,
  ]);
  let left = room;
  return [...claims].filter(({ size }) => size <= left && (left -= size) >= 0);
};

/**
 * Quotes the messages in `whole` in full, and the head and tail of as many other `words` as fit `room`. Among those
 * others the first message has priority, and then the newest.
 */
export const usersWords = (
  words: ReadonlyArray<Sized>,
  whole: ReadonlySet<Sized>,
  room: number,
  reader: Reader,
): Rows & { readonly dropped: number } => {
  const others = words.filter((each) => !whole.has(each));
  const claims = [...others.slice(0, 1), ...others.slice(1).toReversed()];
  const pastes = new Set(takeWithin(claims, room, ({ size }) => Math.min(size, MIN_TOKENS)));
  const share = fairShare(
    [...pastes].map(({ size }) => size),
    room,
  );
  const shown = words.filter((each) => whole.has(each) || pastes.has(each));
  const isCut = (each: Sized): boolean => pastes.has(each) && each.size > share;
  const [cut, dropped] = [shown.filter(isCut).length, words.length - shown.length];
  return {
    rows: shown.map((each) => ({
      at: each.at,
      text: isCut(each) ? blockWithin(each, share - 1, reader) : block(each),
    })),
    dropped,
    kept: present([shown.length - cut, "earlier user message"]),
    omitted: [
      ...present([cut, "long user message"]).map((what) => `the middle of ${what}`),
      ...present([dropped, "user message"]),
    ],
  };
};

/** The room for the newest answers, which are whole, and for what is left of the older ones. */
const ANSWER_TOKENS = { whole: 3500, older: 2000 } as const;
const LAST_LINES_CHARS = 200;

/** The end of an answer, which holds the question or the offer that the user's next message replies to. */
const lastLines = (text: string): string => {
  if (text.length <= LAST_LINES_CHARS) return text;
  const end = slice(text, text.length - LAST_LINES_CHARS);
  const start = [/\n+(?=[^\n]{2})/, /[.!?] +(?=\S)|[。！？](?=.)/, / /].map((edge) => edge.exec(end)).find(Boolean);
  return `[…] ${start ? end.slice(start.index + start[0].length) : end}`;
};

/**
 * The recent answers stay whole if `room` allows, and so do the newest others within their allowance. Older ones keep
 * their id, and then the newest of those keep their last lines too.
 */
export const answers = (items: ReadonlyArray<Item>, room: number, { count }: Reader): Rows => {
  const scale = Math.min(1, room / (ANSWER_TOKENS.whole + ANSWER_TOKENS.older));
  const shown = new Map<Item, string>();
  let used = 0;
  /** Gives each answer the longer `form`, newest first, wherever that keeps all of them within `most` tokens. */
  const widen = (most: number, form: (item: Item) => string, some: ReadonlyArray<Item> = items): void => {
    for (const item of some.toReversed()) {
      const [old, text] = [shown.get(item), form(item)];
      if (old === block(item)) continue;
      const added = count(text) + 1 - (old === undefined ? 0 : count(old) + 1);
      if (used + added > most) continue;
      used += added;
      shown.set(item, text);
    }
  };
  widen(
    room,
    (item) => block(item),
    items.filter(({ isRecent }) => isRecent),
  );
  widen(ANSWER_TOKENS.whole * scale, (item) => block(item));
  const [forWhole, forOlder] = [used, Math.min(ANSWER_TOKENS.older, room - used)];
  widen(forWhole + forOlder / 3, (item) => block(item, "[…]"));
  widen(forWhole + forOlder, (item) => block(item, lastLines(item.text)));
  const whole = [...shown].filter(([item, text]) => text === block(item)).length;
  return {
    rows: [...shown].map(([{ at }, text]) => ({ at, text })),
    kept: present([whole, "earlier answer"]),
    omitted: present([items.length - whole, "answer"]).map((what) => `the full text of ${what}`),
  };
};

const NOTICE_CHARS = 200;

/** One line for each of the newest of extensions' older messages, which may be the only report on a job. */
export const notices = (items: ReadonlyArray<Item>, room: number, { count }: Reader): ReadonlyArray<Row> => {
  const rows = items.map(({ id, at, source = "", text }) => ({
    at,
    text: escapeUserTags(`[${id}] the extension ${brief(source, 40)} said: ${brief(text, NOTICE_CHARS)}`),
  }));
  return takeWithin(rows.toReversed(), room, ({ text }) => count(text) + 1);
};
