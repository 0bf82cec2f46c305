import * as Effect from "effect/Effect";
import { activeJob, CompactionJob, IDLE } from "../../services/CompactionJob.ts";
import { Reporter } from "../../services/Reporter.ts";
import { confirmCommit } from "../commit/confirm.ts";
import { dropJob, storeSummary } from "../job/abandon.ts";

/** `session_shutdown`. A finished summary is kept for the next start. A request that stayed open would keep Pi alive. */
export const shutDown = Effect.gen(function* () {
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  const reason = "the session ended";
  yield* Effect.ignoreCause(storeSummary);
  const kept = yield* jobs.move((state) =>
    state._tag === "Ready" && activeJob(state)?.waiter === "nobody" ? IDLE : undefined,
  );
  if (kept) yield* reporter.publish({ type: "failure", reason, cancelled: true });
  yield* dropJob(reason);
  yield* confirmCommit;
});
