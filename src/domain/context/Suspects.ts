/**
 * The possible causes of a failed request, for a trial to test. A `Suspect` is one cause, such as too many tokens or
 * images. Its `within` builds a variant of the request that has less of that cause and is otherwise the same. If the
 * provider accepts the variant, the cause is found.
 *
 * The control is the previous request, sent again. If the control fails too, the request's growth is not the cause.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ImageContent, Message } from "@earendil-works/pi-ai";
import type { Amounts, Measure } from "../provider/Limits.ts";
import { followedBy } from "../provider/Payload.ts";
import * as Refusals from "../provider/Refusals.ts";
import { type Block, blocksOf, imagesOf, isEmpty, textOf } from "../session/Messages.ts";
import { type Model, wrote } from "../session/Models.ts";
import { clip } from "../Text.ts";
import { estimate, sum } from "../Tokens.ts";
import { type ContextSize, IMAGE_TOKENS, type Item, tokensOf } from "./ContextSize.ts";
import { mapStrings, PLACEHOLDER } from "./Shorten.ts";

export type Cause = Measure | "new images" | "new text" | "roles" | "thinking";

/** A request to try. It is never stored, and its reply is thrown away. */
export interface Variant {
  readonly messages: ReadonlyArray<Message>;
  /** The amount of the cause that is left in this variant, such as its tokens or its images. */
  readonly amount: number;
  readonly alternates?: true;
}

export interface Suspect {
  readonly cause: Cause;
  /** Whether an error's wording points at this cause. */
  readonly isNamedIn: (error: string) => boolean;
  /** The amount of this cause in the failed request. */
  readonly amount: number;
  /** The amount in the control request, or 0 if the control is no evidence about this cause. */
  readonly inControl: number;
  /** The amount that the limit in the error would allow, if the error states a limit. */
  readonly stated?: number;
  /** The smallest amount that is worth trying. */
  readonly least: number;
  /** The request with at most this amount, or as near to that as it can come. */
  readonly within: (amount: number) => Variant;
}

/** The request that failed. */
export interface Failed {
  readonly messages: ReadonlyArray<Message>;
  readonly size: ContextSize;
  readonly model: Model;
  readonly error: string;
  /** The request was already sent with strictly alternating roles. */
  readonly alternates: boolean;
}

/** No provider's limit leaves a conversation less room than this, so a failure below it has another cause. */
export const LEAST_TOKENS = 3000;
const LEAST_MESSAGES = 8;
const LEAST_CHARS = 8000;

const bytesOf = (items: ReadonlyArray<Item>): number => sum(items, (item) => item.chars + item.imageBytes);

/** The size of the next request, leaving out the items from the index `from` on. */
export const amountsOf = ({ items, used, bytes, previous }: ContextSize, from: number = items.length): Amounts => ({
  tokens: used - tokensOf(items.slice(from)),
  bytes: bytes - bytesOf(items.slice(from)),
  messages: from + (previous ? 1 : 0),
  images: sum(items.slice(0, from), ({ message }) => imagesOf(message).length),
});

const NOTHING: Amounts = { tokens: 0, bytes: 0, messages: 0, images: 0 };

const lastReplyAt = (messages: ReadonlyArray<AgentMessage>): number =>
  messages.findLastIndex((message) => message.role === "assistant" && !isEmpty(message));

/**
 * The size of the last request that `model` answered, and the timestamp of the reply. Undefined if a compaction has
 * happened since.
 */
export const lastServed = (size: ContextSize, model: Model): (Amounts & { readonly timestamp: number }) | undefined => {
  const at = lastReplyAt(size.items.map(({ message }) => message));
  const item = size.items[at];
  return item?.message.role === "assistant" && !item.predatesCompaction && wrote(model, item.message)
    ? { ...amountsOf(size, at), timestamp: item.message.timestamp }
    : undefined;
};

/**
 * The control for a failed request: the request before it, which is the same messages cut before their last good reply.
 * A real limit is crossed by growth, so the control still passes, and the provider has it cached.
 *
 * If `model` was never sent that request, it is completed so that its form gives no cause for a refusal. A session from
 * an older Pi has its system prompt and tools only after its history. And Google refuses a request that ends in the
 * results of another model's calls, because those calls lack its signature.
 */
export const controlFor = (messages: ReadonlyArray<Message>, model: Model): ReadonlyArray<Message> | undefined => {
  const at = lastReplyAt(messages);
  const [reply, before] = [messages[at], messages.slice(0, Math.max(0, at))];
  const last = before.findLast(({ role }) => role !== "system");
  if (reply?.role !== "assistant" || !last) return undefined;
  const prompt = messages.find(({ role }) => role === "system");
  const control = prompt && !before.includes(prompt) ? [prompt, ...before] : before;
  const isForeign = !wrote(model, reply) || reply.api !== model.api;
  return isForeign && last.role === "toolResult" ? followedBy(control, "Go on.", model) : control;
};

const mapBlocks = (message: Message, change: (block: Block) => Block | ReadonlyArray<Block>): Message =>
  message.role === "system" ? message : ({ ...message, content: blocksOf(message).flatMap(change) } as Message);

const weigh = (message: Message): number =>
  message.role === "system"
    ? 0
    : sum(blocksOf(message), (block) => {
        if (block.type === "image") return IMAGE_TOKENS;
        if (block.type === "toolCall") return estimate(JSON.stringify(block.arguments));
        return estimate(block.type === "text" ? block.text : block.thinking);
      });

const FILLER = "This line is only filler, and needs no answer. ";
/** Filler has this many times the estimated tokens of the text, so that no limit which refuses the text lets it pass. */
const FILLER_MARGIN = 1.5;

const fillerFor = (text: string): string => {
  const lines = Math.max(Buffer.byteLength(text) / FILLER.length, (estimate(text) * FILLER_MARGIN) / estimate(FILLER));
  return FILLER.repeat(Math.ceil(lines));
};

/**
 * A variant that cuts the newest texts may pass because it lacks the words that a content filter objects to. For such a
 * variant, this gives the whole request with harmless filler in place of those texts. Only a limit on size refuses that.
 */
export const withFiller = (messages: ReadonlyArray<Message>, variant: Variant): ReadonlyArray<Message> | undefined => {
  const newChars = (all: ReadonlyArray<Message>): number =>
    sum(all.slice(lastReplyAt(all) + 1), (message) => (message.role === "system" ? 0 : textOf(message).length));
  if (newChars(variant.messages) >= newChars(messages)) return undefined;
  const at = lastReplyAt(messages);
  const fill = (block: Block): Block => (block.type === "text" ? { type: "text", text: fillerFor(block.text) } : block);
  return messages.map((message, n) => (n > at ? mapBlocks(message, fill) : message));
};

/** Keeps `share` of each text. Thinking is signed, so it stays whole. */
const clipped = (message: Message, share: number): Message => {
  const keep = (text: string): string => clip(text, Math.max(0, Math.floor(text.length * share)));
  return mapBlocks(message, (block) => {
    if (block.type === "toolCall") return { ...block, arguments: mapStrings(block.arguments, keep) };
    return block.type === "text" ? { type: "text", text: keep(block.text) } : block;
  });
};

/**
 * Suspects too many tokens. Its variants clip the oldest texts first, and keep every message. The newest exchange is
 * clipped only if it is by itself larger than the last request that was served. Otherwise a fault in its content would
 * look like a limit on size.
 */
const tokens = ({ messages, size, model, error }: Failed, served: Amounts): Suspect => {
  const scale = (size.used - size.fixed) / Math.max(1, sum(messages, weigh));
  const weightOf = (message: Message): number => weigh(message) * scale;
  const at = Math.max(0, lastReplyAt(messages));
  const newest = sum(messages.slice(at), weightOf);
  const kept = size.fixed + newest <= served.tokens ? newest : Math.min(newest, LEAST_TOKENS);
  const least = size.fixed + Math.max(kept, LEAST_TOKENS);
  const stated = (Refusals.statedWindow(error) ?? 0) - model.maxTokens;
  return {
    cause: "tokens",
    isNamedIn: () => false,
    amount: size.used,
    inControl: served.tokens,
    ...(stated > least && stated < size.used && { stated }),
    least,
    within: (most) => {
      let amount = size.used;
      const shorten = (message: Message, share: number): Message => {
        if (!(share < 1)) return message;
        const shorter = clipped(message, share);
        amount -= weightOf(message) - weightOf(shorter);
        return shorter;
      };
      const older = messages.slice(0, at).map((message) => shorten(message, 1 - (amount - most) / weightOf(message)));
      const share = Math.max(kept, newest - (amount - most)) / newest;
      const all = [...older, ...messages.slice(at).map((message) => shorten(message, share))];
      return { messages: all, amount: Math.floor(amount) };
    },
  };
};

/**
 * Suspects too many messages. Its variants keep the first message, and the newest ones from a reply on. The newest
 * exchange loses messages only if it has more than the last request that was served. A result is removed together with
 * its call. The first call stays, since Google signs only that one.
 */
const count = ({ messages, size }: Failed, served: Amounts): Suspect => {
  const talk = messages.filter(({ role }) => role !== "system");
  const amount = amountsOf(size).messages;
  const reply = Math.max(0, lastReplyAt(talk));
  const spare = talk.length - reply > served.messages ? talk.slice(reply + 2, -1) : [];
  return {
    cause: "messages",
    isNamedIn: () => false,
    amount,
    inControl: served.messages,
    least: LEAST_MESSAGES,
    within: (most) => {
      const from = talk.findIndex(({ role }, at) => role === "assistant" && amount - (at - 1) <= most);
      const older = talk.slice(1, from < 0 ? reply : from);
      const newest = spare.slice(0, Math.max(0, amount - older.length - most));
      const dropped = new Set([...older, ...newest]);
      const calls = new Set(newest.flatMap((message) => (message.role === "toolResult" ? message.toolCallId : [])));
      const paired = (block: Block): Block | [] => (block.type === "toolCall" && calls.has(block.id) ? [] : block);
      return {
        messages: messages.filter((message) => !dropped.has(message)).map((message) => mapBlocks(message, paired)),
        amount: amount - dropped.size,
      };
    },
  };
};

/** A limit on the characters of one message. It is suspected only of one that is longer than any that was served. */
const newText = ({ messages }: Failed): Suspect => {
  const at = lastReplyAt(messages) + 1;
  const lengthOf = (message: Message): number => (message.role === "system" ? 0 : textOf(message).length);
  const longest = (some: ReadonlyArray<Message>): number =>
    some.reduce((most, each) => Math.max(most, lengthOf(each)), 0);
  const amount = longest(messages.slice(at));
  const served = Math.max(LEAST_CHARS, longest(messages.slice(0, at)));
  return {
    cause: "new text",
    isNamedIn: () => false,
    amount,
    inControl: 0,
    least: served,
    within: (most) => ({
      messages: messages.map((each, n) =>
        n >= at && lengthOf(each) > most ? clipped(each, most / lengthOf(each)) : each,
      ),
      amount: Math.min(amount, most),
    }),
  };
};

/**
 * Builds variants that replace `images` with placeholders, in order, until the request's `amount` is down to `most`.
 */
const withoutImages =
  (
    messages: ReadonlyArray<Message>,
    images: ReadonlyArray<ImageContent>,
    amount: number,
    weightOf: (image: ImageContent) => number,
  ): Suspect["within"] =>
  (most) => {
    let left = amount;
    const dropped = new Set<Block>();
    for (const image of images) {
      if (left <= most) break;
      dropped.add(image);
      left -= weightOf(image);
    }
    const replace = (block: Block): Block => (dropped.has(block) ? PLACEHOLDER : block);
    return { messages: messages.map((message) => mapBlocks(message, replace)), amount: left };
  };

/**
 * Suspects too many images or bytes, which removing the oldest images fixes, or a new image that the provider refuses.
 */
const images = ({ messages, size, error }: Failed, served: Amounts): ReadonlyArray<Suspect> => {
  const at = lastReplyAt(messages) + 1;
  const fresh = messages.slice(at).flatMap(imagesOf);
  const hint = Refusals.imageLimit(error);
  const oldest = [...messages.slice(0, at).flatMap(imagesOf), ...(hint === "number" ? fresh : [])];
  const isHeavy = Refusals.speaksOfBytes(error) && sum(size.items, (item) => item.imageBytes) > size.bytes / 2;
  const measure = isHeavy && hint !== "number" ? "bytes" : "images";
  const weightOf = (image: ImageContent): number => (measure === "bytes" ? image.data.length : 1);
  const amount = amountsOf(size)[measure];
  const largest = fresh.toSorted((a, b) => b.data.length - a.data.length);
  return [
    {
      cause: measure,
      isNamedIn: (text) => Refusals.imageLimit(text) === "number" || (isHeavy && !hint && Refusals.speaksOfBytes(text)),
      amount,
      inControl: served[measure],
      least: amount - sum(oldest, weightOf),
      within: withoutImages(messages, oldest, amount, weightOf),
    },
    {
      cause: "new images",
      isNamedIn: (text) => Refusals.imageLimit(text) === "size",
      amount: fresh.length,
      inControl: 0,
      least: 0,
      within: withoutImages(messages, largest, fresh.length, () => 1),
    },
  ];
};

/** A suspect with no amount to vary: its one variant is the request in a changed format. */
const format = (
  cause: Cause,
  isNamedIn: Suspect["isNamedIn"],
  applies: boolean,
  changed: Omit<Variant, "amount">,
): Suspect => ({
  cause,
  isNamedIn,
  amount: applies ? 1 : 0,
  inControl: 0,
  least: 0,
  within: () => ({ ...changed, amount: 0 }),
});

/** A checkpoint or a hidden note is a user message, which some chat templates refuse anywhere but after a reply. */
const roles = ({ messages, alternates }: Failed): Suspect => {
  // Pi does not send an empty reply, so the messages on either side of one are neighbours.
  const order = messages
    .filter((message) => message.role !== "system" && !(message.role === "assistant" && isEmpty(message)))
    .map(({ role }) => role);
  const isLoose = order.some((role, at) => at > 0 && role === "user" && order[at - 1] !== "assistant");
  return format("roles", Refusals.speaksOfRoles, isLoose && !alternates, { messages, alternates: true });
};

/**
 * Suspects the thinking blocks, but only if the error names them. Thinking also takes tokens, so otherwise a success
 * without it would prove nothing.
 */
const thinking = ({ messages, error }: Failed): Suspect => {
  const hasThinking = messages.some((message) => blocksOf(message).some(({ type }) => type === "thinking"));
  return format("thinking", Refusals.speaksOfThinking, hasThinking && Refusals.speaksOfThinking(error), {
    messages: messages.map((message) => mapBlocks(message, (block) => (block.type === "thinking" ? [] : block))),
  });
};

/**
 * The suspects in the order to try them, with those that the error names first. The number of messages comes last,
 * because removing messages reduces every other cause as well.
 */
export const of = (failed: Failed): ReadonlyArray<Suspect> => {
  const at = lastReplyAt(failed.size.items.map(({ message }) => message));
  const served = at < 0 ? NOTHING : amountsOf(failed.size, at);
  return [
    tokens(failed, served),
    ...images(failed, served),
    newText(failed),
    roles(failed),
    thinking(failed),
    count(failed, served),
  ]
    .filter(({ within, least, amount }) => within(least).amount < amount)
    .toSorted((a, b) => Number(b.isNamedIn(failed.error)) - Number(a.isNamedIn(failed.error)));
};
