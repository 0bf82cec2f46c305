import * as Effect from "effect/Effect";
import * as FiberHandle from "effect/FiberHandle";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import * as SubscriptionRef from "effect/SubscriptionRef";
import { CompactionJob, IDLE, type JobState } from "../services/CompactionJob.ts";

export const CompactionJobLive: Layer.Layer<CompactionJob> = Layer.effect(
  CompactionJob,
  Effect.gen(function* () {
    const ref = yield* SubscriptionRef.make(IDLE);
    const worker = yield* FiberHandle.make<void, never>();

    return CompactionJob.of({
      state: SubscriptionRef.get(ref),
      move: (next) =>
        SubscriptionRef.modifyEffect(ref, (state) => {
          const moved = next(state);
          return Effect.map(Effect.isEffect(moved) ? moved : Effect.succeed(moved), (to) =>
            to ? [state, to] : ([undefined, state] as readonly [JobState | undefined, JobState]),
          );
        }).pipe(Effect.uninterruptible),
      until: (isReached) =>
        SubscriptionRef.changes(ref).pipe(
          Stream.filter(isReached),
          Stream.runHead,
          Effect.map(Option.getOrElse(() => IDLE)),
        ),
      run: (work) => Effect.asVoid(FiberHandle.run(worker, work)),
      interrupt: FiberHandle.clear(worker),
    });
  }),
);
