/**
 * Says when a compaction is not worth trying, or not worth trying again yet. A compaction must free a minimum share of
 * the context. After a failure, a cancellation or an undo, the next attempt waits until the context has grown, not
 * until some time has passed.
 */
import * as Format from "../Format.ts";
import { FAILED_SUMMARY, type FailedAttempt } from "../session/Stored.ts";
import { type Decision, tell, wait } from "./Decision.ts";
import type { Observation } from "./Observation.ts";

/** The share of the context that a compaction must free to be worth its cost, or at the hard limit its wait. */
const MIN_SAVING = 0.1;
const MIN_SAVING_AT_LIMIT = 0.03;
/**
 * The share of the window by which the context must grow before a failed attempt is repeated. A new cut alone is not
 * enough, because the cut moves with nearly every turn.
 */
const BACKOFF = 0.1;
const BACKOFF_AT_LIMIT = 0.02;
/**
 * At a limit that is only a guess, the task stops once this many summaries have failed, because a guess does not
 * justify a compaction without a summary.
 */
export const MAX_FAILED_SUMMARIES = 2;

const frees = ({ plan, used }: Pick<Observation, "plan" | "used">, share: number): boolean =>
  plan !== undefined && plan.saving >= used * share;

export const helpsAtLimit = (o: Pick<Observation, "plan" | "used">): boolean => frees(o, MIN_SAVING_AT_LIMIT);

/**
 * The newest failed attempt of one of `kinds`, if it is recent: it had the same cut as now, or the context has changed
 * by less than `share` of the window since.
 */
const recent = (
  o: Observation,
  kinds: ReadonlyArray<FailedAttempt["kind"]>,
  share: number,
): FailedAttempt | undefined => {
  const last = o.attempts.failed.findLast(({ kind }) => kinds.includes(kind));
  const isRecent =
    last && (last.cut === (o.plan?.cut ?? "") || Math.abs(o.used - last.tokens) < o.budget.window * share);
  return isRecent ? last : undefined;
};

/** A failure that is too recent to try again, even at the hard limit. */
export const failureAtLimit = (o: Observation): FailedAttempt | undefined =>
  recent(o, FAILED_SUMMARY, BACKOFF_AT_LIMIT);

/** A recent cancellation. Each one wastes a summary, so the pause doubles with each. */
const cancellation = (o: Observation, share: number): FailedAttempt | undefined =>
  recent(o, ["cancelled"], share * 2 ** (o.attempts.failed.filter(({ kind }) => kind === "cancelled").length - 1));

export const cancellationAtLimit = (o: Observation): FailedAttempt | undefined => cancellation(o, BACKOFF_AT_LIMIT);

/**
 * A recent attempt that was left to Pi. Pi's own summary must have failed, because a successful compaction clears the
 * failed attempts.
 */
export const piFailure = (o: Observation): FailedAttempt | undefined => recent(o, ["declined"], BACKOFF);

/** What has just happened that holds off a compaction below the hard limit, until the context has grown. */
export const heldBy = (o: Observation): "undo" | "cancellation" | "busy provider" | "failure" | undefined => {
  const { undoneAt } = o.attempts;
  if (undoneAt !== undefined && o.used - undoneAt < Math.max(o.budget.window * BACKOFF, undoneAt * 0.25)) return "undo";
  if (cancellation(o, BACKOFF)) return "cancellation";
  if (o.turnedAwayAt !== undefined && o.used - o.turnedAwayAt < o.budget.window * BACKOFF) return "busy provider";
  return recent(o, FAILED_SUMMARY, BACKOFF) && "failure";
};

/** The decision to wait. It tells the user why, unless the user has recently been told. */
export const holdBack = (o: Observation, kind: "skipped" | "paused", text: string): Decision =>
  recent(o, [kind], kind === "paused" ? Infinity : BACKOFF) ? wait(kind) : tell(kind, text);

export const tooLittle = ({ plan, used }: Observation): string =>
  plan
    ? `it would free only ${Format.tokens(Math.max(0, plan.saving))} of ${Format.tokens(used)} tokens`
    : "everything in context belongs to the newest exchange";

/** Why a compaction below the hard limit would be futile, if it would. */
export const futility = (o: Observation): Decision | undefined => {
  if (heldBy(o) === "undo") return wait("backing off");
  if (o.attempts.compactions >= o.config.maxConsecutive) {
    const row = Format.counted(o.attempts.compactions, "compaction");
    return holdBack(o, "paused", `${row} in a row freed too little`);
  }
  if (!frees(o, MIN_SAVING)) return holdBack(o, "skipped", tooLittle(o));
  const threshold = Format.tokens(o.budget.threshold);
  return o.used - (o.plan?.saving ?? 0) >= o.budget.threshold
    ? holdBack(o, "skipped", `what must be kept is itself over the threshold of ${threshold} tokens`)
    : undefined;
};
