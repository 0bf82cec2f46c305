import * as Effect from "effect/Effect";
import { CompactionJob, isBusy } from "../../services/CompactionJob.ts";
import { PiSession } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";

/** Pi holds a new run back during its own compaction, but knows nothing of one that the user asked of this extension. */
export const awaitCompaction = Effect.gen(function* () {
  const jobs = yield* CompactionJob;
  yield* jobs.until((state) => state._tag === "Delegated" || (state._tag !== "Requested" && !isBusy(state)));
});

/** `input`: the user has sent a prompt, and it has not started a run yet. */
export const onInput = Effect.gen(function* () {
  const run = yield* RunState;
  const session = yield* PiSession;
  yield* run.update(({ prompts }) => ({ prompts: prompts + 1 }));
  if (yield* session.isIdle) yield* awaitCompaction;
});
