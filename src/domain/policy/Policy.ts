/**
 * Decides when to compact. Every hook builds an `Observation`, calls `decide` and carries out the answer, so no cause
 * can start two compactions.
 *
 * Each moment has its rules in a fixed order, and the first rule that gives an answer decides. `decide` is at the end
 * of the file, below the rules that it uses. "Pi asks" means that Pi has started a compaction of its own and offers
 * extensions the chance to write the summary.
 */
import { restsOnGuess } from "../context/Budget.ts";
import * as Format from "../Format.ts";
import type { ResumeCause } from "../prompts/AgentNotes.ts";
import { answerIn, forLackOfSummary } from "../provider/Failure.ts";
import type { Trigger } from "../session/Stored.ts";
import type { Config } from "../settings/Config.ts";
import * as Backoff from "./Backoff.ts";
import { futility, heldBy, holdBack, tooLittle } from "./Backoff.ts";
import { type Decision, type DecisionOf, tell, type Urgency, wait } from "./Decision.ts";
import { hasRoom, isStopping, type Measurement, type Observation } from "./Observation.ts";

// --- Once a compaction is wanted: who writes it, whether it waits for Pi, and what a failure falls back on ---

/**
 * With `"auto"`, a summary that was begun because the window is filling up is held until Pi starts its own compaction.
 * The model then keeps its whole context for as long as it would under Pi alone. It is not held if that would leave the
 * next reply without room.
 */
export const waitsForPi = (o: Omit<Observation, "plan">): boolean =>
  o.config.compactAt === "auto" &&
  o.mode !== "model-led" &&
  o.config.summarizer !== "pi" &&
  o.canWaitForPi &&
  o.pressure !== "early" &&
  !o.attempts.sinceReply.retrying &&
  (o.piAsks === "now" || (o.piAsks === "in time" && hasRoom(o)));

/** What the fallback chain may do. A compaction that the user or the model asked for ignores earlier failures. */
const urgencyOf = (o: Observation, trigger: Trigger): Urgency => {
  if (o.moment === "manual") return { mustShrink: o.worst >= o.budget.hardLimit, canLeaveToPi: hasRoom(o) };
  const mustShrink = o.moment !== "turn" || o.pressure === "limit" || trigger === "overflow";
  const mayGoOffline = mustShrink && (trigger === "manual" || !restsOnGuess(o.budget, o.worst));
  if (trigger === "manual" || trigger === "model") return { mustShrink: mayGoOffline, canLeaveToPi: false };

  const piWillAsk = o.moment !== "turn" || (trigger !== "overflow" && (o.piAsks === "now" || o.piAsks === "in time"));
  const failedForPi = Backoff.piFailure(o);
  const failure = failedForPi ?? Backoff.failureAtLimit(o);
  return {
    mustShrink: mayGoOffline,
    canLeaveToPi: mustShrink && hasRoom(o) && piWillAsk && !failedForPi,
    recentFailure: failure && { kind: failure.kind === "refused" ? "refused" : "unusable", message: failure.reason },
  };
};

export const compact = (o: Observation, trigger: Trigger, waitFor: DecisionOf<"Compact">["waitFor"]): Decision =>
  o.config.summarizer === "pi"
    ? { _tag: "Delegate", trigger }
    : { _tag: "Compact", trigger, waitFor, urgency: urgencyOf(o, trigger) };

/** A request that was refused for its size waits for a compaction, and none has happened yet. */
export const isUnmended = ({ attempts: { sinceReply }, pressure }: Observation): boolean =>
  sinceReply.needsCompaction && !sinceReply.compacted && pressure === "limit";

/** With `summarizer: "pi"`, for a full context that Pi cannot compact. */
export const offlineInPisPlace = (trigger: Trigger): DecisionOf<"Compact"> => ({
  _tag: "Compact",
  trigger,
  waitFor: "final",
  urgency: {
    mustShrink: true,
    canLeaveToPi: false,
    recentFailure: { kind: "refused", message: "Pi could not compact" },
  },
});

/**
 * With `summarizer: "pi"`, hands a compaction at the hard limit to Pi if that is possible now. It is put off while
 * input is queued, because Pi's compaction stops the run and would hold that input back. After a refused request the
 * input could not be answered anyway.
 */
const delegateAtLimit = (o: Observation, trigger: Trigger): Decision => {
  if (isUnmended(o) && o.piRecovers && o.piAsks !== "never") return wait("left to Pi");
  const holdsInputBack = o.next === "input" && trigger !== "overflow";
  if (o.piAsks !== "never" && !holdsInputBack && !Backoff.failureAtLimit(o) && !Backoff.cancellationAtLimit(o))
    return { _tag: "Delegate", trigger };
  return hasRoom(o) || !o.canCommit || restsOnGuess(o.budget, o.worst)
    ? wait("left to Pi")
    : offlineInPisPlace(trigger);
};

/** The context must shrink now. */
export const atLimit = (o: Observation, trigger: Trigger): Decision => {
  if (!Backoff.helpsAtLimit(o)) return Backoff.holdBack(o, "skipped", Backoff.tooLittle(o));
  if (o.config.summarizer === "pi") return delegateAtLimit(o, trigger);
  // The extension that cancelled the last summary may cancel the next. Pi's own compaction wastes nothing then, because
  // Pi writes its summary only after every extension has agreed. An extension may allow for an overflow what it
  // refused before, so after a refused request it is asked once more.
  if (Backoff.cancellationAtLimit(o) && (o.attempted || !isUnmended(o)))
    return wait(o.moment === "turn" ? "backing off" : "declined");
  if (o.moment !== "turn") return compact(o, trigger, "final");
  // The chain has just failed and Pi will soon start its own compaction, so running it at each turn would not help.
  const { recentFailure, canLeaveToPi } = urgencyOf(o, trigger);
  if (recentFailure && canLeaveToPi) return wait("left to Pi");
  return compact(o, trigger, o.mode === "background" ? "first" : "final");
};

// --- Rules for a request that failed or would not fit. Each gives undefined if the ordinary rules apply ---

/** A failed request leaves the context alone, unless it is to be sent again and is over the hard limit. */
export const recoverAfterTurn = (o: Observation): Decision | undefined => {
  const { retrying, failedSummaries, stuck } = o.attempts.sinceReply;
  if (stuck || (o.outcome === "failed" && !retrying)) return wait("not needed");
  if (o.mustShorten && !isStopping(o)) return { _tag: "Rescue" };
  if (isUnmended(o) && failedSummaries > 0 && failedSummaries < Backoff.MAX_FAILED_SUMMARIES)
    return atLimit(o, "overflow");
  return retrying && o.pressure !== "limit" ? wait("not needed") : undefined;
};

/** A failed request is sent again, unless the compaction that it waited for did not happen. */
export const recoverBeforeSettling = (o: Observation): Decision | undefined => {
  const { retrying, failedSummaries, stuck } = o.attempts.sinceReply;
  if (stuck) return wait("stuck");
  if (isUnmended(o)) {
    const notCompacted = `${answerIn(o.error)}. The request is too large, and the context was not compacted. Write again to retry, or run /compact`;
    return tell("stuck", failedSummaries > 0 ? forLackOfSummary(o.error) : notCompacted);
  }
  if (retrying) return { _tag: "Continue", cause: "retry" };
  return o.outcome === "failed" ? wait("not needed") : undefined;
};

// --- The ordinary rules, and `decide` ---

type Rule = (o: Observation) => Decision | undefined;

/** A cheap test that needs only a measurement. If it is false, so is `isModelDue`. */
export const mayBeModelDue = (o: Measurement): boolean =>
  o.config.enabled && o.mode === "model-led" && (o.instructed || o.used >= o.budget.startAt);

/** Whether the `compact` tool is offered. */
export const isModelDue = (o: Observation): boolean => mayBeModelDue(o) && (o.instructed || !futility(o));

const beforeRequest = (o: Observation): Decision => {
  if (o.mustShorten) return { _tag: "Rescue" };
  return isModelDue(o) && !o.instructed ? { _tag: "AskModel" } : wait("not due");
};

/** What the model or the user asked for is done now: no threshold or backoff applies. */
const whenAsked: Rule = (o) => {
  const { call } = o.attempts;
  const asker: Trigger | false = call && !call.outcome && isStopping(o) ? "model" : o.requested && "manual";
  if (!asker) return undefined;
  if (o.config.summarizer === "pi" && o.next === "input") return wait("input pending");
  return o.plan || o.job !== "none" ? compact(o, asker, "final") : tell("skipped", tooLittle(o));
};

/** A summary is committed once it is ready, unless it is held for Pi. Only the hard limit cuts its work short. */
const whileWorking: Rule = (o) => {
  if (o.job === "none") return undefined;
  if (!isStopping(o) && waitsForPi(o)) return wait("left to Pi");
  if (o.job === "ready" || o.job === "awaited") return compact(o, "threshold", "final");
  return o.pressure === "limit" && !isStopping(o) ? compact(o, "limit", "first") : wait("working");
};

/**
 * No job starts as a run ends if Pi will exit, since `pi -p` has no use for the summary. Nor does one start if Pi is
 * about to compact, because Pi's compaction starts the job.
 */
const whenEnding: Rule = (o) =>
  isStopping(o) && !o.attempts.call && (o.next === "exit" || o.piAsks === "now") ? wait("not needed") : undefined;

/** At the hard limit, no further request goes before the context has shrunk. */
const whenFull: Rule = (o) => {
  if (o.pressure !== "limit" || (isStopping(o) && !o.attempts.call)) return undefined;
  if (waitsForPi(o) && !isStopping(o)) return wait("left to Pi");
  return atLimit(o, o.attempts.sinceReply.retrying ? "overflow" : "limit");
};

/** Below the hard limit, a compaction begins when it is due and likely to help. */
const whenDue = (o: Observation): Decision => {
  if (o.pressure === "low" || o.config.compactAt === false || o.instructed) return wait("not due");
  const futile = futility(o);
  if (futile) return futile;
  if (o.mode === "model-led") return wait("left to the model");
  if (heldBy(o)) return wait("backing off");
  if (o.mode === "background") return compact(o, "threshold", "nothing");
  if (o.config.summarizer === "pi") {
    if (o.piAsks === "never") return holdBack(o, "skipped", "Pi would find nothing to summarize");
    if (o.next === "input") return wait("input pending");
  }
  return waitsForPi(o) ? wait("left to Pi") : compact(o, "threshold", "final");
};

/** At most one compaction is tried between two replies. */
const compaction = (o: Observation): Decision => {
  if (!o.canCommit && o.config.summarizer !== "pi") return wait("left to Pi");
  if (o.attempted || o.attempts.sinceReply.compacted) return wait("not due");
  return whenAsked(o) ?? whileWorking(o) ?? whenEnding(o) ?? whenFull(o) ?? whenDue(o);
};

/** The model's `compact` call is answered once it has an outcome. */
const answerModel: Rule = ({ attempts: { call, sinceReply } }) =>
  call?.outcome && !sinceReply.retrying ? { _tag: "Continue", cause: "tool call" } : undefined;

/** A trim would change the history under a summary that is being written. */
const trim: Rule = (o) => (o.mustTrim && o.job === "none" ? { _tag: "Trim" } : undefined);

const afterTurn = (o: Observation): Decision => {
  const urgent = recoverAfterTurn(o) ?? (o.pressure === "limit" ? undefined : answerModel(o));
  if (urgent) return urgent;
  const decision = compaction(o);
  return decision._tag === "Wait" && !decision.tell ? (answerModel(o) ?? trim(o) ?? decision) : decision;
};

/** Pi has started a compaction and asks for a summary. Waiting with the reason `declined` lets Pi write its own. */
const whenPiAsks = (o: Observation): Decision => {
  if (o.moment === "threshold" && o.hasJustDropped && o.worst < o.budget.hardLimit) return wait("not needed");
  if (o.config.summarizer === "pi" || o.job === "delegated") return wait("declined");
  // This extension has tried and failed to compact for the refused request, so Pi recovers as it would alone.
  if (o.moment === "overflow" && isUnmended(o)) return wait("declined");
  if (o.moment === "manual") return o.plan || o.job !== "none" ? compact(o, "manual", "final") : wait("declined");
  const trigger = o.moment === "overflow" ? "overflow" : "limit";
  if (o.next === "exit" && (o.job === "none" || o.job === "drafting")) return wait("not needed");
  if (o.job !== "none") return compact(o, trigger, o.job === "awaited" ? "final" : "first");
  // Pi can report an overflow where there is none: for a reply that stops short or reports too many tokens, or from an
  // error's wording alone.
  const isFalseAlarm = o.outcome !== "working" && o.worst < o.budget.hardLimit;
  return o.moment === "overflow" && isFalseAlarm ? wait("not needed") : atLimit(o, trigger);
};

/** Why the agent should be told to go on after it has stopped, if it should. */
export const causeToResume = (
  { resume }: Config,
  stop: "capped" | "cut short" | "finished",
  wasCompactedAutomatically: boolean,
): ResumeCause | undefined => {
  if (resume === "never") return undefined;
  if (stop === "capped") return "output cap";
  return stop === "cut short" || (resume === "always" && wasCompactedAutomatically) ? "compaction" : undefined;
};

/** The agent is told to go on at most once for each reply, and never ahead of queued input. */
const resume = (o: Observation): Decision => {
  const { call, sinceReply, continuations } = o.attempts;
  if (sinceReply.continued) return wait("not needed");
  if (call?.outcome) return { _tag: "Continue", cause: "tool call" };
  if (o.next === "input") return wait("input pending");
  const cause =
    (o.outcome === "capped" || o.outcome === "finished") &&
    causeToResume(o.config, o.outcome, sinceReply.compacted === "automatically");
  if (!cause) return wait("not needed");
  const times = Format.counted(continuations, "time");
  return continuations < o.config.maxConsecutive
    ? { _tag: "Continue", cause }
    : tell("stuck", `the agent was told to continue ${times} in a row. Write to it to go on`);
};

export const decide = (o: Observation): Decision => {
  if (!o.config.enabled) return wait("disabled");
  switch (o.moment) {
    case "request":
      return beforeRequest(o);
    case "turn":
      return o.job === "delegated" ? wait("left to Pi") : afterTurn(o);
    case "settle":
      return o.job === "delegated" ? wait("left to Pi") : (recoverBeforeSettling(o) ?? resume(o));
    default:
      return whenPiAsks(o);
  }
};
