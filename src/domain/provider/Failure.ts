/**
 * Examines a request that failed or came back empty, without sending another. `streakOf` gathers the failures since the
 * last good reply, and `hintOf` classifies the newest failure by its error and its response headers.
 */
import type { AssistantMessage, ProviderResponse } from "@earendil-works/pi-ai";
import * as Format from "../Format.ts";
import { blocksOf, isEmpty, isFromUser, isSent, replyIn } from "../session/Messages.ts";
import { wrote } from "../session/Models.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { allIn, FAILED_SUMMARY, failedAttemptIn, rescueIn } from "../session/Stored.ts";
import * as Usage from "../session/Usage.ts";
import * as Refusals from "./Refusals.ts";

/** What has happened since the last good reply or message from the user. */
export interface Streak {
  /** Oldest first. */
  readonly failures: ReadonlyArray<AssistantMessage>;
  /** How often this extension has had the request sent again. */
  readonly retries: number;
  /** How many summaries were wanted for those retries, and could not be written. */
  readonly failedSummaries: number;
}

export const streakOf = ({ context }: Snapshot): Streak => {
  const start = context.findLastIndex(({ sourceEntry, messages }) => {
    const reply = replyIn(sourceEntry);
    return reply ? messages.length > 0 && isSent(reply) && !isEmpty(reply) : isFromUser(sourceEntry);
  });
  const entries = context.slice(start + 1).map(({ sourceEntry }) => sourceEntry);
  return {
    failures: entries.flatMap((entry) => replyIn(entry) ?? []),
    retries: allIn(entries, rescueIn).filter(({ retry }) => retry).length,
    failedSummaries: allIn(entries, failedAttemptIn).filter(({ kind }) => FAILED_SUMMARY.includes(kind)).length,
  };
};

/** Whether Pi will retry the request by itself. Pi's count of retries starts again each time that Pi has given up. */
export const willPiRetry = (
  { failures }: Streak,
  { pi }: Snapshot,
  isRetryable: (reply: AssistantMessage) => boolean,
): boolean => (failures.length - 1 - failures.findLastIndex((reply) => !isRetryable(reply))) % (pi.retries + 1) > 0;

const goodReplies = (entries: ReturnType<Snapshot["branch"]>): ReadonlyArray<AssistantMessage> =>
  entries.flatMap((entry) => replyIn(entry) ?? []).filter((reply) => isSent(reply) && !isEmpty(reply));

/** The most tokens that the model has reported for a request that it answered. */
export const largestServed = ({ model, branch }: Snapshot): number =>
  goodReplies(branch()).reduce((most, reply) => Math.max(most, wrote(model, reply) ? Usage.prompt(reply.usage) : 0), 0);

/** The shortest lifetime of a prompt cache. */
const CACHE_MS = 300_000;

/** What the last request before the `failed` one read from the cache, if that should still be there. */
const cachedBefore = (failed: AssistantMessage, { context }: Snapshot): number => {
  const last = goodReplies(context.map(({ sourceEntry }) => sourceEntry)).at(-1);
  return last && failed.timestamp - last.timestamp < CACHE_MS ? last.usage.cacheRead : 0;
};

const hasOutput = (reply: AssistantMessage): boolean =>
  blocksOf(reply).some((block) =>
    block.type === "text" ? block.text : block.type === "thinking" ? block.thinking : true,
  );

/**
 * Whether the model had begun to write when the reply failed, which shows that the request itself was accepted. A block
 * that is still empty counts too, as with hidden reasoning, unless the provider then ended the reply itself.
 */
const brokeOff = (reply: AssistantMessage): boolean =>
  !isSent(reply) && blocksOf(reply).length > 0 && (reply.rawStopReason === undefined || hasOutput(reply));

const asksToWait = ({ status, headers }: ProviderResponse): boolean =>
  status >= 400 && ("retry-after" in headers || "retry-after-ms" in headers);

/**
 * The cause that a failure's error suggests.
 *
 * - `size`: the request has too many tokens or bytes.
 * - `plan`: the request is too long for the account's plan, in words that could also describe a temporary limit.
 * - `format`: the request's images, its thinking or the order of its roles are at fault.
 * - `busy`: a rate limit, or a provider that asks the client to wait.
 * - `final`: the key, the quota or the content was refused, or the reply broke off after it began.
 * - `mute`: the error suggests no cause.
 */
export type Hint = "size" | "plan" | "format" | "busy" | "final" | "mute";

/**
 * Whether more than a turn of phrase says that the request was too large: the reply ran out of room, the error states a
 * window, or Pi knows the error as a context overflow (`isOverflow`).
 */
export const showsOverflow = (reply: AssistantMessage, isOverflow: boolean): boolean =>
  isOverflow || reply.stopReason === "length" || Refusals.statedWindow(reply.errorMessage ?? "") !== undefined;

/** Classifies the failure of a request of `tokens`. `isOverflow` says whether Pi takes it for a context overflow. */
export const hintOf = (reply: AssistantMessage, snapshot: Snapshot, tokens: number, isOverflow: boolean): Hint => {
  if (reply.stopReason === "length") return "size";
  const error = reply.errorMessage ?? "";
  if (Refusals.exceedsMinute(error, () => tokens, cachedBefore(reply, snapshot))) return "size";
  if (Refusals.isRateLimit(error)) return "busy";
  if (Refusals.refusesContent(error, reply.rawStopReason) || Refusals.hasOtherCause(error)) return "final";
  if (brokeOff(reply)) return showsOverflow(reply, isOverflow) && !Refusals.isAboutAllowance(error) ? "size" : "final";
  if (!Refusals.isAboutAllowance(error)) {
    if (Refusals.speaksOfRoles(error) || Refusals.imageLimit(error)) return "format";
    if (isOverflow || Refusals.speaksOfSize(error)) return "size";
    if (Refusals.speaksOfThinking(error)) return "format";
  }
  if (Refusals.speaksOfLength(error)) return "plan";
  return snapshot.lastResponse && asksToWait(snapshot.lastResponse) ? "busy" : "mute";
};

/** Whether `reply`, the newest, is an ordinary stop with nothing in it that follows a tool's result. */
export const isSilenceAfterTool = (reply: AssistantMessage, { context }: Snapshot): boolean =>
  reply.stopReason === "stop" &&
  isEmpty(reply) &&
  context.flatMap(({ messages }) => messages).findLast(({ role }) => role !== "assistant" && role !== "system")
    ?.role === "toolResult";

/** The start of a notice that the task has stopped: the provider's own words, if it gave any. */
export const answerIn = (error: string): string =>
  error ? `the provider answers "${Format.brief(error, 200)}"` : "the model's reply is empty";

/** Why the task has stopped at a guessed limit, and how to go on. */
export const forLackOfSummary = (error: string): string =>
  `${answerIn(error)}. The request seems too large, but no summary could be written. Write again to retry, or run /compact, which goes on without a summary if it must`;
