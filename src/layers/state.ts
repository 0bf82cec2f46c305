/**
 * The three services that keep state in memory: the compaction under way, Pi's run, and each model's limits. All
 * lasting state is on the session's branch. Tests use these same layers.
 */
import * as Effect from "effect/Effect";
import * as FiberHandle from "effect/FiberHandle";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Ref from "effect/Ref";
import * as Stream from "effect/Stream";
import * as SubscriptionRef from "effect/SubscriptionRef";
import { declared, type Limits } from "../domain/provider/Limits.ts";
import { keyOf } from "../domain/session/Models.ts";
import { CompactionJob, IDLE, type JobState, type StateOf } from "../services/CompactionJob.ts";
import { ModelLimits } from "../services/ModelClient.ts";
import { type AgentRun, RunState } from "../services/RunState.ts";

export const CompactionJobLive: Layer.Layer<CompactionJob> = Layer.effect(
  CompactionJob,
  Effect.gen(function* () {
    const ref = yield* SubscriptionRef.make(IDLE);
    const worker = yield* FiberHandle.make<void, never>();

    const move: CompactionJob["Service"]["move"] = (next) =>
      SubscriptionRef.modifyEffect(ref, (state) => {
        const moved = next(state);
        return Effect.map(Effect.isEffect(moved) ? moved : Effect.succeed(moved), (to) =>
          to ? [state, to] : ([undefined, state] as readonly [JobState | undefined, JobState]),
        );
      }).pipe(Effect.uninterruptible);

    return CompactionJob.of({
      state: SubscriptionRef.get(ref),
      begin: (state) =>
        Effect.map(
          move(({ _tag }) => (_tag === "Idle" || _tag === "Requested" ? state : undefined)),
          Boolean,
        ),
      leave: <Tag extends JobState["_tag"]>(tag: Tag) =>
        move(({ _tag }) => (_tag === tag ? IDLE : undefined)) as Effect.Effect<StateOf<Tag> | undefined>,
      move,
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

/** A run state that starts out idle, with the fields of `initial` laid over that. */
export const memoryRunState = (initial: Partial<AgentRun> = {}): Layer.Layer<RunState> =>
  Layer.effect(
    RunState,
    Effect.gen(function* () {
      const scope = yield* Effect.scope;
      const ref = yield* Ref.make<AgentRun>({
        isRunning: false,
        prompts: 0,
        unsaved: [],
        isPiBehind: true,
        ...initial,
      });
      const told = new Set<string>();

      return RunState.of({
        current: Ref.get(ref),
        update: (change) => Ref.getAndUpdate(ref, (run) => ({ ...run, ...change(run) })),
        isFirst: (key) =>
          Effect.sync(() => {
            const isNew = !told.has(key);
            told.add(key);
            return isNew;
          }),
        fork: (effect) => Effect.asVoid(Effect.forkIn(effect, scope)),
      });
    }),
  );

export const RunStateLive: Layer.Layer<RunState> = memoryRunState();

/** Model limits that start out with the facts in `known`, whose keys are `provider/id`. */
export const memoryLimits = (known: Readonly<Record<string, Partial<Limits>>> = {}): Layer.Layer<ModelLimits> =>
  Layer.sync(ModelLimits, () => {
    const facts = new Map(Object.entries(known));
    return {
      of: (model) => Effect.sync(() => ({ ...declared(model), ...facts.get(keyOf(model)) })),
      learn: (model, limits) =>
        Effect.sync(() => void facts.set(keyOf(model), { ...facts.get(keyOf(model)), ...limits })),
    };
  });

export const ModelLimitsLive: Layer.Layer<ModelLimits> = memoryLimits();
