import * as Effect from "effect/Effect";
import { CompactionJob, IDLE, jobIn } from "../../services/CompactionJob.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { measureContext } from "../decide/measureContext.ts";
import { stopWork, storeSummary } from "../job/abandon.ts";
import { beginWork } from "../job/beginWork.ts";
import { runDelegation } from "../job/delegate.ts";
import { answerDanglingCall } from "../tools/compact.ts";

/** `/compact` aborts the run just before it asks for a compaction, so an abort leaves the job this long to be claimed. */
const CLAIM_MS = 250;

/** `agent_settled`. */
export const afterRun = Effect.fn("afterRun")(function* (aborted: boolean) {
  const run = yield* RunState;
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  yield* run.update(() => ({ isRunning: false }));

  const state = yield* jobs.state;
  if (state._tag === "Delegated") return yield* runDelegation(state);
  if (yield* jobs.move(({ _tag }) => (_tag === "Requested" ? IDLE : undefined)))
    yield* reporter.notify("The run ended before the requested compaction. Use /compaction now again.", "info");
  if (aborted && state._tag === "Running") {
    const isUnclaimed = Effect.map(
      jobs.state,
      (now) => jobIn(now)?.id === state.job.id && jobIn(now)?.waiter !== "agent",
    );
    yield* stopWork.pipe(Effect.when(isUnclaimed), Effect.delay(CLAIM_MS), run.fork);
  }

  const situation = yield* measureContext();
  yield* answerDanglingCall(situation);
  yield* storeSummary;
  // A tool can end the run, and then the reply that was to begin the work never comes.
  if (!aborted && !situation.snapshot.headless) yield* beginWork(situation);
});
