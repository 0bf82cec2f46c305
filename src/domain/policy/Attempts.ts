/** What has been tried lately, and how it went. It is folded from the branch, so it survives a reload or `/tree`. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { COMPACT_TOOL, MessageType } from "../Names.ts";
import { callsOf, isFromUser, isSent, replyIn } from "../session/Messages.ts";
import {
  detailsIn,
  FAILED_SUMMARY,
  type FailedAttempt,
  failedAttemptIn,
  isNewCompaction,
  rescueIn,
  total,
} from "../session/Stored.ts";
import * as Usage from "../session/Usage.ts";

/** A `compact` call that the model has had no answer to. */
export interface Call {
  readonly message: string;
  readonly instructions: string | undefined;
  /** What has come of it: a compaction, a failed attempt, or nothing yet. */
  readonly outcome: "compacted" | FailedAttempt | undefined;
}

export interface Attempts {
  /** The failed attempts since the last compaction, oldest first. */
  readonly failed: ReadonlyArray<FailedAttempt>;
  /** Compactions in a row. The count restarts when the user writes or a reply's context is below `Budget.start`. */
  readonly compactions: number;
  /** Continuations since the user last wrote or a tool last ran. */
  readonly continuations: number;
  readonly call: Call | undefined;
  /** The context's size just after `/compaction undo`, until the next compaction. */
  readonly undoneAt: number | undefined;
  /** What has happened since the model's last reply. */
  readonly sinceReply: {
    readonly compacted: "automatically" | "on request" | undefined;
    readonly continued: boolean;
    readonly retrying: boolean;
    /** The retry would be refused again unless the context is compacted first. */
    readonly needsCompaction: boolean;
    readonly failedSummaries: number;
    readonly stuck: boolean;
  };
}

const NOTHING_YET: Attempts["sinceReply"] = {
  compacted: undefined,
  continued: false,
  retrying: false,
  needsCompaction: false,
  failedSummaries: 0,
  stuck: false,
};

export const initial: Attempts = {
  failed: [],
  compactions: 0,
  continuations: 0,
  call: undefined,
  undoneAt: undefined,
  sinceReply: NOTHING_YET,
};

const callIn = (entry: SessionEntry, previous: SessionEntry | undefined): Call | undefined => {
  if (entry.type !== "message" || entry.message.role !== "toolResult" || entry.message.toolName !== COMPACT_TOOL)
    return undefined;
  const reply = previous && replyIn(previous);
  const { message, instructions } = (reply && callsOf(reply)[0]?.arguments) ?? {};
  // Only this extension's tool marks its result so; another extension may have a tool of the same name.
  const isAccepted = !entry.message.isError && JSON.stringify(entry.message.details) === JSON.stringify(ACCEPTED);
  if (!isAccepted || typeof message !== "string") return undefined;
  return { message, instructions: typeof instructions === "string" ? instructions : undefined, outcome: undefined };
};

/** `details` of an accepted `compact` call's result. */
export const ACCEPTED = { scheduled: true } as const;

const isBelow = (reply: AssistantMessage, start: number): boolean =>
  isSent(reply) && reply.stopReason !== "length" && Usage.context(reply.usage) < start;

const step = (
  attempts: Attempts,
  entry: SessionEntry,
  lastReply: SessionEntry | undefined,
  start: number,
): Attempts => {
  const since = (change: Partial<Attempts["sinceReply"]>): Attempts["sinceReply"] => ({
    ...attempts.sinceReply,
    ...change,
  });
  const settled = (outcome: Call["outcome"]): Call | undefined =>
    attempts.call && { ...attempts.call, outcome: attempts.call.outcome === "compacted" ? "compacted" : outcome };

  const reply = replyIn(entry);
  if (reply) {
    return {
      ...attempts,
      sinceReply: NOTHING_YET,
      continuations: reply.stopReason === "toolUse" ? 0 : attempts.continuations,
      compactions: isBelow(reply, start) ? 0 : attempts.compactions,
    };
  }
  if (isFromUser(entry))
    return {
      ...attempts,
      compactions: 0,
      continuations: 0,
      sinceReply: since({ retrying: false, needsCompaction: false, failedSummaries: 0, stuck: false }),
    };
  const details = detailsIn(entry);
  if (details?.saves) return attempts;
  if (details?.revision)
    return details.revision === "undo" ? { ...attempts, undoneAt: total(details.receipt.after) } : attempts;
  if (entry.type === "compaction") {
    const compacted = details?.receipt.trigger === "manual" ? "on request" : "automatically";
    return {
      ...attempts,
      undoneAt: undefined,
      failed: [],
      compactions: attempts.compactions + 1,
      call: settled("compacted"),
      sinceReply: since({ compacted }),
    };
  }
  if (entry.type === "custom_message") {
    if (entry.customType === MessageType.compactAnswer)
      return { ...attempts, call: undefined, sinceReply: since({ continued: true }) };
    if (entry.customType !== MessageType.continuation) return attempts;
    return { ...attempts, continuations: attempts.continuations + 1, sinceReply: since({ continued: true }) };
  }
  const attempt = failedAttemptIn(entry);
  if (attempt) {
    const stuck = attempts.sinceReply.stuck || attempt.kind === "stuck";
    const failedSummaries = attempts.sinceReply.failedSummaries + Number(FAILED_SUMMARY.includes(attempt.kind));
    return {
      ...attempts,
      failed: [...attempts.failed, attempt],
      call: settled(attempt),
      sinceReply: since({ stuck, failedSummaries }),
    };
  }
  // A summary may have failed for the same reason as the request, which has now been mended.
  const { retry, needsCompaction = false } = rescueIn(entry) ?? {};
  if (retry) {
    const failed = attempts.failed.filter(({ kind }) => kind === "cancelled");
    return { ...attempts, failed, sinceReply: since({ retrying: true, needsCompaction }) };
  }
  const call = callIn(entry, lastReply);
  return call ? { ...attempts, call } : attempts;
};

/**
 * The end of `branch` that decides the attempts. A compaction clears the failures, and a reply with calls in a small
 * context restarts both counts, so nothing before such a pair matters.
 */
const recentPart = (branch: ReadonlyArray<SessionEntry>, start: number): ReadonlyArray<SessionEntry> => {
  let hasCompacted = false;
  const from = branch.findLastIndex((entry) => {
    hasCompacted ||= isNewCompaction(entry);
    const reply = hasCompacted && replyIn(entry);
    return reply && reply.stopReason === "toolUse" && isBelow(reply, start);
  });
  return branch.slice(Math.max(0, from));
};

/** Reads the attempts from `branch`. `start` is the context size at which a compaction becomes due. */
export const fold = (branch: ReadonlyArray<SessionEntry>, start: number): Attempts => {
  let attempts = initial;
  let lastReply: SessionEntry | undefined;
  for (const entry of recentPart(branch, start)) {
    attempts = step(attempts, entry, lastReply, start);
    if (replyIn(entry)) lastReply = entry;
  }
  return attempts;
};
