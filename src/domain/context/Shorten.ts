/**
 * Context edits for what no cut can free: too many images, a giant paste or tool result, or a batch with too many
 * calls. Each edit leaves a pointer or a placeholder, and the session file keeps the original. `plan`, at the end,
 * chooses the edits that the next request needs.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ImageContent, ToolCall } from "@earendil-works/pi-ai";
import type { ContextEditEntryDraft } from "@earendil-works/pi-coding-agent";
import * as Predicate from "effect/Predicate";
import * as Format from "../Format.ts";
import { present } from "../Format.ts";
import * as Limits from "../provider/Limits.ts";
import { IMAGE_PLACEHOLDER, pointerTo, withheldFrom } from "../session/Edits.ts";
import { type Block, blocksOf, callsOf, imagesOf, isEmpty, textOf } from "../session/Messages.ts";
import { type Snapshot, UNSAVED } from "../session/Snapshot.ts";
import type { Config } from "../settings/Config.ts";
import { clip, fit, type Gap } from "../Text.ts";
import { type Counter, estimate, fairShare, outgoing, sum } from "../Tokens.ts";
import * as Budget from "./Budget.ts";
import { type ContextSize, IMAGE_TOKENS, type Item, tokensOf, worstOf } from "./ContextSize.ts";
import { unanswered } from "./CutPoint.ts";

// --- Making an edit ---

/** Context edits that make a request fit, and what the user is told of them. */
export interface Shortening {
  readonly edits: ReadonlyArray<ContextEditEntryDraft>;
  readonly notice: string;
  /** The edits are not enough, and the request fits only after a compaction. */
  readonly needsCompaction?: boolean;
}

export const nothing: Shortening = { edits: [], notice: "" };

export const PLACEHOLDER: Block = { type: "text", text: IMAGE_PLACEHOLDER };

export const isEditable = ({ id, message }: Item): boolean =>
  !id.startsWith(UNSAVED) && ["user", "assistant", "toolResult", "custom"].includes(message.role);

/** An edit that replaces the item's content with `blocks`. With null, the message leaves the context. */
export const edit = ({ id }: Item, blocks: ReadonlyArray<Block> | null): ContextEditEntryDraft => ({
  type: "context_edit",
  targetId: id,
  replacement: (blocks && { content: blocks }) as ContextEditEntryDraft["replacement"],
});

/** Changes every string in a JSON value, such as a call's arguments. */
export const mapStrings = <A>(value: A, change: (text: string) => string): A => {
  if (Predicate.isString(value)) return change(value) as A;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change)) as A;
  return Predicate.isObject(value)
    ? (Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapStrings(item, change)])) as A)
    : value;
};

// --- Too many or too large images ---

/** Images are dropped to this share of a limit, so that the next few fit. */
const IMAGE_GOAL = 0.7;

const imagesIn = (items: ReadonlyArray<Item>): ReadonlyArray<ImageContent> =>
  items.filter(isEditable).flatMap(({ message }) => imagesOf(message));

const replacingImages = (
  items: ReadonlyArray<Item>,
  images: ReadonlyArray<Block>,
  which: string,
  why: string,
): Shortening => {
  const dropped = new Set(images);
  return {
    edits: items
      .filter(({ message, imageBytes }) => imageBytes > 0 && blocksOf(message).some((block) => dropped.has(block)))
      .map((item) =>
        edit(
          item,
          blocksOf(item.message).map((block) => (dropped.has(block) ? PLACEHOLDER : block)),
        ),
      ),
    notice: `Replaced ${which} ${Format.counted(images.length, "image")} with a placeholder ${why}. The session file keeps the originals.`,
  };
};

/** The new images: those that no successful request has carried yet. */
const newIn = (items: ReadonlyArray<Item>): ReadonlyArray<ImageContent> =>
  imagesIn(items.slice(items.findLastIndex(({ message }) => message.role === "assistant" && !isEmpty(message)) + 1));

/**
 * Replaces images, oldest first, if the request is over `most`. A new image is replaced only if the request would still
 * be over `mostWithNew`.
 */
export const imagesOver = (
  size: ContextSize,
  measure: "bytes" | "images",
  most: number,
  mostWithNew: number,
): Shortening => {
  if (most === Infinity) return nothing;
  const images = imagesIn(size.items);
  let left = measure === "bytes" ? size.bytes : images.length;
  if (left <= most) return nothing;
  const fresh = new Set(newIn(size.items));
  const dropped = images.filter((image) => {
    const mustGo = left > (fresh.has(image) ? mostWithNew : Math.ceil(most * IMAGE_GOAL));
    if (mustGo) left -= measure === "bytes" ? image.data.length : 1;
    return mustGo;
  });
  const limit = measure === "bytes" ? "a request's size" : "images in a request";
  return replacingImages(size.items, dropped, "the oldest", `to stay under the limit on ${limit}`);
};

/** Keeps the `kept` smallest of the new images. */
export const withoutNewImages = ({ items }: ContextSize, kept: number): Shortening => {
  const refused = newIn(items).toSorted((a, b) => a.data.length - b.data.length);
  return replacingImages(
    items,
    refused.slice(kept),
    "the newest",
    "because the provider refuses the request otherwise",
  );
};

export const withoutImages = (message: AgentMessage): AgentMessage =>
  imagesOf(message).length === 0
    ? message
    : ({
        ...message,
        content: blocksOf(message).map((block) => (block.type === "image" ? PLACEHOLDER : block)),
      } as AgentMessage);

// --- A newest exchange with too many parts to shorten one by one (the last resort) ---

const CALL_TOKENS = 20;

/**
 * Keeps the first tool calls of the newest reply with their results, and the newest other messages. Each of the two
 * groups is limited to `most` items, and together they fit `room`.
 */
export const narrow = (
  tail: ReadonlyArray<Item>,
  room: number,
  count: Counter,
  canRecall: boolean,
  most: number = Infinity,
): Shortening => {
  const reply = tail.find(({ message }) => message.role === "assistant");
  const results = new Map(
    tail.flatMap((item) => (item.message.role === "toolResult" ? [[item.message.toolCallId, item] as const] : [])),
  );
  const others = tail.filter((item) => item !== reply && item.message.role !== "toolResult" && isEditable(item));

  let left = reply ? room / 2 : room;
  const removed = others.toReversed().filter((item, at) => ((left -= worstOf(item)) < 0 || at >= most) && at > 0);
  const edits = removed.map((item) => edit(item, null));
  left = Math.max(0, left) + (reply ? room / 2 : 0);

  const calls = reply && isEditable(reply) ? callsOf(reply.message) : [];
  const isBulky = (value: unknown): boolean => count(JSON.stringify(value)) > room / 2;
  const slim = (call: ToolCall): ToolCall =>
    reply && isBulky(call.arguments) ? { ...call, arguments: { removed: pointerTo(reply.id, 0, canRecall) } } : call;
  const cost = (call: ToolCall): number =>
    CALL_TOKENS +
    count(JSON.stringify(call.arguments)) +
    sum([results.get(call.id)], (item) => (item ? worstOf(item) : 0));
  const kept = calls.map(slim).filter((call, at) => ((left -= cost(call)) >= 0 && at < most) || at === 0);
  const withheld = calls.slice(kept.length);

  if (reply && isEditable(reply)) {
    const words = blocksOf(reply.message).filter(({ type }) => type !== "toolCall");
    const hasBulkyWords = isBulky(words);
    if (withheld.length > 0 || hasBulkyWords || kept.some((call, at) => call !== calls[at])) {
      const note: Block = {
        type: "text",
        text:
          withheld.length > 0 ? withheldFrom(reply.id, withheld.length, canRecall) : pointerTo(reply.id, 0, canRecall),
      };
      edits.push(edit(reply, [...(hasBulkyWords ? [] : words), note, ...kept]));
      edits.push(...withheld.flatMap((call) => results.get(call.id) ?? []).map((item) => edit(item, null)));
    }
  }
  const what =
    present([withheld.length, "tool result"], [removed.length, "queued message"]).join(" and ") ||
    "part of the last reply";
  return {
    edits,
    notice: `Left ${what} out of the request, because the newest exchange did not fit. The session file has all of it${canRecall ? ", and the model can look it up" : ""}.`,
  };
};

// --- A giant paste or tool result, and refused thinking ---

/** The least room for a shortened message. With less, the gap's marker would be most of the message. */
const MIN_MESSAGE_TOKENS = 80;

const shrink = (item: Item, tokens: number, count: Counter, canRecall: boolean): ReadonlyArray<Block> => {
  const gap: Gap = (offset) => pointerTo(item.id, offset, canRecall);
  const blocks = blocksOf(item.message);
  if (item.message.role === "assistant") {
    // Thinking is signed, and calls must stay paired with their results, so both keep their place.
    const fitText = (text: string): string => fit(text, tokens / blocks.length, count, gap);
    return blocks.map((block) => {
      if (block.type === "toolCall") return { ...block, arguments: mapStrings(block.arguments, fitText) };
      return block.type === "text" ? { type: "text", text: fitText(block.text) } : block;
    });
  }
  const images = imagesOf(item.message);
  const text = textOf(item.message);
  const room = tokens - Math.min(count(text), tokens / 2);
  const kept = Math.min(images.length, Math.floor(room / (IMAGE_TOKENS * 1.25)));
  const fitted = fit(text, tokens - kept * IMAGE_TOKENS * 1.25, count, gap);
  return [
    ...(fitted ? [{ type: "text" as const, text: fitted }] : []),
    ...images.map((image, index) => (index < images.length - kept ? PLACEHOLDER : image)),
  ];
};

/**
 * The length of the message as the session stores it. `message` is shorter if another extension has masked part of it.
 */
const lengthOf = ({ message, chars, imageBytes }: Item): number =>
  Math.max(JSON.stringify(blocksOf(message)).length, chars + imageBytes);

/** Shortens the messages that must be kept, largest first, if they would not fit even after a compaction. */
export const oversized = (size: ContextSize, budget: Budget.Budget, canRecall: boolean): Shortening => {
  if (size.worst <= budget.maxRequest) return nothing;
  const at = unanswered(size.items);
  const tail = size.items.slice(at);
  // What the provider counts beyond the estimate must lie in the newest messages, if the older ones are too few for it.
  const surplus = size.used - size.fixed - size.checkpoint - tokensOf(size.items);
  const overhead =
    size.fixed +
    (surplus > tokensOf(size.items.slice(0, at)) ? surplus : 0) +
    (at > 0 ? Math.min(budget.checkpoint, size.checkpoint + sum(size.items.slice(0, at), worstOf)) : size.checkpoint);
  if (overhead + sum(tail, worstOf) <= budget.maxRequest) return nothing;

  const room = Math.max(budget.targetSize - overhead, (budget.maxRequest - overhead) / 2, budget.window / 20);
  const count = outgoing(size.scale);
  const fair = fairShare(tail.map(worstOf), room);
  const narrowed = (): Shortening => narrow(tail, room, count, canRecall);
  if (fair < MIN_MESSAGE_TOKENS && narrowed().edits.length > 0) return narrowed();
  const share = Math.max(MIN_MESSAGE_TOKENS, fair);
  const edits = tail
    .filter((item) => isEditable(item) && worstOf(item) > share * 1.2 + MIN_MESSAGE_TOKENS)
    .map((item) => [item, shrink(item, share, count, canRecall)] as const)
    .filter(([item, blocks]) => JSON.stringify(blocks).length < lengthOf(item) * 0.9)
    .map(([item, blocks]) => edit(item, blocks));
  if (edits.length === 0) return fair < Infinity ? narrowed() : nothing;
  const newest = Format.tokens(sum(tail, (item) => item.tokens));
  return {
    edits,
    notice: `Shortened ${Format.counted(edits.length, "message")} to head and tail: the newest ${newest} tokens did not fit the ${Format.tokens(budget.window)} window. The session file keeps the full text.`,
  };
};

/** Keeps about `chars` characters of each message that has had no answer yet. */
export const clipNewest = ({ items }: ContextSize, chars: number, canRecall: boolean): Shortening => {
  const edits = items
    .slice(unanswered(items))
    .filter((item) => isEditable(item) && item.message.role !== "assistant" && textOf(item.message).length > chars)
    .map((item) => {
      const gap: Gap = (offset) => pointerTo(item.id, offset, canRecall);
      const text = clip(textOf(item.message), chars - gap(chars, 0).length, gap);
      return edit(item, [{ type: "text", text }, ...imagesOf(item.message)]);
    });
  return {
    edits,
    notice: `Shortened ${Format.counted(edits.length, "message")} to head and tail, because the provider refuses the request otherwise. The session file keeps the full text.`,
  };
};

/** Removes every thinking block, because the signature of each block covers the blocks before it. */
export const withoutThinking = ({ items }: ContextSize): Shortening => ({
  edits: items
    .filter((item) => isEditable(item) && blocksOf(item.message).some(({ type }) => type === "thinking"))
    .map((item) =>
      edit(
        item,
        blocksOf(item.message).filter(({ type }) => type !== "thinking"),
      ),
    ),
  notice: "The provider refused thinking from before the context changed, so the request goes again without it.",
});

// --- Choosing the edits, by how certain each limit is ---

interface Context {
  readonly snapshot: Snapshot;
  readonly size: ContextSize;
  readonly config: Config;
  readonly limits: Limits.Limits;
  /** The model can be given the recall tool, so the edits may point at it. */
  readonly canRecall: boolean;
}

/** What the request has just been refused for. */
export type Refused = Limits.Measure | "a known limit";

/**
 * The edits that bring the next request within its limits. A limit that a trial found is only a guess, so it shortens a
 * new user message or removes a new image only after the request has been `refused` in that measure. Under a virtual
 * model every limit is a guess, since the request may go to another model than the last one did.
 */
export const plan = ({ snapshot, size, config, limits, canRecall }: Context, refused?: Refused): Shortening => {
  if (snapshot.isRouted && !refused) return nothing;
  const declared = { bytes: limits.bytes, images: snapshot.model.inputLimits?.images?.maxPerRequest ?? Infinity };
  for (const measure of ["bytes", "images"] as const) {
    const most = Math.min(declared[measure], Limits.wallAt(limits.walls, measure));
    const shortening = imagesOver(size, measure, most, refused === measure ? most : declared[measure]);
    if (shortening.edits.length > 0) return shortening;
  }
  const newest = size.items.slice(unanswered(size.items));
  const isFromUser = newest.some(({ message }) => message.role === "user");
  const messages = Limits.wallAt(limits.walls, "messages");
  if (newest.length >= messages && (!isFromUser || refused === "messages"))
    return narrow(newest, Infinity, estimate, canRecall, messages / 3);
  const binding = isFromUser && refused !== "tokens" ? { ...limits, walls: {} } : limits;
  return oversized(size, Budget.make(snapshot, config, "blocking", binding, size.fixed), canRecall);
};
