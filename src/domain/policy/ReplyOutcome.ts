import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Budget } from "../context/Budget.ts";
import type { ContextSize } from "../context/ContextSize.ts";
import { isAboutAllowance, speaksOfSize } from "../context/Limits.ts";
import { estimate } from "../context/Tokens.ts";
import { callsOf, replyIn, textOf } from "../session/Messages.ts";
import { wrote } from "../session/Models.ts";
import type { Snapshot } from "../session/Snapshot.ts";

/**
 * How the model's last reply ended. `overflow` is a refusal that Pi recognises, or a reply starved of room;
 * `oversize` is a refusal that speaks of size in other words. `stale thinking` is Anthropic's refusal of thinking that
 * was signed before a cut, which Pi prevents only for the models that it knows to need it. `roles` is a chat
 * template's refusal of two user messages in a row.
 */
export type ReplyOutcome =
  | "working"
  | "finished"
  | "capped"
  | "overflow"
  | "oversize"
  | "stale thinking"
  | "roles"
  | "failed";

/** The model's last reply and its entry's id, even if Pi has hidden it. */
export const lastReply = ({
  context,
}: Snapshot): { readonly id: string; readonly reply: AssistantMessage } | undefined => {
  const entry = context.findLast(({ sourceEntry }) => replyIn(sourceEntry))?.sourceEntry;
  const reply = entry && replyIn(entry);
  return reply && { id: entry.id, reply };
};

export const of = (
  snapshot: Snapshot,
  size: ContextSize,
  budget: Budget,
  isOverflow: (reply: AssistantMessage) => boolean,
): ReplyOutcome => {
  const reply = lastReply(snapshot)?.reply;
  if (!reply) return "working";
  if (reply.stopReason === "aborted") return "failed";
  if (reply.stopReason === "error") {
    if (!wrote(snapshot.model, reply) || isAboutAllowance(reply.errorMessage ?? "")) return "failed";
    if (reply.errorMessage?.includes("block is bound to a different conversation")) return "stale thinking";
    if (/roles must alternate/i.test(reply.errorMessage ?? "")) return "roles";
    return isOverflow(reply) ? "overflow" : speaksOfSize(reply.errorMessage ?? "") ? "oversize" : "failed";
  }
  if (callsOf(reply).length > 0) return "working";
  if (reply.stopReason !== "length") return "finished";
  const output = reply.usage?.output || estimate(textOf(reply));
  return size.worst > budget.ceiling && output < budget.reply / 2 ? "overflow" : "capped";
};
