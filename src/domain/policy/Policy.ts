/**
 * The one decision of when to act. Hooks observe, ask `decide` and carry out the answer, so no cause can fire twice.
 * Each moment has its rules in one order, and the first rule that gives an answer decides. The file reads from the
 * smallest rules to `decide` at the end.
 */
import { restsOnGuess } from "../context/Budget.ts";
import * as Format from "../Format.ts";
import type { ResumeCause } from "../prompts/AgentNotes.ts";
import type { Trigger } from "../session/Stored.ts";
import type { Config } from "../settings/Config.ts";
import * as Backoff from "./Backoff.ts";
import { futility, heldBy, holdBack, tooLittle } from "./Backoff.ts";
import { type Decision, type DecisionOf, tell, type Urgency, wait } from "./Decision.ts";
import { hasRoom, isStopping, type Measurement, type Observation } from "./Observation.ts";

// Once a compaction is wanted: who writes it, whether Pi's question is awaited, and what a failure may fall back on.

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

/** What the user or the model asked for is tried whatever has failed before. */
const urgencyOf = (o: Observation, trigger: Trigger): Urgency => {
  if (o.moment === "manual") return { mustShrink: o.worst >= o.budget.hard, canLeaveToPi: hasRoom(o) };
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

/** Pi's compaction stops the run, which would hold back queued messages. So with `summarizer: "pi"` it may have to wait. */
const delegateAtLimit = (o: Observation, trigger: Trigger): Decision => {
  if (o.piAsks !== "never" && o.next !== "input" && !Backoff.failureAtLimit(o) && !Backoff.cancellationAtLimit(o))
    return { _tag: "Delegate", trigger };
  return hasRoom(o) || !o.canCommit ? wait("left to Pi") : offlineInPisPlace(trigger);
};

/** The context must shrink now. */
export const atLimit = (o: Observation, trigger: Trigger): Decision => {
  if (!Backoff.helpsAtLimit(o)) return Backoff.holdBack(o, "skipped", Backoff.tooLittle(o));
  if (o.config.summarizer === "pi") return delegateAtLimit(o, trigger);
  // Whoever cancelled the last summary may cancel the next. Pi pays for its own only once everyone has agreed.
  if (Backoff.cancellationAtLimit(o)) return wait(o.moment === "turn" ? "backing off" : "declined");
  if (o.moment !== "turn") return compact(o, trigger, "final");
  // Running the chain again at each turn would change nothing before Pi's own question comes.
  const { recentFailure, canLeaveToPi } = urgencyOf(o, trigger);
  if (recentFailure && canLeaveToPi) return wait("left to Pi");
  return compact(o, trigger, o.mode === "background" ? "first" : "final");
};

// The rules for a request that failed or would not fit. Each gives undefined if the ordinary rules apply.

/** A failed request leaves the context alone, unless it is to be sent again and is over the hard limit. */
export const recoverAfterTurn = (o: Observation): Decision | undefined => {
  const { retrying, stuck } = o.attempts.sinceReply;
  if (stuck || (o.outcome === "failed" && !retrying)) return wait("not needed");
  if (o.mustShorten && !isStopping(o)) return { _tag: "Rescue" };
  return retrying && o.pressure !== "limit" ? wait("not needed") : undefined;
};

export const recoverBeforeSettling = (o: Observation): Decision | undefined => {
  const { retrying, stuck } = o.attempts.sinceReply;
  if (stuck) return wait("stuck");
  if (retrying) return { _tag: "Continue", cause: "retry" };
  return o.outcome === "failed" ? wait("not needed") : undefined;
};

// The one decision of when to act. Hooks observe, ask here and carry out the answer, so no cause can fire twice.
// Each moment has its rules in one order, and the first rule that gives an answer decides.

type Rule = (o: Observation) => Decision | undefined;

/** Whether `isModelDue` is worth asking. */
export const mayBeModelDue = (o: Measurement): boolean =>
  o.config.enabled && o.mode === "model-led" && (o.instructed || o.used >= o.budget.start);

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

/** `pi -p` has no use for a summary at its end, and if Pi is about to ask, its question starts the job. */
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

/** Pi is asking for a compaction. Waiting for the reason `declined` lets it write its own. */
const whenPiAsks = (o: Observation): Decision => {
  if (o.moment === "threshold" && o.hasJustDropped && o.worst < o.budget.hard) return wait("not needed");
  if (o.config.summarizer === "pi" || o.job === "delegated") return wait("declined");
  if (o.moment === "manual") return o.plan || o.job !== "none" ? compact(o, "manual", "final") : wait("declined");
  const trigger = o.moment === "overflow" ? "overflow" : "limit";
  if (o.next === "exit" && (o.job === "none" || o.job === "drafting")) return wait("not needed");
  if (o.job !== "none") return compact(o, trigger, o.job === "awaited" ? "final" : "first");
  // Pi sees an overflow in a reply that stops short or reports too many tokens, and in an error's wording alone.
  const isFalseAlarm = o.outcome !== "working" && o.worst < o.budget.hard;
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
