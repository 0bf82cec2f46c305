/**
 * `/compaction now`. During a run it only records the request, which the next boundary carries out, so the task is not
 * stopped. While Pi is idle it compacts at once, or has Pi do so if this extension is not to write the summary.
 */
import * as Effect from "effect/Effect";
import { activeJob, CompactionJob, isBusy } from "../../services/CompactionJob.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { compactWhileIdle } from "../compact.ts";
import { dropJob } from "../job.ts";
import { inBackground, refuse } from "../notices.ts";
import { sync } from "../refresh.ts";
import { observe } from "../situation.ts";

/** Records that the user wants a compaction. A job that is under way becomes that compaction. */
const request = Effect.gen(function* () {
  const jobs = yield* CompactionJob;
  if (!activeJob(yield* jobs.state)) yield* dropJob("a compaction was asked for");
  yield* jobs.move((state) =>
    state._tag === "Running" || state._tag === "Ready"
      ? { ...state, job: { ...state.job, trigger: "manual", isEarly: false } }
      : { _tag: "Requested" },
  );
});

/** `/compaction now`. */
export const compactNow = Effect.fnUntraced(function* () {
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const jobs = yield* CompactionJob;
  const run = yield* RunState;
  const { config, plan, piAsks, job, used, budget, size, snapshot } = yield* observe(yield* sync(), {
    moment: "manual",
  });
  if (isBusy(yield* jobs.state)) return "A compaction is already running. /compaction status shows its progress.";

  const { isRunning } = yield* run.current;
  if (isRunning) {
    if (!config.enabled) return yield* refuse("Compaction is left to Pi. Use /compaction on, or Pi's /compact.");
    if (!snapshot.canCommit && config.summarizer !== "pi")
      return yield* refuse("This version of Pi lets no extension compact during a run. Use Pi's /compact.");
    yield* request;
    return "Compacting after this turn. The task goes on.";
  }

  const isOurs =
    config.enabled &&
    snapshot.canCommit &&
    (config.summarizer !== "pi" || (piAsks === "never" && used >= budget.hardLimit));
  if (isOurs && !plan && job === "none")
    return "There is nothing to compact: everything in context belongs to the newest exchange.";
  if (isOurs) yield* request;
  const work = isOurs
    ? Effect.ensuring(compactWhileIdle(), jobs.leave("Requested"))
    : Effect.catch(session.compact(undefined), ({ cancelled, message }) =>
        cancelled ? Effect.void : reporter.echo(`Not compacted: ${message}`),
      );
  yield* inBackground(work, snapshot);
  // A headless run has waited for the work, and a script learns of a failure from the exit code.
  if (snapshot.headless && (yield* sync()).size.previous?.id === size.previous?.id)
    return yield* refuse("Nothing was compacted.");
  return undefined;
});
