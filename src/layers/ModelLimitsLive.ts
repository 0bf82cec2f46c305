import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { declared, type Limits } from "../domain/provider/Limits.ts";
import { keyOf } from "../domain/session/Models.ts";
import { ModelLimits } from "../services/ModelLimits.ts";

/** Starts out knowing `known`, by `provider/id`. */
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
