/** A redo is no compaction job, so it is kept track of here: a session has at most one under way. */
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import { RunState } from "../../services/RunState.ts";

const stops = new WeakMap<RunState["Service"], Deferred.Deferred<void>>();

export const stopRedo = Effect.gen(function* (): Effect.fn.Return<void, never, RunState> {
  const stop = stops.get(yield* RunState);
  if (stop) yield* Deferred.succeed(stop, undefined);
});

/** Starts `work` in place of any earlier redo, whose instructions the user no longer wants. */
export const startRedo = Effect.fnUntraced(function* <R>(
  work: Effect.Effect<void, never, R>,
): Effect.fn.Return<void, never, R | RunState> {
  const run = yield* RunState;
  yield* stopRedo;
  const stop = yield* Deferred.make<void>();
  stops.set(run, stop);
  yield* run.fork(Effect.raceFirst(work, Deferred.await(stop)));
});
