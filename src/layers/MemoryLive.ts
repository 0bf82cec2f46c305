import * as Effect from "effect/Effect";
import * as FiberHandle from "effect/FiberHandle";
import * as Layer from "effect/Layer";
import * as Ref from "effect/Ref";
import { Memory, type State } from "../services/Memory.ts";

const initial: State = {
  job: undefined,
  landing: undefined,
  delegation: undefined,
  limits: {},
  lesson: undefined,
  live: undefined,
  outputRoom: Infinity,
  unsaved: [],
  requested: false,
  running: false,
  asked: false,
  inputs: 0,
  cancellation: undefined,
  askSignal: undefined,
  told: new Set(),
};

export const MemoryLive: Layer.Layer<Memory> = Layer.effect(
  Memory,
  Effect.gen(function* () {
    const ref = yield* Ref.make(initial);
    return Memory.of({
      get: Ref.get(ref),
      update: (change) =>
        Ref.getAndUpdate(ref, (state) => ({ ...state, ...(typeof change === "function" ? change(state) : change) })),
      worker: yield* FiberHandle.make<void, never>(),
      scope: yield* Effect.scope,
    });
  }),
);
