import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Ref from "effect/Ref";
import { type Run, RunState } from "../services/RunState.ts";

/** Starts out idle, but for `initial`. */
export const memoryRunState = (initial: Partial<Run> = {}): Layer.Layer<RunState> =>
  Layer.effect(
    RunState,
    Effect.gen(function* () {
      const scope = yield* Effect.scope;
      const ref = yield* Ref.make<Run>({
        phase: "new",
        prompts: 0,
        unsaved: [],
        ...initial,
      });
      const set = (change: Partial<Run>): Effect.Effect<void> => Ref.update(ref, (run) => ({ ...run, ...change }));
      const told = new Set<string>();

      return RunState.of({
        current: Ref.get(ref),
        prompted: Ref.update(ref, (run) => ({ ...run, prompts: run.prompts + 1 })),
        started: set({ phase: "running" }),
        sent: (lastRequest) => set({ lastRequest }),
        settled: set({ phase: "settled" }),
        leaving: (departure) => set({ departure }),
        navigated: Ref.modify(ref, (run) => [
          run.departure,
          { ...run, departure: undefined, lastRequest: undefined, unsaved: [] },
        ]),
        holdEdits: (drafts) => Ref.update(ref, (run) => ({ ...run, unsaved: [...run.unsaved, ...drafts] })),
        takeEdits: Ref.modify(ref, (run) => [run.unsaved, { ...run, unsaved: [] }]),
        isFirst: (key) => Effect.sync(() => told.size < told.add(key).size),
        fork: (effect) => Effect.asVoid(Effect.forkIn(effect, scope)),
      });
    }),
  );

export const RunStateLive: Layer.Layer<RunState> = memoryRunState();
