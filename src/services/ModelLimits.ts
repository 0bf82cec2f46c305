import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Limits } from "../domain/provider/Limits.ts";
import type { Model } from "../domain/session/Models.ts";

/** What has been learnt of each model and its server. It lasts as long as the Pi session. */
export class ModelLimits extends Context.Service<
  ModelLimits,
  {
    /** What the model declares, with what was learnt laid over it. */
    readonly of: (model: Model) => Effect.Effect<Limits>;
    /** Records what the server has shown. Each field of `facts` replaces the one that was known. */
    readonly learn: (model: Model, facts: Partial<Limits>) => Effect.Effect<void>;
  }
>()("pi-effect-compact/ModelLimits") {}
