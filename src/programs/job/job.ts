/** Runs the fallback chain on a fiber of its own, so that the agent can work meanwhile. */
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Amendment from "../../domain/checkpoint/Amendment.ts";
import * as Format from "../../domain/Format.ts";
import type { ChainResult } from "../../domain/policy/Fallback.ts";
import type * as Summary from "../../domain/prompts/Summary.ts";
import { keyOf } from "../../domain/session/Models.ts";
import * as Usage from "../../domain/session/Usage.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { CompactionJob, isForCommand, type Job, jobIn, type JobState } from "../../services/CompactionJob.ts";
import { ModelLimits } from "../../services/ModelLimits.ts";
import { type Listener, Progress } from "../../services/Progress.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import type { Situation } from "../decide/measureContext.ts";
import { internalError } from "../summary/ask.ts";
import { fallbackChain } from "../summary/fallbackChain.ts";
import { learnFrom } from "../summary/prepare.ts";
import { basisOf, recordAbandonedJob, storeSummary } from "./abandon.ts";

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
    summary.rung === "verified" && job.draft && Amendment.changes(job.draft.narrative.text, summary.narrative.text);
  if (job.waiter === "nobody") yield* reporter.status("compaction: summary ready");
  return { _tag: "Ready", job, summary, report: { elapsedMs, ...(corrections && { corrections }) } } satisfies JobState;
});

/** What is settled about a job before it starts. */
export type Order = Pick<Job, "cut" | "trigger" | "why" | "isEarly" | "waiter" | "urgency">;

/** Starts the fallback chain on the task that `prepare` gives. There is no job if another, or a commit, is under way. */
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

  const left = yield* jobs.move(({ _tag }) =>
    _tag === "Idle" || _tag === "Requested" ? { _tag: "Running", job } : undefined,
  );
  if (!left) return undefined;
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
