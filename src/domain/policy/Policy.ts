/**
 * The one decision of when to act. Hooks observe, ask here and carry out the answer, so no cause can fire twice.
 * Each moment has its rules in one order, and the first rule that gives an answer decides.
 */
import * as Format from "../Format.ts";
import type { ResumeCause } from "../prompts/AgentNotes.ts";
import type { Trigger } from "../session/Stored.ts";
import type { Config } from "../settings/Config.ts";
import { futility, heldBy, holdBack, tooLittle } from "./Backoff.ts";
import { atLimit, compact, waitsForPi } from "./Compacting.ts";
import { type Decision, tell, wait } from "./Decision.ts";
import { isStopping, type Measurement, type Observation } from "./Observation.ts";
import * as Recovery from "./Recovery.ts";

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
  const urgent = Recovery.afterTurn(o) ?? (o.pressure === "limit" ? undefined : answerModel(o));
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
      return o.job === "delegated" ? wait("left to Pi") : (Recovery.beforeSettling(o) ?? resume(o));
    default:
      return whenPiAsks(o);
  }
};
