/** Context edits for what no cut can free: a giant paste or tool batch. */
import * as Format from "../../Format.ts";
import { pointerTo } from "../../session/Edits.ts";
import { type Block, blocksOf, imagesOf, textOf } from "../../session/Messages.ts";
import { clip, fit, type Gap } from "../../Text.ts";
import { type Counter, fairShare, outgoing, sum } from "../../Tokens.ts";
import type { Budget } from "../Budget.ts";
import { type ContextSize, IMAGE_TOKENS, type Item, tokensOf, worstOf } from "../ContextSize.ts";
import { unanswered } from "../CutPoint.ts";
import { edit, isEditable, mapStrings, nothing, PLACEHOLDER, type Shortening } from "./Shortening.ts";
import * as WideExchange from "./WideExchange.ts";

/** Below this, the words for the gap would be most of the message. */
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

/** In the session. The message in hand is shorter if another extension has masked some of it. */
const lengthOf = ({ message, chars, imageBytes }: Item): number =>
  Math.max(JSON.stringify(blocksOf(message)).length, chars + imageBytes);

/** Shortens the messages that must be kept, largest first, if they would not fit even after a compaction. */
export const oversized = (size: ContextSize, budget: Budget, canRecall: boolean): Shortening => {
  if (size.worst <= budget.ceiling) return nothing;
  const at = unanswered(size.items);
  const tail = size.items.slice(at);
  // What the provider counts beyond the estimate must lie in the newest messages, if the older ones are too few for it.
  const surplus = size.used - size.fixed - size.checkpoint - tokensOf(size.items);
  const overhead =
    size.fixed +
    (surplus > tokensOf(size.items.slice(0, at)) ? surplus : 0) +
    (at > 0 ? Math.min(budget.checkpoint, size.checkpoint + sum(size.items.slice(0, at), worstOf)) : size.checkpoint);
  if (overhead + sum(tail, worstOf) <= budget.ceiling) return nothing;

  const room = Math.max(budget.goal - overhead, (budget.ceiling - overhead) / 2, budget.window / 20);
  const count = outgoing(size.scale);
  const fair = fairShare(tail.map(worstOf), room);
  const narrowed = (): Shortening => WideExchange.narrow(tail, room, count, canRecall);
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

/** Every thinking block goes, since each is signed over the ones before it. */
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
