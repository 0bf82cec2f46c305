/** How a job ends without a compaction, how its cost is recorded, and how a finished summary outlives the process. */
import * as Effect from "effect/Effect";
import * as Format from "../../domain/Format.ts";
import { EntryType } from "../../domain/Names.ts";
import { relaxed } from "../../domain/policy/Fallback.ts";
import { foreignEdits } from "../../domain/session/Edits.ts";
import { keyOf } from "../../domain/session/Models.ts";
import {
  compactionId,
  type FailedAttempt,
  failedAttemptIn,
  readyIn,
  type ReadySummary,
  VERSION,
} from "../../domain/session/Stored.ts";
import {
  activeJob,
  CompactionJob,
  IDLE,
  isForCommand,
  type Job,
  jobIn,
  type JobState,
  type Spent,
  totalOf,
} from "../../services/CompactionJob.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { measureContext, type Situation } from "../decide/measureContext.ts";
import { recordFailedAttempt } from "../report.ts";

/** A fingerprint that changes with a compaction, or with an edit before `cut`. Undefined once `cut` has left the context. */
export const basisOf = ({ snapshot, size }: Situation, cut: string): string | undefined => {
  const entries = snapshot.context.map(({ sourceEntry }) => sourceEntry);
  const at = entries.findIndex(({ id }) => id === cut);
  const span = new Set(entries.slice(0, at).map(({ id }) => id));
  const edits = foreignEdits(entries).filter(({ targetId }) => span.has(targetId));
  return at < 0 ? undefined : `${compactionId(size.previous) ?? "none"} ${edits.length}`;
};

/** Adds the cost of a summary that no entry holds to Pi's totals, under each model that worked on it. */
export const bookUsage = Effect.fnUntraced(function* (spent: ReadonlyArray<Spent>, note: string) {
  const session = yield* PiSession;
  for (const requests of Map.groupBy(spent, ({ model }) => model && keyOf(model)).values()) {
    const usage = totalOf(requests);
    if (usage.totalTokens > 0) yield* session.recordUsage(usage, note, requests[0]?.model);
  }
});

/** Records a job whose summary will never be used. A full disk cannot take the record, but must not keep the job alive. */
export const recordAbandonedJob = Effect.fnUntraced(function* (job: Job, kind: FailedAttempt["kind"], reason: string) {
  const reporter = yield* Reporter;
  yield* reporter.status(undefined);
  yield* Effect.ignoreCause(bookUsage(job.spent, `Summary not used: ${Format.brief(reason, 120)}`));
  if (isForCommand(job)) return;
  const tokens = yield* measureContext().pipe(Effect.match({ onSuccess: ({ used }) => used, onFailure: () => 0 }));
  const attempt = { kind, reason, cut: job.cut, tokens, cost: totalOf(job.spent).cost.total };
  yield* Effect.ignoreCause(recordFailedAttempt(attempt, job.trigger === "manual"));
  yield* reporter.publish({ type: "failure", reason, cancelled: kind === "dropped" || kind === "cancelled" });
});

/** Stops the job, if there is one, and records what it cost. */
export const dropJob = Effect.fnUntraced(function* (reason: string) {
  const jobs = yield* CompactionJob;
  yield* jobs.interrupt;
  yield* jobs.move((state) => {
    const job = jobIn(state);
    return job && Effect.as(recordAbandonedJob(job, "dropped", reason), IDLE);
  });
}, Effect.uninterruptible);

/** Escape gives up a job that is still making requests. A finished summary is paid for, and still true. */
export const stopWork = Effect.gen(function* () {
  const jobs = yield* CompactionJob;
  const { _tag } = yield* jobs.state;
  if (_tag === "Running") yield* dropJob("the run was aborted");
});

/** Why the job for a new compaction should be dropped, if there is one and it should. */
export const staleness = (state: JobState, situation: Situation): string | undefined => {
  const job = activeJob(state);
  if (!job) return undefined;
  const { config, budget, snapshot, mayBeEarly } = situation;
  if (!config.enabled) return "compaction was switched off";
  if (job.waiter === "nobody" && job.trigger === "threshold" && (job.isEarly ? !mayBeEarly : budget.start === Infinity))
    return "the settings no longer ask for it";
  // A finished summary is as good for one model as for another.
  if (state._tag === "Running" && job.model !== keyOf(snapshot.model)) return "the model was changed";
  return basisOf(situation, job.cut) === job.basis ? undefined : "the history that it covered has changed";
};

/** The summary that waits on the branch. One that was dropped is followed by a failed attempt. */
const storedSummary = (situation: Situation): ReadySummary | undefined => {
  const { sourceEntry } =
    situation.snapshot.context.findLast((each) => readyIn(each.sourceEntry) ?? failedAttemptIn(each.sourceEntry)) ?? {};
  const stored = sourceEntry && readyIn(sourceEntry);
  return stored && stored.basis === basisOf(situation, stored.cut) ? stored : undefined;
};

/** Puts a summary that is ready on the branch, where it waits for the next run, in this process or a later one. */
export const storeSummary = Effect.gen(function* () {
  const jobs = yield* CompactionJob;
  const session = yield* PiSession;
  const state = yield* jobs.state;
  if (state._tag !== "Ready" || state.job.waiter !== "nobody" || storedSummary(yield* measureContext())) return;
  const { job, summary, report } = state;
  yield* session.append(EntryType.ready, {
    version: VERSION,
    cut: job.cut,
    basis: job.basis,
    trigger: job.trigger,
    why: job.why,
    early: job.isEarly,
    rung: summary.rung,
    narrative: summary.narrative.text,
    ...(summary.asOf && { asOf: summary.asOf }),
    usages: job.spent.map(({ usage }) => usage),
    retries: job.retries,
    warnings: job.warnings,
    ...report,
  } satisfies ReadySummary);
});

const readyState = (stored: ReadySummary): JobState => {
  const { cut, basis, trigger, why, early, rung, narrative, asOf, usages, retries, warnings } = stored;
  const { elapsedMs, corrections } = stored;
  return {
    _tag: "Ready",
    job: {
      id: Symbol("job"),
      cut,
      basis,
      model: "",
      trigger,
      why,
      isEarly: early,
      waiter: "nobody",
      startedAt: 0,
      urgency: relaxed,
      stage: "ready",
      spent: usages.map((usage) => ({ usage, model: undefined })),
      retries,
      warnings,
    },
    summary: { rung, narrative: { text: narrative }, asOf },
    report: { elapsedMs, ...(corrections && { corrections }) },
  };
};

/** Takes up a summary that waits on the branch, and drops a job that is out of date. Says whether the state changed. */
export const syncJob = Effect.fnUntraced(function* (situation: Situation) {
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  const stored = situation.job === "none" ? storedSummary(situation) : undefined;
  const isTakenUp = stored && (yield* jobs.move(({ _tag }) => (_tag === "Idle" ? readyState(stored) : undefined)));
  if (isTakenUp) yield* reporter.publish({ type: "start", trigger: stored.trigger, tokens: situation.used });
  const reason = staleness(yield* jobs.state, situation);
  if (reason) yield* dropJob(reason);
  return Boolean(isTakenUp ?? reason);
});
