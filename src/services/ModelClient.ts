/**
 * Requests to a model, the ways in which they fail, and what has been learnt of each model's limits.
 */
import type { AssistantMessage, Context as Conversation, ModelThinkingLevel, Usage } from "@earendil-works/pi-ai";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type { Limits } from "../domain/provider/Limits.ts";
import type { Model } from "../domain/session/Models.ts";

// A request can fail in four ways, and each error says what is worth doing next.

interface Failure {
  readonly message: string;
  /** What the request cost before it failed. */
  readonly usage?: Usage | undefined;
}

/** The request was too large. */
export class ModelOverflow extends Data.TaggedError("ModelOverflow")<Failure> {}

/** A fault that may pass: a rate limit, a server error, a dropped connection. */
export class ModelUnavailable extends Data.TaggedError("ModelUnavailable")<
  Failure & { readonly retryAfterMs?: number | undefined }
> {}

/** The provider rejected the request, and would again. */
export class ModelRefused extends Data.TaggedError("ModelRefused")<Failure> {}

/** No output came for too long, or the whole request took too long. */
export class ModelStalled extends Data.TaggedError("ModelStalled")<Failure> {}

export type ModelError = ModelOverflow | ModelUnavailable | ModelRefused | ModelStalled;

export interface ModelRequest {
  /** `shared` repeats the agent's own request, for a summary or a trial, so that the provider's cache serves it. */
  readonly purpose: "shared" | "standalone" | "verify";
  readonly model: Model;
  readonly conversation: Conversation;
  readonly maxTokens: number;
  readonly thinking: ModelThinkingLevel;
  /** The agent's requests have their roles put in strict order on the wire, so this one must too. */
  readonly alternates?: boolean;
}

export class ModelClient extends Context.Service<
  ModelClient,
  {
    /** One attempt, with no retry or timeout. Calls `onOutput` whenever the model produces something. */
    readonly complete: (request: ModelRequest, onOutput: () => void) => Effect.Effect<AssistantMessage, ModelError>;
  }
>()("pi-effect-compact/ModelClient") {}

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
