/** Once a compaction is wanted: who writes it, whether Pi's question is awaited, and what a failure may fall back on. */
import { restsOnGuess } from "../context/Budget.ts";
import type { Trigger } from "../session/Stored.ts";
import * as Backoff from "./Backoff.ts";
import { type Decision, type DecisionOf, wait } from "./Decision.ts";
import type { Urgency } from "./Fallback.ts";
import { hasRoom, type Observation } from "./Observation.ts";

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
