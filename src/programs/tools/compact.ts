/** The `compact` tool of model-led mode, and the hidden messages that answer it or resume the agent. */
import * as Effect from "effect/Effect";
import { COMPACT_TOOL, MessageType } from "../../domain/Names.ts";
import * as Attempts from "../../domain/policy/Attempts.ts";
import { lastReply } from "../../domain/policy/ReplyOutcome.ts";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import { callsOf } from "../../domain/session/Messages.ts";
import { type Note, PiSession } from "../../services/PiSession.ts";
import { ToolFailed } from "../../services/Subagent.ts";
import { measureContext, type Situation } from "../decide/measureContext.ts";
import { isCompactOffered } from "./declareTools.ts";

/** Accepts the call, which the next boundary carries out, or says what to do instead. */
export const callCompact = Effect.fnUntraced(function* (message: string) {
  const situation = yield* measureContext();
  const reply = lastReply(situation.snapshot)?.reply;
  const { failed } = Attempts.fold(situation.snapshot.branch(), situation.budget.start);
  const refusal = [
    !(yield* isCompactOffered(situation)) && AgentNotes.callNotDue,
    (!reply || callsOf(reply).length !== 1) && AgentNotes.callNotAlone,
    message.trim() === "" && AgentNotes.callEmpty,
    failed.filter(({ kind }) => kind !== "dropped").length >= situation.config.maxConsecutive &&
      AgentNotes.callExhausted,
  ].find((text) => text !== false);
  return refusal ? yield* new ToolFailed({ message: refusal }) : AgentNotes.callAccepted;
});

/** The answer to a `compact` call: the model's own note, or why there was no compaction. */
export const answerTo = ({ message, outcome }: Attempts.Call): Note => ({
  customType: MessageType.compactAnswer,
  content:
    outcome === "compacted"
      ? AgentNotes.handoff(message)
      : AgentNotes.cancelled(outcome?.reason ?? "the run was aborted"),
  display: false,
});

export const continuation = (content: string): Note => ({
  customType: MessageType.continuation,
  content,
  display: false,
});

/** A `compact` call that no boundary answered is answered now, and never carried out later. */
export const answerDanglingCall = Effect.fnUntraced(function* ({ snapshot, budget }: Situation) {
  const session = yield* PiSession;
  const isCalled = snapshot.context.some(
    ({ messages: [message] }) => message?.role === "toolResult" && message.toolName === COMPACT_TOOL,
  );
  const call = isCalled ? Attempts.fold(snapshot.branch(), budget.start).call : undefined;
  if (call) yield* session.send(answerTo(call), false);
});
