import * as Effect from "effect/Effect";
import type { FileSystem } from "effect/FileSystem";
import type { PlatformError } from "effect/PlatformError";
import type * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import { Type } from "typebox";
import * as Narrative from "../../domain/checkpoint/Narrative.ts";
import * as Summary from "../../domain/checkpoint/Summary.ts";
import { outgoing } from "../../domain/context/Tokens.ts";
import * as VerifierPrompt from "../../domain/prompts/VerifierPrompt.ts";
import * as Branch from "../../domain/session/Branch.ts";
import * as Format from "../../domain/views/Format.ts";
import { History } from "../../services/History.ts";
import { ModelClient, type ModelError } from "../../services/ModelClient.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Subagent, SubagentFailed, ToolFailed } from "../../services/Subagent.ts";
import { ask, UnusableReply } from "../summary/ask.ts";
import { privateFolder } from "./folder.ts";
import { folderTools, tool } from "./folderTools.ts";

export type VerifyError = SubagentFailed | ModelError | UnusableReply | PlatformError | NoModel;

/** Has a sub-agent check the draft against the untruncated history, and against the turns that have arrived since. */
export const verify = Effect.fn("verify")(function* (
  task: Summary.Task,
  { narrative, writer }: Summary.Written,
): Effect.fn.Return<Narrative.Narrative, VerifyError, PiSession | ModelClient | Subagent | FileSystem | Scope.Scope> {
  const session = yield* PiSession;
  const subagent = yield* Subagent;
  const client = yield* ModelClient;
  const { config } = task;
  const count = outgoing(task.scale);
  const thinking = Summary.ownThinking(task);

  const branch = (yield* session.snapshot()).branch();
  const lines = (yield* (yield* History).read(branch)).filter((line) => !Branch.isBookkeeping(line));
  const request = Branch.latestRequest(lines)?.text;
  const brief = Summary.briefFor({ ...task, brief: { ...task.brief, request } }, writer);
  const [, tail] = Branch.splitAt(branch, lines, task.cut);
  const dossier = { brief, draft: narrative.text, previous: Summary.asText(task.previous), span: task.span, tail };
  const folder = yield* privateFolder(VerifierPrompt.files({ ...dossier, brief: { ...brief, request } }));
  const parse = (text: string): Result.Result<Narrative.Narrative, string> =>
    Narrative.parse(VerifierPrompt.clean(text, folder.name, narrative.text), brief.maxTokens);

  const submit = tool(
    "write_summary",
    "Submit the complete, corrected notes. This ends your task.",
    Type.Object({ summary: Type.String() }),
    ({ summary }) =>
      Effect.fromResult(parse(summary)).pipe(
        Effect.mapBoth({
          onSuccess: ({ text }) => text,
          onFailure: (fault) =>
            new ToolFailed({
              message: `Not accepted, because ${fault}. Send the complete notes again, under the six headings.`,
            }),
        }),
      ),
  );
  const submitted = yield* subagent
    .run({
      system: VerifierPrompt.SYSTEM,
      prompt: VerifierPrompt.prompt(dossier, writer.window, count),
      tools: yield* folderTools(folder.path, count),
      submit,
      ask: (conversation) =>
        ask(config, {
          purpose: "verify",
          model: writer.model,
          conversation,
          maxTokens: Summary.outputTokens(task, writer, thinking),
          thinking,
        }).pipe(Effect.provideService(ModelClient, client)),
      maxTurns: config.maxTurns,
      finishAfterMs: config.maxRuntimeMs,
      maxInputTokens: Summary.inputTokens(task, writer, thinking),
      count,
    })
    .pipe(
      Effect.timeoutOrElse({
        duration: config.maxRuntimeMs + config.graceTimeMs,
        orElse: () =>
          Effect.fail(
            new SubagentFailed({
              message: `it did not finish in ${Format.seconds(config.maxRuntimeMs + config.graceTimeMs)}`,
            }),
          ),
      }),
    );
  // A replacement sub-agent need not have gone through `submit`.
  const { text } = yield* Effect.fromResult(parse(submitted)).pipe(
    Effect.mapError((message) => new UnusableReply({ message })),
  );
  return { text, turn: narrative.turn };
}, Effect.scoped);
