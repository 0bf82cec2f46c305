/**
 * From a decision to a compaction. Every hook and command that compacts comes through here: `decideNow` asks the
 * policy, and `compact` carries out its answer with the job and the commit.
 */
import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { DecisionOf } from "../domain/policy/Decision.ts";
import * as Policy from "../domain/policy/Policy.ts";
import { offlineInPisPlace } from "../domain/policy/Policy.ts";
import * as Reasons from "../domain/views/Reasons.ts";
import { activeJob, CompactionJob, isForCommand, jobIn } from "../services/CompactionJob.ts";
import { RunState } from "../services/RunState.ts";
import { commit, draftCompaction } from "./commit.ts";
import { awaitJob, dropJob, type Order, startJob, syncJob, updateJob } from "./job.ts";
import { recordFailedAttempt } from "./notices.ts";
import { learnMasks, sync } from "./refresh.ts";
import { measureContext, observe, type Observed, type Occasion, type Situation } from "./situation.ts";
import { taskFor } from "./summary/prepare.ts";

/**
 * Brings the job up to date, and then asks the policy what to do. `drafts` are entries that are about to join the
 * branch.
 */
export const decideNow = Effect.fnUntraced(function* (drafts: ReadonlyArray<SessionBoundaryDraft>, occasion: Occasion) {
  const situation = yield* measureContext(drafts);
  const hasChanged = yield* syncJob(situation);
  const observed = yield* observe(hasChanged ? yield* measureContext(drafts) : situation, occasion);
  return [observed, Policy.decide(observed)] as const;
});

/** Tells the user why the policy waits, if they should hear of it. */
export const explainWait = Effect.fnUntraced(function* (
  { plan, used, requested, moment }: Observed,
  decision: DecisionOf<"Wait">,
) {
  if (!decision.tell) return;
  const { kind, text } = decision.tell;
  const jobs = yield* CompactionJob;
  yield* jobs.leave("Requested");
  yield* recordFailedAttempt(
    { kind, reason: text, cut: plan?.cut ?? "", tokens: used },
    requested || moment === "manual",
  );
});

const orderFor = (observed: Observed, { trigger, urgency, waitFor }: DecisionOf<"Compact">): Order => ({
  cut: observed.plan?.cut ?? "",
  trigger,
  why: Reasons.now(observed, trigger),
  isEarly: trigger === "threshold" && observed.pressure === "early",
  waiter: waitFor === "nothing" ? "nobody" : "agent",
  urgency,
});

const RUNNING = { _tag: "Running" } as const;
const DROPPED = { _tag: "Dropped" } as const;

/**
 * Starts the job or joins the one that is running, and waits as long as the decision says. If there is a summary by
 * then, it drafts the compaction, which the caller must hand to Pi or to `commit`. `drafts` are entries that are about
 * to join the branch.
 */
export const compact = Effect.fn("compact")(function* (
  observed: Observed,
  decision: DecisionOf<"Compact">,
  drafts: ReadonlyArray<SessionBoundaryDraft>,
  instructions: string | undefined = observed.attempts.call?.instructions,
) {
  const jobs = yield* CompactionJob;
  const run = yield* RunState;
  const waitingSince = yield* Clock.currentTimeMillis;
  // A command such as redo or export may be using the job. Background work can wait until that has ended, but a
  // compaction that the agent waits for takes its place.
  const other = jobIn(yield* jobs.state);
  if (other && isForCommand(other)) {
    if (decision.waitFor === "nothing") return RUNNING;
    yield* dropJob("a compaction was due");
  }

  const order = orderFor(observed, decision);
  const { lastRequest } = yield* run.current;
  const task = taskFor(observed, lastRequest, order.cut, instructions);
  const job = activeJob(yield* jobs.state) ?? (yield* startJob(observed, order, task));
  if (!job) return DROPPED;
  yield* updateJob(job.id, () => ({ urgency: order.urgency, waiter: order.waiter }));
  if (decision.waitFor === "nothing") return RUNNING;

  return yield* awaitJob(job.id, decision.waitFor).pipe(
    Effect.flatMap(
      Effect.fnUntraced(function* (result) {
        if (result._tag !== "Summarized") return result;
        const compaction = yield* draftCompaction(observed, drafts, waitingSince);
        return compaction ? ({ _tag: "Drafted", compaction } as const) : DROPPED;
      }),
    ),
    // A job can outlive the wait for it, as when `/compact` aborts the run and then asks for the same summary.
    Effect.ensuring(updateJob(job.id, () => ({ waiter: "nobody" }))),
  );
});

/** Compacts for the user while Pi is idle. Pi is not asked to, because it would refuse prompts meanwhile. */
export const compactWhileIdle = Effect.fn("compactWhileIdle")(function* () {
  yield* learnMasks;
  const [observed, decision] = yield* decideNow([], { moment: "manual" });
  if (!observed.plan && observed.job === "none") return;
  const result = yield* compact(
    observed,
    decision._tag === "Compact"
      ? { ...decision, urgency: { ...decision.urgency, canLeaveToPi: false } }
      : offlineInPisPlace("manual"),
    [],
  );
  if (result._tag === "Drafted") yield* commit(result.compaction, observed);
  yield* sync();
});

/**
 * Starts a background summary if one is due while the agent is working. Starting changes no entry, so it need not wait
 * for a boundary.
 */
export const beginWork = Effect.fnUntraced(function* (situation: Situation) {
  if (situation.job !== "none" || situation.outcome !== "working" || situation.pressure === "low") return;
  const observed = yield* observe(situation, { moment: "turn" });
  const decision = Policy.decide(observed);
  if (decision._tag === "Compact" && decision.waitFor === "nothing") yield* compact(observed, decision, []);
});
