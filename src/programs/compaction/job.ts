/** The one background job: starting it, waiting for it, and giving it up. */
import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as FiberHandle from "effect/FiberHandle";
import * as Option from "effect/Option";
import * as Schedule from "effect/Schedule";
import * as Format from "../../domain/views/Format.ts";
import { foreignEdits } from "../../domain/session/Branch.ts";
import * as Limits from "../../domain/context/Limits.ts";
import { keyOf } from "../../domain/session/Models.ts";
import type { Decision } from "../../domain/policy/Policy.ts";
import type { Setback } from "../../domain/session/Stored.ts";
import * as Usage from "../../domain/session/Usage.ts";
import { type Job, Memory } from "../../services/Memory.ts";
import { PiSession } from "../../services/PiSession.ts";
import { type Listener, Progress } from "../../services/Progress.ts";
import { Reporter } from "../../services/Reporter.ts";
import type { Settings } from "../../services/Settings.ts";
import { measureContext, type Situation } from "./observe.ts";
import { taskFor } from "./prepare.ts";
import { recordSetback } from "./report.ts";
import { type ChainServices, summarize } from "../summary/summarize.ts";

export type Services = ChainServices | Settings | Memory | Reporter;

/** A background job lets the agent's next request leave first, since both are prepared on Pi's one thread. */
const HEAD_START_MS = 25;

/** Undefined once the cut has left the context. Otherwise it changes with the model, a compaction, or an edit before the cut. */
const basisOf = ({ snapshot, size }: Situation, cut: string): string | undefined => {
  const entries = snapshot.context.map(({ sourceEntry }) => sourceEntry);
  const at = entries.findIndex(({ id }) => id === cut);
  const span = new Set(entries.slice(0, at).map(({ id }) => id));
  const edits = foreignEdits(entries).filter(({ targetId }) => span.has(targetId));
  return at < 0 ? undefined : `${keyOf(snapshot.model)} ${size.previous?.id} ${edits.length}`;
};

/** Accounts for a job that will never be committed. */
export const recordAbandonedJob = Effect.fnUntraced(function* (
  job: Job,
  kind: Setback["kind"],
  reason: string,
): Effect.fn.Return<void, never, Services> {
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  if (job.usage.totalTokens > 0)
    yield* session.recordUsage(job.usage, `Summary not used: ${Format.brief(reason, 120)}`);
  const tokens = yield* measureContext().pipe(Effect.match({ onSuccess: ({ used }) => used, onFailure: () => 0 }));
  yield* recordSetback({ kind, reason, cut: job.cut, tokens, cost: job.usage.cost.total }, job.trigger === "manual");
  yield* reporter.status(undefined);
  yield* reporter.publish({ type: "failure", reason, cancelled: kind === "dropped" || kind === "cancelled" });
});

/** Takes the job out of memory, hands it to `use`, and then waits for its requests and files to be gone. */
export const endJob = Effect.fnUntraced(function* <R>(
  use: (job: Job) => Effect.Effect<void, never, R>,
): Effect.fn.Return<void, never, Memory | R> {
  const memory = yield* Memory;
  const fiber = yield* FiberHandle.get(memory.worker);
  const { job } = yield* memory.update({ job: undefined });
  if (job) yield* use(job);
  yield* Fiber.interruptAll(Option.toArray(fiber));
}, Effect.uninterruptible);

export const dropJob = (reason: string): Effect.Effect<void, never, Services> =>
  endJob((job) => recordAbandonedJob(job, "dropped", reason));

/** Drops the job if it no longer describes the session, and says whether it did. */
export const dropIfStale = Effect.fnUntraced(function* (
  situation: Situation,
): Effect.fn.Return<boolean, never, Services> {
  const { job } = yield* (yield* Memory).get;
  const isStale = job !== undefined && (!situation.config.enabled || basisOf(situation, job.cut) !== job.basis);
  if (isStale)
    yield* dropJob(
      situation.config.enabled ? "the history that it covered has changed" : "compaction was switched off",
    );
  return isStale;
});

/** Resolves when the job has its `final` rung or its first, or has failed. */
export const awaitJob = Effect.fnUntraced(function* (rung: "final" | "best"): Effect.fn.Return<void, never, Memory> {
  const memory = yield* Memory;
  const { job } = yield* memory.get;
  if (job) yield* Deferred.await(rung === "best" ? job.drafted : job.ended);
});

export const startJob = Effect.fnUntraced(function* (
  situation: Situation,
  { trigger, summarizer, awaited }: Extract<Decision, { _tag: "Start" }>,
  cut: string,
  instructions: string | undefined,
): Effect.fn.Return<void, never, Services> {
  const memory = yield* Memory;
  const reporter = yield* Reporter;
  const drafted = yield* Deferred.make<void>();
  const ended = yield* Deferred.make<void>();
  const startedAt = yield* Clock.currentTimeMillis;
  const amend = (change: (job: Job) => Partial<Job>): Effect.Effect<void> =>
    Effect.asVoid(memory.update(({ job }) => (job?.drafted === drafted ? { job: { ...job, ...change(job) } } : {})));

  const showStatus = Effect.gen(function* () {
    const { job } = yield* memory.get;
    const elapsed = Math.floor(((yield* Clock.currentTimeMillis) - startedAt) / 1000);
    if (job) yield* reporter.status(`compaction: ${job.stage} ${elapsed}s`);
  });
  const listener: Listener = {
    stage: (stage) =>
      Effect.andThen(
        amend(() => ({ stage })),
        showStatus,
      ),
    spent: (usage = Usage.none) => amend((job) => ({ usage: Usage.add(job.usage, usage), requests: job.requests + 1 })),
    warn: (warning) => amend((job) => ({ warnings: [...job.warnings, warning] })),
    drafted: (summary) =>
      Effect.andThen(
        amend(() => ({ summary })),
        Effect.asVoid(Deferred.succeed(drafted, undefined)),
      ),
    learnt: ({ model, window }) =>
      Effect.asVoid(
        memory.update(({ limits }) => ({
          limits: { ...limits, [keyOf(model)]: { ...(limits[keyOf(model)] ?? Limits.declared(model)), window } },
        })),
      ),
  };
  const fail = (kind: Setback["kind"], reason: string): Effect.Effect<void, never, Services> =>
    memory.update({ job: undefined }).pipe(
      Effect.flatMap(({ job }) => (job ? recordAbandonedJob(job, kind, reason) : Effect.void)),
      Effect.uninterruptible,
    );

  const basis = basisOf(situation, cut) ?? "";
  const job = {
    cut,
    basis,
    trigger,
    awaited,
    startedAt,
    drafted,
    ended,
    stage: "summarizing",
    usage: Usage.none,
    requests: 0,
    warnings: [],
  };
  const state = yield* memory.update({ job: { ...job, finishedAt: undefined, summary: undefined }, requested: false });
  yield* reporter.publish({ type: "start", trigger, tokens: situation.used });

  const work = Effect.gen(function* () {
    if (!awaited) yield* Effect.sleep(HEAD_START_MS);
    const task = yield* taskFor(
      { ...situation, config: { ...situation.config, summarizer } },
      state,
      cut,
      instructions,
    );
    const summary = yield* Effect.raceFirst(
      summarize(task),
      Effect.andThen(Effect.repeat(showStatus, Schedule.spaced("1 second")), Effect.never),
    );
    const finishedAt = yield* Clock.currentTimeMillis;
    yield* amend(() => ({ summary, finishedAt }));
    if (!awaited) yield* reporter.status("compaction: summary ready");
  });
  yield* work.pipe(
    Effect.provideService(Progress, listener),
    Effect.catch(({ kind, message }) => fail(kind, message)),
    Effect.catchDefect((defect) => fail("refused", `internal error: ${Cause.pretty(Cause.die(defect))}`)),
    Effect.ensuring(Effect.andThen(Deferred.succeed(drafted, undefined), Deferred.succeed(ended, undefined))),
    FiberHandle.run(memory.worker),
  );
});
