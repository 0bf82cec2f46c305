/** A sub-agent: a model that works on one task with a few tools, until it submits a result. The verifier is one. */
import type { AssistantMessage, Context as Conversation, Tool, ToolCall } from "@earendil-works/pi-ai";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type { Counter } from "../domain/Tokens.ts";
import type { ModelError } from "./ModelClient.ts";

export class SubagentFailed extends Data.TaggedError("SubagentFailed")<{ readonly message: string }> {}

/** Goes back to the sub-agent as an error result. */
export class ToolFailed extends Data.TaggedError("ToolFailed")<{ readonly message: string }> {}

export interface SubagentTool extends Tool {
  /** `args` match `parameters`. The output should count at most `tokens`. */
  readonly run: (args: ToolCall["arguments"], tokens: number) => Effect.Effect<string, ToolFailed>;
}

export interface SubagentTask {
  readonly system: string;
  readonly prompt: string;
  readonly tools: ReadonlyArray<SubagentTool>;
  /** The first call to this tool that succeeds ends the task, and its output is the result. */
  readonly submit: SubagentTool;
  /** The result that a reply with no tool call amounts to, if it amounts to one. */
  readonly fromText?: (text: string) => string | undefined;
  /** One request, with its retries and timeouts. */
  readonly ask: (conversation: Conversation) => Effect.Effect<AssistantMessage, ModelError>;
  readonly maxTurns: number;
  /** After this long the sub-agent is told to finish. Cancelling it is up to the caller. */
  readonly finishAfterMs: number;
  /** The largest request that its model takes. */
  readonly maxInputTokens: number;
  readonly count: Counter;
}

/** Runs a model that has nothing but the task: no extensions, skills, context files or session. */
export class Subagent extends Context.Service<
  Subagent,
  { readonly run: (task: SubagentTask) => Effect.Effect<string, SubagentFailed | ModelError> }
>()("pi-effect-compact/Subagent") {}
