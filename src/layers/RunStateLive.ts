import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Ref from "effect/Ref";
import { type AgentRun, RunState } from "../services/RunState.ts";

/** Starts out idle, but for `initial`. */
export const memoryRunState = (initial: Partial<AgentRun> = {}): Layer.Layer<RunState> =>
  Layer.effect(
    RunState,
    Effect.gen(function* () {
      const scope = yield* Effect.scope;
      const ref = yield* Ref.make<AgentRun>({
        isRunning: false,
        prompts: 0,
        unsaved: [],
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
