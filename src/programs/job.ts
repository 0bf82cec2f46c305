/**
 * The job: one run of the fallback chain, on a fiber of its own so that the agent can work meanwhile.
 *
 * `startJob` begins it and `awaitJob` waits for it. `dropJob` gives it up and records what it cost, and `syncJob` does
 * that once the session has changed under it. A summary that is finished while Pi is idle is stored on the branch, so
 * that it outlives the process. `summarizeFor` runs the same job for a command.
 */
import * as Clock from "effect/Clock";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Narrative from "../domain/checkpoint/Narrative.ts";
import * as Format from "../domain/Format.ts";
import { EntryType } from "../domain/Names.ts";
import { type ChainResult, relaxed, type Urgency } from "../domain/policy/Decision.ts";
import type * as Summary from "../domain/prompts/Summary.ts";
import { foreignEdits } from "../domain/session/Edits.ts";
import { keyOf } from "../domain/session/Models.ts";
import {
  compactionId,
  type FailedAttempt,
  failedAttemptIn,
  readyIn,
  type ReadySummary,
  VERSION,
} from "../domain/session/Stored.ts";
import * as Usage from "../domain/session/Usage.ts";
import type { AllServices } from "../services/AllServices.ts";
import {
  activeJob,
  CompactionJob,
  IDLE,
  isForCommand,
  type Job,
  jobIn,
  type JobState,
  type Spent,
  type SummaryCommand,
  totalOf,
} from "../services/CompactionJob.ts";
import { ModelLimits } from "../services/ModelClient.ts";
import { PiSession } from "../services/PiSession.ts";
import { type Listener, Progress } from "../services/Progress.ts";
import { Reporter } from "../services/Reporter.ts";
import { RunState } from "../services/RunState.ts";
import { recordFailedAttempt } from "./notices.ts";
import { measureContext, type Situation } from "./situation.ts";
import { internalError } from "./summary/ask.ts";
import { fallbackChain } from "./summary/fallbackChain.ts";
import { learnFrom } from "./summary/prepare.ts";

/** A background job lets the agent's next request leave first, since both are prepared on Pi's one thread. */
const HEAD_START_MS = 25;

/** Changes the job `id`, unless it has ended. */
export const updateJob = Effect.fnUntraced(function* (id: symbol, change: (job: Job) => Partial<Job>) {
  const jobs = yield* CompactionJob;
  yield* jobs.move((state) => {
    const job = jobIn(state);
    return job?.id === id ? { ...state, job: { ...job, ...change(job) } } : undefined;
  });
});

const showStatus = Effect.gen(function* () {
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  const state = yield* jobs.state;
  if (state._tag !== "Running") return;
  const { stage, retries, retrying, startedAt } = state.job;
  const seconds = Math.floor(((yield* Clock.currentTimeMillis) - startedAt) / 1000);
  const retry = retrying ? ` · retry ${retries.length}: ${Format.brief(retrying, 40)}` : "";
  yield* reporter.status(`compaction: ${stage} ${seconds}s${retry}`);
});

/** Records the chain's progress on the job as it happens, so that an interruption loses none of it. */
const listenerFor = Effect.fnUntraced(function* (id: symbol) {
  const limits = yield* ModelLimits;
  const services = yield* Effect.context<CompactionJob | Reporter>();
  const update = (change: (job: Job) => Partial<Job>): Effect.Effect<void> =>
    updateJob(id, change).pipe(Effect.andThen(showStatus), Effect.provideContext(services));
  const listener: Listener = {
    stage: (stage) => update(() => ({ stage })),
    spent: (usage = Usage.none, model = undefined) =>
      update(({ spent }) => ({ spent: [...spent, { usage, model }], retrying: undefined })),
    retrying: (reason) => update(({ retries }) => ({ retries: [...retries, reason], retrying: reason })),
    warn: (warning) => update(({ warnings }) => ({ warnings: [...warnings, warning] })),
    drafted: (draft) => update(() => ({ draft })),
    learnt: (writer) => learnFrom(limits, writer),
  };
  return listener;
});

/** The state that follows the chain's `result`: Ready, or Idle with the job's cost on record. */
const stateAfter = Effect.fnUntraced(function* (job: Job, result: ChainResult) {
  if (result._tag !== "Commit") {
    yield* recordAbandonedJob(job, result.failure.kind, result.failure.message);
    return { _tag: "Idle", failed: { id: job.id, result } } satisfies JobState;
  }
  const reporter = yield* Reporter;
  const { summary } = result;
  const elapsedMs = (yield* Clock.currentTimeMillis) - job.startedAt;
  const corrections =
    summary.rung === "verified" && job.draft && Narrative.changes(job.draft.narrative.text, summary.narrative.text);
  if (job.waiter === "nobody") yield* reporter.status("compaction: summary ready");
  return { _tag: "Ready", job, summary, report: { elapsedMs, ...(corrections && { corrections }) } } satisfies JobState;
});

/** What is settled about a job before it starts. */
export type Order = Pick<Job, "cut" | "trigger" | "why" | "isEarly" | "waiter" | "urgency">;

/**
 * Starts the fallback chain on the task that `prepare` gives, and returns the job. It returns undefined if another job
 * or a commit is under way.
 */
export const startJob = Effect.fn("startJob")(function* (
  situation: Situation,
  order: Order,
  prepare: Effect.Effect<Summary.Task, never, AllServices>,
) {
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  const run = yield* RunState;
  const job: Job = {
    ...order,
    id: Symbol("job"),
    basis: basisOf(situation, order.cut) ?? "",
    model: keyOf(situation.snapshot.model),
    startedAt: yield* Clock.currentTimeMillis,
    stage: "summarizing",
    spent: [],
    retries: [],
    warnings: [],
  };
  const urgencyNow = Effect.map(jobs.state, (state) => (jobIn(state) ?? job).urgency);
  const chain = prepare.pipe(
    Effect.flatMap((task) => fallbackChain(task, urgencyNow)),
    Effect.catchDefect((defect) =>
      Effect.succeed<ChainResult>({ _tag: "LeaveToPi", failure: { kind: "refused", message: internalError(defect) } }),
    ),
    Effect.raceFirst(Effect.andThen(Effect.repeat(showStatus, Schedule.spaced("1 second")), Effect.never)),
    Effect.provideService(Progress, yield* listenerFor(job.id)),
  );
  const work = Effect.gen(function* () {
    if (job.waiter === "nobody") yield* Effect.sleep(HEAD_START_MS);
    const result = yield* chain;
    yield* jobs.move((state) =>
      state._tag === "Running" && state.job.id === job.id ? stateAfter(state.job, result) : undefined,
    );
    const { isRunning } = yield* run.current;
    if (!isRunning) yield* Effect.ignoreCause(storeSummary);
  });

  if (!(yield* jobs.begin({ _tag: "Running", job }))) return undefined;
  if (!isForCommand(job)) yield* reporter.publish({ type: "start", trigger: job.trigger, tokens: situation.used });
  yield* jobs.run(work);
  return job;
});

/** Waits until the job `id` has ended or is ready. With `"first"`, a draft that is still being verified is enough. */
export const awaitJob = Effect.fnUntraced(function* (id: symbol, result: "first" | "final") {
  const jobs = yield* CompactionJob;
  const state = yield* jobs.until(
    (now) => now._tag !== "Running" || now.job.id !== id || (result === "first" && now.job.draft !== undefined),
  );
  if (jobIn(state)?.id === id) return { _tag: "Summarized" } as const;
  return state._tag === "Idle" && state.failed?.id === id ? state.failed.result : ({ _tag: "Dropped" } as const);
});

// Summaries for a command: a redo, a handoff, an export or `/tree`.

export class NoSummary extends Data.TaggedError("NoSummary")<{ readonly message: string }> {}

/**
 * Runs the job in place of any other, and waits for it. Whatever drops a job stops this one too, such as Escape or a
 * forget. The caller must record the cost of the job that is returned.
 */
export const summarizeFor = Effect.fn("summarizeFor")(function* (
  command: SummaryCommand,
  situation: Situation,
  urgency: Urgency,
  prepare: Effect.Effect<Summary.Task, never, AllServices>,
) {
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  yield* dropJob(`${command} took its place`);
  const order = { waiter: command, urgency, cut: "", trigger: "manual", why: "", isEarly: false } as const;
  const job = yield* startJob(situation, order, prepare);
  if (!job) return yield* new NoSummary({ message: "a compaction is under way" });

  const result = yield* Effect.onInterrupt(awaitJob(job.id, "final"), () => dropJob("it was stopped"));
  if ("failure" in result) return yield* new NoSummary({ message: result.failure.message });
  const taken = yield* jobs.move((state) => (jobIn(state)?.id === job.id ? IDLE : undefined));
  if (taken?._tag !== "Ready") return yield* new NoSummary({ message: "it was stopped" });
  yield* reporter.status(undefined);
  return { summary: taken.summary, job: taken.job };
});

// Dropping a job and recording its cost, and storing a finished summary so that it outlives the process.

/**
 * A fingerprint that changes with a compaction, or with an edit before `cut`. Undefined once `cut` has left the
 * context.
 */
export const basisOf = ({ snapshot, size }: Situation, cut: string): string | undefined => {
  const entries = snapshot.context.map(({ sourceEntry }) => sourceEntry);
  const at = entries.findIndex(({ id }) => id === cut);
  const span = new Set(entries.slice(0, at).map(({ id }) => id));
  const edits = foreignEdits(entries).filter(({ targetId }) => span.has(targetId));
  return at < 0 ? undefined : `${compactionId(size.previous) ?? "none"} ${edits.length}`;
};

/**
 * Adds a summary's cost to Pi's totals, under each model that worked on it. This is for a summary whose cost no
 * compaction entry records.
 */
export const bookUsage = Effect.fnUntraced(function* (spent: ReadonlyArray<Spent>, note: string) {
  const session = yield* PiSession;
  for (const requests of Map.groupBy(spent, ({ model }) => model && keyOf(model)).values()) {
    const usage = totalOf(requests);
    if (usage.totalTokens > 0) yield* session.recordUsage(usage, note, requests[0]?.model);
  }
});

/**
 * Records a job whose summary will never be used. A failed write, as on a full disk, is ignored, so that the job still
 * ends.
 */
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

/**
 * What Escape does: it drops a job that is still making requests. A finished summary is kept, since it is paid for and
 * still true.
 */
export const stopWork = Effect.gen(function* () {
  const jobs = yield* CompactionJob;
  const { _tag } = yield* jobs.state;
  if (_tag === "Running") yield* dropJob("the run was aborted");
});

/** The reason to drop the job for a new compaction, or undefined if there is no such job or it is still valid. */
export const staleness = (state: JobState, situation: Situation): string | undefined => {
  const job = activeJob(state);
  if (!job) return undefined;
  const { config, budget, snapshot, mayBeEarly } = situation;
  if (!config.enabled) return "compaction was switched off";
  if (
    job.waiter === "nobody" &&
    job.trigger === "threshold" &&
    (job.isEarly ? !mayBeEarly : budget.startAt === Infinity)
  )
    return "the settings no longer ask for it";
  // A finished summary is as good for one model as for another.
  if (state._tag === "Running" && job.model !== keyOf(snapshot.model)) return "the model was changed";
  return basisOf(situation, job.cut) === job.basis ? undefined : "the history that it covered has changed";
};

/**
 * The summary that is stored on the branch, if it is still valid. A failed attempt after it means that it was dropped.
 */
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

/**
 * Makes a summary that is stored on the branch the ready job, and drops a job that is out of date. Returns whether the
 * state changed.
 */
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
