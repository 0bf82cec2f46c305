/** A tool loop that only ever appends to its conversation, so that each turn is served from the prompt cache. */
import { type Message, type ToolCall, type ToolResultMessage, validateToolArguments } from "@earendil-works/pi-ai";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Result from "effect/Result";
import * as Format from "../domain/views/Format.ts";
import { callsOf, textOf, userMessage } from "../domain/session/Messages.ts";
import { fit } from "../domain/Text.ts";
import { sum } from "../domain/context/Tokens.ts";
import * as Transcript from "../domain/prompts/Transcript.ts";
import * as Usage from "../domain/session/Usage.ts";
import type { ModelError } from "../services/ModelClient.ts";
import { Subagent, SubagentFailed, type SubagentTask, type SubagentTool, ToolFailed } from "../services/Subagent.ts";

const MAX_OUTPUT_TOKENS = 2000;
const MIN_OUTPUT_TOKENS = 100;
/** It is told to finish with this many turns left: one to submit, and one to mend a rejected submission. */
const LAST_TURNS = 2;
const MAX_REJECTED_SUBMISSIONS = 3;

const execute = (
  tools: ReadonlyArray<SubagentTool>,
  call: ToolCall,
  tokens: number,
): Effect.Effect<string, ToolFailed> => {
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool)
    return Effect.fail(
      new ToolFailed({ message: `There is no such tool. You have ${tools.map(({ name }) => name).join(", ")}.` }),
    );
  return Effect.try({
    try: (): ToolCall["arguments"] => validateToolArguments(tool, call),
    catch: (error) => new ToolFailed({ message: error instanceof Error ? error.message : String(error) }),
  }).pipe(Effect.flatMap((args) => tool.run(args, tokens)));
};

const run = Effect.fnUntraced(function* (task: SubagentTask): Effect.fn.Return<string, SubagentFailed | ModelError> {
  const { count, submit, maxTurns } = task;
  const tools = [...task.tools, submit];
  const declarations = tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
  const deadline = (yield* Clock.currentTimeMillis) + task.finishAfterMs;
  const perCall = Math.min(MAX_OUTPUT_TOKENS, task.maxInputTokens / 8);
  const messages: Array<Message> = [userMessage(task.prompt)];
  let used = count(task.system + task.prompt + JSON.stringify(declarations));
  let isTold = false;
  let hasStopped = false;
  let rejected = 0;

  for (let turn = 1; turn <= maxTurns && used <= task.maxInputTokens; turn++) {
    const isShort =
      turn > Math.max(1, maxTurns - LAST_TURNS) || maxTurns === 1 || used + 2 * perCall > task.maxInputTokens;
    if (!isTold && (hasStopped || isShort || (yield* Clock.currentTimeMillis) >= deadline)) {
      isTold = true;
      messages.push(userMessage(`Finish now: call ${submit.name} in your next response, with what you know.`));
    }
    const reply = yield* task.ask({ systemPrompt: task.system, tools: declarations, messages: [...messages] });
    const calls = callsOf(reply);
    if (reply.stopReason === "length")
      return yield* new SubagentFailed({ message: "its reply was cut off at the output limit" });
    messages.push(reply);
    used = Usage.context(reply.usage) || used + count(Transcript.body(reply));

    if (calls.length === 0) {
      if (isTold) return yield* new SubagentFailed({ message: `it stopped without a usable ${submit.name} call` });
      hasStopped = true;
    }
    const tokens = Math.max(
      MIN_OUTPUT_TOKENS,
      Math.min(perCall, (task.maxInputTokens - used - perCall / 2) / calls.length),
    );
    const results: Array<ToolResultMessage> = [];
    for (const call of calls) {
      const result = yield* Effect.result(execute(tools, call, tokens));
      if (call.name === submit.name) {
        if (Result.isSuccess(result)) return result.success;
        if (++rejected === MAX_REJECTED_SUBMISSIONS)
          return yield* new SubagentFailed({ message: `none of its ${rejected} submissions was usable` });
      }
      const text = fit(Result.isSuccess(result) ? result.success : result.failure.message, tokens, count);
      results.push({
        role: "toolResult",
        toolCallId: call.id,
        toolName: call.name,
        content: [{ type: "text", text }],
        isError: Result.isFailure(result),
        timestamp: 0,
      });
    }
    messages.push(...results);
    used += sum(results, (result) => count(textOf(result)) + 10);
  }
  return yield* new SubagentFailed({
    message:
      used > task.maxInputTokens
        ? "it ran out of room in its window"
        : `it did not finish in ${Format.counted(maxTurns, "turn")}`,
  });
});

export const SubagentLive: Layer.Layer<Subagent> = Layer.succeed(Subagent, { run });
