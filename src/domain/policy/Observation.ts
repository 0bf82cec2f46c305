/**
 * The policy's input: how full the context is, where the job that writes a summary stands, and how the model's last
 * reply ended. A `Measurement` is cheap and is taken after every turn. An `Observation` adds what costs more to find.
 */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Budget, Mode } from "../context/Budget.ts";
import type { ContextSize } from "../context/ContextSize.ts";
import type { Plan } from "../context/CutPoint.ts";
import { isSilenceAfterTool } from "../provider/Failure.ts";
import type { Limits } from "../provider/Limits.ts";
import { callsOf, isEmpty, isSent, replyIn, textOf } from "../session/Messages.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import type { Config } from "../settings/Config.ts";
import { estimate } from "../Tokens.ts";
import type { Attempts } from "./Attempts.ts";

/**
 * When the policy is asked: before a request, after a turn, or before the run settles. The last three values are Pi's
 * reasons for starting a compaction of its own.
 */
export type Moment = "request" | "turn" | "settle" | "manual" | "threshold" | "overflow";

/**
 * How full the context is. `early`: a compaction would save money. `due`: the context has reached `Budget.start`.
 * `limit`: it has reached `Budget.force`.
 */
export type Pressure = "low" | "early" | "due" | "limit";

/**
 * `awaited`: the agent is waiting for all of the job. `delegated`: Pi will write the summary once the run has stopped.
 */
export type JobStage = "none" | "drafting" | "verifying" | "ready" | "awaited" | "delegated";

/** The context's size and limits now. Cheap enough to compute after every turn. */
export interface Measurement {
  readonly config: Config;
  readonly mode: Mode;
  readonly budget: Budget;
  readonly used: number;
  readonly worst: number;
  readonly pressure: Pressure;
  readonly job: JobStage;
  readonly outcome: ReplyOutcome;
  /** `/compaction now` is waiting for the current turn to end. */
  readonly requested: boolean;
  /** The model has been told to compact since the last compaction. */
  readonly instructed: boolean;
  /** Some message must be shortened for the next request to fit. */
  readonly mustShorten: boolean;
  /** A batch of old tool results is due to be trimmed. */
  readonly mustTrim: boolean;
  /** Whether the extension can write a compaction without Pi asking for one. */
  readonly canCommit: boolean;
  /** The context's size when the provider turned the agent away during a summary, until the next compaction. */
  readonly turnedAwayAt: number | undefined;
}

/** A measurement, and what must be read from the whole branch or asked of Pi before acting on it. */
export interface Observation extends Measurement {
  readonly moment: Moment;
  /** What follows if nothing is added: more of the agent's `work`, queued `input`, an `idle` Pi, or Pi's `exit`. */
  readonly next: "work" | "input" | "idle" | "exit";
  /**
   * When Pi will start a compaction of its own. `too late`: a reply would have no room by then. `never`: Pi would find
   * nothing to summarize.
   */
  readonly piAsks: "now" | "in time" | "too late" | "never";
  /** A run is under way and the provider reports sizes, so the moment of Pi's own compaction can be predicted. */
  readonly canWaitForPi: boolean;
  /**
   * The user has dropped messages since the provider last counted the context, so Pi takes it for larger than it is.
   */
  readonly hasJustDropped: boolean;
  /** The provider's words, if the newest reply is an error. */
  readonly error: string;
  /** Pi takes that error for an overflow, and will compact and send the request again by itself. */
  readonly piRecovers: boolean;
  readonly attempts: Attempts;
  readonly plan: Plan | undefined;
  /** The fallback chain has already been run at this boundary. */
  readonly attempted: boolean;
}

export const pressureOf = (size: Pick<Measurement, "used" | "worst">, budget: Budget, pays: boolean): Pressure => {
  if (size.worst >= budget.blockAt) return "limit";
  if (pays) return "early";
  return size.used >= budget.startAt ? "due" : "low";
};

/** No further request follows unless something is added. */
export const isStopping = ({ next }: Pick<Observation, "next">): boolean => next === "idle" || next === "exit";

/** The next reply would have the room that it needs. */
export const hasRoom = ({ worst, budget }: Measurement): boolean => worst < budget.maxRequest;

/** True only if `Policy.decide` would wait after this turn. Such a turn skips Pi's boundary hooks, which cost time. */
export const hasNothingToDo = (o: Measurement): boolean => {
  if (!o.config.enabled) return o.job === "none";
  const isOrdinary = o.outcome === "working" || o.outcome === "finished";
  const isWaiting =
    o.job === "none"
      ? o.pressure === "low" && !o.mustTrim
      : (o.job === "drafting" || o.job === "verifying") && o.pressure !== "limit";
  return isOrdinary && isWaiting && !o.requested && !o.mustShorten && !o.instructed;
};

// --- How the newest reply ended, which decides whether the run goes on or a failure is examined ---

/** `capped`: the reply stopped at the output limit. `failed`: it was an error, was empty, or had no room. */
export type ReplyOutcome = "working" | "finished" | "capped" | "failed";

export interface LastReply {
  readonly id: string;
  readonly reply: AssistantMessage;
  /** The reply has been taken out of the context, so that its request can be retried. */
  readonly isHidden: boolean;
}

export const lastReply = ({ context }: Snapshot): LastReply | undefined => {
  const entry = context.findLast(({ sourceEntry }) => replyIn(sourceEntry));
  const reply = entry && replyIn(entry.sourceEntry);
  return reply && { id: entry.sourceEntry.id, reply, isHidden: entry.messages.length === 0 };
};

export const outcomeOf = (snapshot: Snapshot, size: ContextSize, budget: Budget, limits: Limits): ReplyOutcome => {
  const reply = lastReply(snapshot)?.reply;
  if (!reply) return "working";
  if (limits.isQuiet && isSilenceAfterTool(reply, snapshot)) return "finished";
  if (!isSent(reply) || isEmpty(reply)) return "failed";
  if (callsOf(reply).length > 0) return "working";
  if (reply.stopReason !== "length") return "finished";
  const output = reply.usage?.output || estimate(textOf(reply));
  return size.worst > budget.maxRequest && output < budget.reply / 2 ? "failed" : "capped";
};
