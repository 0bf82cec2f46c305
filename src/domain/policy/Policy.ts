/** The one decision. Hooks observe, ask here and carry out the answer, so no cause can fire twice. */
import type { Config } from "../settings/Config.ts";
import { isFailure } from "./Attempts.ts";
import * as Format from "../views/Format.ts";
import type { Measurement, Observation } from "./Observation.ts";
import type { Setback, Trigger } from "../session/Stored.ts";

export type Reason =
  | "disabled"
  | "not due"
  | "working"
  | "backing off"
  | "not needed"
  | "input pending"
  | "left to Pi"
  | "left to the model"
  | Setback["kind"];

export type Decision =
  /** `tell` is set the first time that the user should hear of it. */
  | {
      readonly _tag: "Wait";
      readonly reason: Reason;
      readonly tell?: { readonly kind: Setback["kind"]; readonly text: string };
    }
  | {
      readonly _tag: "Start";
      readonly trigger: Trigger;
      readonly summarizer: Config["summarizer"];
      readonly awaited: boolean;
    }
  /** `best` takes the best rung that is ready, and waits only if none is. */
  | { readonly _tag: "Commit"; readonly rung: "final" | "best" }
  | { readonly _tag: "AskModel" }
  | { readonly _tag: "Rescue"; readonly retry: boolean }
  | { readonly _tag: "Continue"; readonly cause: "retry" | "output cap" | "compaction" | "handoff" };

/** Of the context: a compaction that frees less is not worth its cost, or at the hard limit its wait. */
const MIN_SAVING = 0.1;
const MIN_SAVING_AT_LIMIT = 0.03;
/** Of the window. The cut moves with nearly every turn, so a failure is also not repeated until this much is new. */
const BACKOFF = 0.1;
const BACKOFF_AT_LIMIT = 0.02;

/** One may have gone on the overflow whose compaction put two user messages together. */
const MAX_RETRIES_FOR_ROLES = 2;

const wait = (reason: Reason): Decision => ({ _tag: "Wait", reason });
const tell = (kind: Setback["kind"], text: string): Decision => ({ _tag: "Wait", reason: kind, tell: { kind, text } });
const start = (
  o: Observation,
  trigger: Trigger,
  awaited: boolean,
  summarizer: Config["summarizer"] = o.config.summarizer,
): Decision => ({
  _tag: "Start",
  trigger,
  summarizer,
  awaited,
});

const isRefusedForSize = ({ outcome }: Measurement): boolean => outcome === "overflow" || outcome === "oversize";
const isAtLimit = (o: Measurement): boolean => o.worst >= o.budget.force;
const frees = (o: Observation, share: number): boolean => o.plan !== undefined && o.plan.saving >= o.used * share;

/** True only if `decide` would wait after this turn. Pi's boundary hooks cost time, so a quiet turn goes without. */
export const isQuiet = (o: Measurement): boolean =>
  o.job === "none" &&
  (!o.config.enabled ||
    (["working", "finished", "failed"].includes(o.outcome) &&
      !o.requested &&
      !o.mustShorten &&
      !o.instructed &&
      o.used < o.budget.start &&
      !isAtLimit(o)));

const lastOf = ({ attempts }: Observation, kind: Setback["kind"]): Setback | undefined =>
  attempts.setbacks.findLast((setback) => setback.kind === kind);

const isRecent = (o: Observation, setback: Setback | undefined, share: number): boolean =>
  setback !== undefined &&
  (setback.cut === (o.plan?.cut ?? "") || Math.abs(o.used - setback.tokens) < o.budget.window * share);

const holdBack = (o: Observation, kind: "skipped" | "paused", text: string): Decision =>
  isRecent(o, lastOf(o, kind), kind === "paused" ? Infinity : BACKOFF) ? wait(kind) : tell(kind, text);

const tooLittle = ({ plan, used }: Observation): string =>
  plan
    ? `it would free only ${Format.tokens(Math.max(0, plan.saving))} of ${Format.tokens(used)} tokens`
    : "everything in context belongs to the newest exchange";

/** The context must shrink now: by a summary if one can be had, by Pi's if ours was refused, else offline. */
const atLimit = (o: Observation, trigger: Trigger): Decision => {
  if (!frees(o, MIN_SAVING_AT_LIMIT)) return holdBack(o, "skipped", tooLittle(o));
  const failure = o.attempts.setbacks.findLast(isFailure);
  const hasRoom = o.worst < o.budget.ceiling;
  if (o.config.summarizer === "pi") {
    if (o.piCanCut && !o.pendingInput && !isRecent(o, failure, BACKOFF_AT_LIMIT)) return start(o, trigger, true);
    return hasRoom ? wait("left to Pi") : start(o, trigger, true, "offline");
  }
  // Had Pi's own compaction worked, the cycle would be a new one.
  if (isRecent(o, lastOf(o, "declined"), BACKOFF)) return start(o, trigger, true, "offline");
  if (!isRecent(o, failure, BACKOFF_AT_LIMIT)) return start(o, trigger, o.moment !== "turn" || o.mode !== "background");
  if (failure?.kind === "refused" && hasRoom) {
    if (o.moment !== "turn") return tell("declined", failure.reason);
    if (o.piAsks !== "too late") return wait("left to Pi");
  }
  return start(o, trigger, true, "offline");
};

/** Why a compaction below the hard limit would be futile, if it would. */
const futility = (o: Observation): Decision | undefined => {
  if (o.attempts.compactions >= o.config.maxConsecutive) {
    const row = Format.counted(o.attempts.compactions, "compaction");
    return holdBack(o, "paused", `${row} in a row freed too little. It resumes when usage drops or you write`);
  }
  if (!frees(o, MIN_SAVING)) return holdBack(o, "skipped", tooLittle(o));
  const threshold = Format.tokens(o.budget.threshold);
  return o.used - (o.plan?.saving ?? 0) >= o.budget.threshold
    ? holdBack(o, "skipped", `what must be kept is itself over the threshold of ${threshold} tokens`)
    : undefined;
};

/** Whether `isModelDue` is worth asking. */
export const mayBeModelDue = (o: Measurement): boolean =>
  o.config.enabled && o.mode === "model-led" && (o.instructed || o.used >= o.budget.start);

/** Whether the `compact` tool is offered. */
export const isModelDue = (o: Observation): boolean => mayBeModelDue(o) && (o.instructed || futility(o) === undefined);

const belowLimit = (o: Observation): Decision => {
  if (o.used < o.budget.start || o.instructed) return wait("not due");
  const futile = futility(o);
  if (futile) return futile;
  if (o.mode === "model-led") return wait("left to the model");
  if (isRecent(o, o.attempts.setbacks.findLast(isFailure), BACKOFF)) return wait("backing off");
  if (o.config.summarizer === "pi" && !o.piCanCut) return holdBack(o, "skipped", "Pi would find nothing to summarize");
  if (o.config.summarizer === "pi" && o.pendingInput) return wait("input pending");
  return start(o, "threshold", o.mode === "blocking");
};

const afterRefusal = (o: Observation): Decision => {
  const allowed = o.outcome === "oversize" ? 1 : Math.max(1, o.config.overflowRetry.maxRetries);
  if (o.attempts.retries >= allowed)
    return tell("stuck", "the provider still refuses the request after the context was reduced");
  if (o.budget.force === Infinity)
    return tell("stuck", "the context is full and automatic compaction is off. Run /compact");
  const canFit =
    o.mustShorten || (isAtLimit(o) && frees(o, MIN_SAVING_AT_LIMIT)) || (o.isNarrowed && o.worst <= o.budget.ceiling);
  return canFit ? { _tag: "Rescue", retry: true } : tell("stuck", "nothing is left to compact");
};

/** What the user or the model asked for: no threshold or backoff applies. */
const onRequest = (o: Observation, trigger: Trigger): Decision =>
  o.plan ? start(o, trigger, true) : tell("skipped", tooLittle(o));

const afterTurn = (o: Observation): Decision => {
  const { call, sinceReply } = o.attempts;
  if (o.outcome === "failed" || sinceReply.stuck) return wait("not needed");
  if (o.job === "delegated") return wait("left to Pi");
  if ((o.outcome === "stale thinking" || o.outcome === "roles") && !sinceReply.retrying) {
    const canMend = o.outcome === "roles" ? o.attempts.retries < MAX_RETRIES_FOR_ROLES : o.mustShorten;
    return canMend ? { _tag: "Rescue", retry: true } : wait("not needed");
  }
  if (isRefusedForSize(o) && !sinceReply.retrying) return afterRefusal(o);
  if (o.mustShorten && !o.stopping) return { _tag: "Rescue", retry: false };
  if (call?.outcome && !sinceReply.retrying && (sinceReply.compacted || !isAtLimit(o)))
    return { _tag: "Continue", cause: "handoff" };
  if (sinceReply.compacted) return wait("not due");

  const isCalled = call !== undefined && !call.outcome && o.stopping;
  if (o.job === "ready" || (o.job !== "none" && (o.awaited || o.requested || isCalled)))
    return { _tag: "Commit", rung: "final" };
  if (o.job !== "none") return isAtLimit(o) && !o.stopping ? { _tag: "Commit", rung: "best" } : wait("working");
  if (isCalled) return onRequest(o, "model");
  // Pi's compaction stops the run, which would hold back queued messages.
  if (o.requested)
    return o.config.summarizer === "pi" && o.pendingInput ? wait("input pending") : onRequest(o, "manual");

  // The run is ending: `pi -p` has no use for a summary, and if Pi is about to ask, its question starts the job.
  const mayResume = o.config.resume === "always";
  if (o.stopping && !call && ((o.headless && !mayResume) || o.piAsks === "now")) return wait("not needed");
  const decision =
    isAtLimit(o) && (!o.stopping || call) ? atLimit(o, sinceReply.retrying ? "overflow" : "limit") : belowLimit(o);
  return decision._tag === "Wait" && !decision.tell && call?.outcome && !sinceReply.retrying
    ? { _tag: "Continue", cause: "handoff" }
    : decision;
};

const whenAsked = (o: Observation): Decision => {
  if (o.config.summarizer === "pi") return wait("declined");
  const isManual = o.moment === "manual";
  const isUnneeded = !isManual && o.stopping && o.headless && o.config.resume !== "always";
  if (o.job === "ready" || (o.job !== "none" && (o.awaited || isManual))) return { _tag: "Commit", rung: "final" };
  if (o.job === "verifying" || (o.job === "drafting" && !isUnneeded)) return { _tag: "Commit", rung: "best" };
  if (isUnneeded) return wait("not needed");
  if (!isManual) {
    // Pi takes any reply that stops short of the declared output limit for an overflow.
    if (o.moment === "overflow" && o.outcome === "capped" && o.worst < o.budget.hard) return wait("not needed");
    return atLimit(o, o.moment === "overflow" ? "overflow" : "limit");
  }
  if (!o.plan) return wait("declined");
  const failure = o.attempted ? o.attempts.setbacks.findLast(isFailure) : undefined;
  if (!failure) return start(o, "manual", true);
  if (o.worst >= o.budget.ceiling) return start(o, "manual", true, "offline");
  if (failure.kind === "refused") return tell("declined", failure.reason);
  return o.worst >= o.budget.hard ? start(o, "manual", true, "offline") : wait("unusable");
};

const beforeSettling = (o: Observation): Decision => {
  const { call, sinceReply, continuations } = o.attempts;
  if (o.job === "delegated") return wait("left to Pi");
  if (sinceReply.stuck) return wait("stuck");
  if (sinceReply.retrying) return { _tag: "Continue", cause: "retry" };
  if (o.outcome === "failed" || sinceReply.continued) return wait("not needed");
  if (call?.outcome) return { _tag: "Continue", cause: "handoff" };
  if (o.pendingInput) return wait("input pending");
  const isResumed =
    o.outcome === "finished" && o.config.resume === "always" && sinceReply.compacted === "automatically";
  if (o.config.resume === "never" || !(o.outcome === "capped" || isResumed)) return wait("not needed");
  if (continuations >= o.config.maxConsecutive) {
    return tell(
      "stuck",
      `the agent was told to continue ${Format.counted(continuations, "time")} in a row. Write to it to go on`,
    );
  }
  return { _tag: "Continue", cause: isResumed ? "compaction" : "output cap" };
};

export const decide = (o: Observation): Decision => {
  if (!o.config.enabled) return wait("disabled");
  switch (o.moment) {
    case "request":
      if (o.mustShorten) return { _tag: "Rescue", retry: false };
      return isModelDue(o) && o.toolDeclared && !o.instructed ? { _tag: "AskModel" } : wait("not due");
    case "turn":
      return afterTurn(o);
    case "settle":
      return beforeSettling(o);
    default:
      return whenAsked(o);
  }
};
