/**
 * The verifier: a second look at a summary, by a sub-agent that can search the history which the summary replaces.
 *
 * - `verify` gives the sub-agent the draft, `read` and `grep` over the history in memory, and `write_summary`, with
 *   which it approves or amends the draft.
 * - `agentLoop` is the sub-agent behind the live `Subagent` service. It tells the model to finish when time, turns or
 *   room run short, and gives up if the model does not.
 */
import {
  type AssistantMessage,
  type Message,
  type ToolCall,
  type ToolResultMessage,
  validateToolArguments,
} from "@earendil-works/pi-ai";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { Type } from "typebox";
import * as Narrative from "../../domain/checkpoint/Narrative.ts";
import * as Format from "../../domain/Format.ts";
import * as Summary from "../../domain/prompts/Summary.ts";
import * as SummaryReply from "../../domain/prompts/SummaryReply.ts";
import * as VerifierPrompt from "../../domain/prompts/VerifierPrompt.ts";
import * as Branch from "../../domain/session/Branch.ts";
import * as Messages from "../../domain/session/Messages.ts";
import { callsOf, textOf, userMessage } from "../../domain/session/Messages.ts";
import * as Usage from "../../domain/session/Usage.ts";
import { fit } from "../../domain/Text.ts";
import { outgoing, sum } from "../../domain/Tokens.ts";
import { History } from "../../services/History.ts";
import { ModelClient, type ModelError } from "../../services/ModelClient.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Subagent, SubagentFailed, type SubagentTask, type SubagentTool, ToolFailed } from "../../services/Subagent.ts";
import { taskSeenBy } from "../secrets.ts";
import { ask, UnusableReply } from "./ask.ts";
import { historyTools, tool } from "./historyTools.ts";

const VERDICT = Type.Object({
  replace: Type.Optional(
    Type.Array(Type.Object({ find: Type.String(), with: Type.String() }), {
      description: "Exact text of the draft, and what takes its place wherever it stands. An empty `with` deletes it",
    }),
  ),
  add: Type.Optional(
    Type.Array(Type.Object({ section: Type.String(), bullet: Type.String() }), {
      description: "New bullets, each under one of the draft's headings",
    }),
  ),
  summary: Type.Optional(
    Type.String({ description: "Only if the draft is beyond mending: new notes under the same six headings" }),
  ),
});

/** Has a sub-agent check the draft against the untruncated span that is leaving, and approve or amend it. */
export const verify = Effect.fn("verify")(function* (task: Summary.Task, { narrative, writer }: Summary.Written) {
  const session = yield* PiSession;
  const history = yield* History;
  const subagent = yield* Subagent;
  const client = yield* ModelClient;
  const { config } = task;
  const count = outgoing(task.scale);
  const thinking = Summary.ownThinking(task);

  // The agent may have worked on since the draft was begun, so the turns that it keeps are read afresh. A handoff, an
  // export and a summary for /tree keep no turns, which shows in a cut that is not an entry of the branch.
  const branch = (yield* session.snapshot()).branch();
  const keepsTurns = branch.some(({ id }) => id === task.cut);
  const lines = keepsTurns ? (yield* history.read(branch)).filter((line) => !Branch.isBookkeeping(line)) : [];
  const [, kept] = Branch.splitAt(branch, task.withholdsUnsent ? Branch.withoutUnsent(lines) : lines, task.cut);
  const { span, tail, previous, ...seen } = yield* taskSeenBy({ ...task, tail: kept }, writer);
  const brief = Summary.briefFor({ ...task, brief: seen.brief }, writer);
  const draft = narrative.text;
  const given = { brief, draft, previous: Summary.stateOf(previous), span, tail };
  // A draft that was written in parts may be longer than one reply, and corrections need room of their own.
  const maxTokens = Math.max(brief.maxTokens, count(draft) * 1.25);
  const parse = (text: string): Result.Result<Narrative.Narrative, string> =>
    SummaryReply.parse(VerifierPrompt.clean(text), maxTokens);

  const submit = tool("write_summary", "Approve the draft, or amend it. This ends your task.", VERDICT, (verdict) =>
    Effect.mapBoth(Effect.fromResult(Result.flatMap(Narrative.amend(draft, verdict), parse)), {
      onSuccess: ({ text }) => text,
      onFailure: (fault) =>
        new ToolFailed({ message: `Nothing was changed, because ${fault}. Call it again with all your changes.` }),
    }),
  );
  const allowedMs = config.maxRuntimeMs + config.graceTimeMs;
  const submitted = yield* subagent
    .run({
      system: VerifierPrompt.SYSTEM,
      prompt: VerifierPrompt.prompt(given, writer.window, count),
      tools: historyTools(VerifierPrompt.files(given), count),
      submit,
      fromText: (text) => Result.getOrUndefined(parse(text))?.text,
      ask: (conversation) =>
        ask(config, {
          purpose: "verify",
          model: writer.model,
          conversation,
          maxTokens: Summary.outputLimit(task, writer, thinking, count(JSON.stringify(conversation))),
          thinking,
        }).pipe(Effect.provideService(ModelClient, client)),
      maxTurns: config.maxTurns,
      finishAfterMs: config.maxRuntimeMs,
      maxInputTokens: Summary.inputTokens(task, writer, thinking),
      count,
    })
    .pipe(
      Effect.timeoutOrElse({
        duration: allowedMs,
        orElse: () => Effect.fail(new SubagentFailed({ message: `it did not finish in ${Format.seconds(allowedMs)}` })),
      }),
    );
  // A replacement sub-agent need not have gone through `submit`.
  return yield* Effect.mapError(Effect.fromResult(parse(submitted)), (message) => new UnusableReply({ message }));
});

const MAX_OUTPUT_TOKENS = 2000;
const MIN_OUTPUT_TOKENS = 100;
/** The model is told to finish with this many turns left: one to submit, and one to mend a rejected submission. */
const LAST_TURNS = 2;
const MAX_REJECTED_SUBMISSIONS = 3;

/** A task whose requests may need services, such as `ModelClient`. */
export interface AgentTask<R> extends Omit<SubagentTask, "ask"> {
  readonly ask: (...args: Parameters<SubagentTask["ask"]>) => Effect.Effect<AssistantMessage, ModelError, R>;
}

/** The conversation before one turn. */
interface Turn {
  readonly number: number;
  readonly messages: ReadonlyArray<Message>;
  readonly tokens: number;
  /** `stopped` means that the last reply called no tool, and `told` that the model has been asked to finish. */
  readonly phase: "working" | "stopped" | "told";
  readonly rejected: number;
}

const giveUp = (message: string): Effect.Effect<never, SubagentFailed> => Effect.fail(new SubagentFailed({ message }));

const execute = (
  tools: ReadonlyArray<SubagentTool>,
  call: ToolCall,
  tokens: number,
): Effect.Effect<string, ToolFailed> => {
  const called = tools.find(({ name }) => name === call.name);
  if (!called)
    return Effect.fail(
      new ToolFailed({ message: `There is no such tool. You have ${tools.map(({ name }) => name).join(", ")}.` }),
    );
  return Effect.try({
    try: (): ToolCall["arguments"] => validateToolArguments(called, call),
    catch: (error) => new ToolFailed({ message: error instanceof Error ? error.message : String(error) }),
  }).pipe(Effect.flatMap((args) => called.run(args, tokens)));
};

const resultOf = (call: ToolCall, text: string, isError: boolean): ToolResultMessage => ({
  role: "toolResult",
  toolCallId: call.id,
  toolName: call.name,
  content: [{ type: "text", text }],
  isError,
  timestamp: 0,
});

/**
 * Adds `note` to the last message where possible, because strict chat templates refuse a user message after a result.
 */
const withNote = (messages: ReadonlyArray<Message>, note: string): Array<Message> => {
  const last = messages.at(-1);
  return last?.role === "toolResult" || last?.role === "user"
    ? messages.with(messages.length - 1, { ...last, content: [{ type: "text", text: `${textOf(last)}\n\n${note}` }] })
    : [...messages, userMessage(note)];
};

/**
 * Asks the model and runs its tools, turn by turn, until `submit` accepts a call, and returns that call's output. The
 * conversation is only ever appended to, so that each turn is served from the prompt cache.
 */
export const agentLoop = Effect.fn("agentLoop")(function* <R>(task: AgentTask<R>) {
  const { count, submit, maxTurns, maxInputTokens } = task;
  const tools = [...task.tools, submit];
  const declarations = tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
  const deadline = (yield* Clock.currentTimeMillis) + task.finishAfterMs;
  const perCall = Math.min(MAX_OUTPUT_TOKENS, maxInputTokens / 8);
  const finishNow = `Finish now: call ${submit.name} in your next response, with what you know.`;

  const take: (turn: Turn) => Effect.Effect<string, SubagentFailed | ModelError, R> = Effect.fnUntraced(function* (
    turn: Turn,
  ) {
    if (turn.tokens > maxInputTokens) return yield* giveUp("it ran out of room in its window");
    if (turn.number > maxTurns) return yield* giveUp(`it did not finish in ${Format.counted(maxTurns, "turn")}`);
    const isShort =
      turn.number > Math.max(1, maxTurns - LAST_TURNS) || maxTurns === 1 || turn.tokens + 2 * perCall > maxInputTokens;
    const isTold = turn.phase !== "working" || isShort || (yield* Clock.currentTimeMillis) >= deadline;
    const messages = isTold && turn.phase !== "told" ? withNote(turn.messages, finishNow) : [...turn.messages];

    const reply = yield* task.ask({ systemPrompt: task.system, tools: declarations, messages });
    const calls = callsOf(reply);
    if (reply.stopReason === "length") return yield* giveUp("its reply was cut off at the output limit");
    const plain = calls.length === 0 ? task.fromText?.(textOf(reply)) : undefined;
    if (plain !== undefined) return plain;
    if (calls.length === 0 && isTold) return yield* giveUp(`it stopped without a usable ${submit.name} call`);

    const tokens = Usage.context(reply.usage) || turn.tokens + count(Messages.body(reply));
    const room = Math.max(MIN_OUTPUT_TOKENS, Math.min(perCall, (maxInputTokens - tokens - perCall / 2) / calls.length));
    const results: Array<ToolResultMessage> = [];
    for (const call of calls) {
      const result = yield* Effect.result(execute(tools, call, room));
      if (call.name === submit.name && Result.isSuccess(result)) return result.success;
      const text = Result.isSuccess(result) ? result.success : result.failure.message;
      results.push(resultOf(call, fit(text, room, count), Result.isFailure(result)));
    }
    const rejected = turn.rejected + calls.filter(({ name }) => name === submit.name).length;
    if (rejected >= MAX_REJECTED_SUBMISSIONS) return yield* giveUp(`none of its ${rejected} submissions was usable`);
    return yield* take({
      number: turn.number + 1,
      messages: [...messages, reply, ...results],
      tokens: tokens + sum(results, (result) => count(textOf(result)) + 10),
      phase: isTold ? "told" : calls.length === 0 ? "stopped" : "working",
      rejected,
    });
  });

  const tokens = count(task.system + task.prompt + JSON.stringify(declarations));
  return yield* take({ number: 1, messages: [userMessage(task.prompt)], tokens, phase: "working", rejected: 0 });
});
