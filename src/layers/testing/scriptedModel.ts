/** A model for tests. A script gives the reply to each request or fails it, and every request is recorded. */
import type { AssistantMessage, ToolCall, Usage } from "@earendil-works/pi-ai";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { SECTIONS } from "../../domain/checkpoint/Narrative.ts";
import type { Model } from "../../domain/session/Models.ts";
import * as Usages from "../../domain/session/Usage.ts";
import { ModelClient, type ModelError, type ModelRequest } from "../../services/ModelClient.ts";

export interface ScriptedReply {
  readonly text?: string;
  readonly calls?: ReadonlyArray<readonly [name: string, args: ToolCall["arguments"]]>;
  readonly stopReason?: AssistantMessage["stopReason"];
  readonly errorMessage?: string;
  readonly usage?: Partial<Usage>;
}

/** `attempt` counts the earlier requests of the same purpose. */
export type Script = (
  request: ModelRequest,
  attempt: number,
  onOutput: () => void,
) => Effect.Effect<string | ScriptedReply, ModelError>;

export interface ScriptedModel {
  readonly layer: Layer.Layer<ModelClient>;
  /** Every request so far. */
  readonly requests: ReadonlyArray<ModelRequest>;
}

let calls = 0;

export const assistantMessage = (model: Model, reply: ScriptedReply, timestamp: number = 0): AssistantMessage => {
  const usage = { ...Usages.none, ...reply.usage };
  return {
    role: "assistant",
    content: [
      ...(reply.text ? [{ type: "text" as const, text: reply.text }] : []),
      ...(reply.calls ?? []).map(([name, args]): ToolCall => ({
        type: "toolCall",
        id: `call-${calls++}`,
        name,
        arguments: args,
      })),
    ],
    api: model.api,
    provider: model.provider,
    model: model.id,
    usage: { ...usage, totalTokens: Usages.prompt(usage) + usage.output },
    stopReason: reply.stopReason ?? (reply.calls ? "toolUse" : "stop"),
    ...(reply.errorMessage && { errorMessage: reply.errorMessage }),
    timestamp,
  };
};

/** A narrative that passes the check for a usable summary, with `text` in each section. */
export const usableSummary = (text: string): string =>
  Object.keys(SECTIONS)
    .map((name) => `## ${name}\n- ${text}`)
    .join("\n\n");

/** The default script. It writes a usable summary, and as the verifier it submits one in its first turn. */
export const obliging: Script = ({ purpose }) =>
  Effect.succeed(
    purpose === "verify"
      ? { calls: [["write_summary", { summary: usableSummary("verified") }]] }
      : usableSummary("draft"),
  );

export const scriptedModel = (script: Script = obliging): ScriptedModel => {
  const requests: Array<ModelRequest> = [];
  const complete = Effect.fnUntraced(function* (request: ModelRequest, onOutput: () => void) {
    const attempt = requests.filter(({ purpose }) => purpose === request.purpose).length;
    requests.push(request);
    const reply = yield* script(request, attempt, onOutput);
    return assistantMessage(request.model, typeof reply === "string" ? { text: reply } : reply);
  });
  return { requests, layer: Layer.succeed(ModelClient, { complete }) };
};
