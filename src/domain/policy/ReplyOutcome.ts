/** How the model's newest reply ended, which decides whether the run goes on and whether a failure is looked into. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Budget } from "../context/Budget.ts";
import type { ContextSize } from "../context/ContextSize.ts";
import { isSilenceAfterTool } from "../provider/Failure.ts";
import type { Limits } from "../provider/Limits.ts";
import { callsOf, isEmpty, isSent, replyIn, textOf } from "../session/Messages.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { estimate } from "../Tokens.ts";

/** `capped`: at the output limit. `failed`: in an error, empty, or starved of room. */
export type ReplyOutcome = "working" | "finished" | "capped" | "failed";

export interface LastReply {
  readonly id: string;
  readonly reply: AssistantMessage;
  /** It has been taken out of the context, so that its request can go again. */
  readonly isHidden: boolean;
}

export const lastReply = ({ context }: Snapshot): LastReply | undefined => {
  const entry = context.findLast(({ sourceEntry }) => replyIn(sourceEntry));
  const reply = entry && replyIn(entry.sourceEntry);
  return reply && { id: entry.sourceEntry.id, reply, isHidden: entry.messages.length === 0 };
};

export const of = (snapshot: Snapshot, size: ContextSize, budget: Budget, limits: Limits): ReplyOutcome => {
  const reply = lastReply(snapshot)?.reply;
  if (!reply) return "working";
  if (limits.isQuiet && isSilenceAfterTool(reply, snapshot)) return "finished";
  if (!isSent(reply) || isEmpty(reply)) return "failed";
  if (callsOf(reply).length > 0) return "working";
  if (reply.stopReason !== "length") return "finished";
  const output = reply.usage?.output || estimate(textOf(reply));
  return size.worst > budget.ceiling && output < budget.reply / 2 ? "failed" : "capped";
};
