/** Fits the user's messages into a budget. Nothing here judges which of them matter. */
import type { Said } from "../session/Branch.ts";
import { RECALL_TOOL } from "../Names.ts";
import { fit, type Gap, quote } from "../Text.ts";
import { type Counter, fairShare, sum } from "../context/Tokens.ts";

export interface UserMessages {
  readonly text: string;
  readonly whole: number;
  readonly trimmed: number;
  readonly dropped: number;
}

/** A message up to this size was typed rather than pasted, and is dropped sooner than trimmed. */
const TYPED_TOKENS = 350;
const TAG = "user-message";
/** The tags around one message, and the line that stands for dropped ones. */
export const FRAME_TOKENS = 12;
const GAP_TOKENS = 30;

export const gapIn =
  (id: string): Gap =>
  (offset, length) =>
    `[… ${length} characters left out: ${RECALL_TOOL} with id "${id}", offset ${offset} …]`;

/** Trims long pastes first. Then drops from the middle, keeping the opening request and the newest messages. */
export const render = (messages: ReadonlyArray<Said>, budget: number, count: Counter): UserMessages => {
  const sized = messages.map((message) => ({ ...message, size: count(message.text) + FRAME_TOKENS }));
  const share = fairShare(
    sized.map(({ size }) => size),
    budget,
  );
  const cap = Math.max(share, Math.min(TYPED_TOKENS, budget / 3));
  const cost = ({ size }: (typeof sized)[number]): number => Math.min(size, cap);

  let from = 1;
  if (sum(sized, cost) > budget) {
    let left = budget - GAP_TOKENS - sum(sized.slice(0, 1), cost);
    from = Math.max(1, sized.findLastIndex((message) => (left -= cost(message)) < 0) + 1);
  }
  const kept = [...sized.slice(0, 1), ...sized.slice(from)];
  const blocks = kept.map(({ id, text, size }) =>
    quote(TAG, size > cap ? fit(text, cap - FRAME_TOKENS, count, gapIn(id)) : text),
  );
  const dropped = sized.length - kept.length;
  if (dropped > 0) blocks.splice(1, 0, `[… ${dropped} user messages are left out here; ${RECALL_TOOL} finds them …]`);
  const trimmed = kept.filter(({ size }) => size > cap).length;
  return { text: blocks.join("\n"), whole: kept.length - trimmed, trimmed, dropped };
};
