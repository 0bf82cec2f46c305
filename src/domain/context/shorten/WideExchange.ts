/** The last resort for a newest exchange that is too large because it has too many parts to shorten one by one. */
import type { ToolCall } from "@earendil-works/pi-ai";
import { present } from "../../Format.ts";
import { pointerTo, withheldFrom } from "../../session/Edits.ts";
import { type Block, blocksOf, callsOf } from "../../session/Messages.ts";
import { type Counter, sum } from "../../Tokens.ts";
import { type Item, worstOf } from "../ContextSize.ts";
import { edit, isEditable, type Shortening } from "./Shortening.ts";

const CALL_TOKENS = 20;

/** Keeps the first calls of the batch with their results, and the newest other messages, while they fit `room` and number at most `most`. */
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
