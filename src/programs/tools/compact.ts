/** When the agent's two tools are declared, and what a `compact` call does. */
import * as Effect from "effect/Effect";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import * as Attempts from "../../domain/policy/Attempts.ts";
import { lastReply } from "../../domain/policy/ReplyOutcome.ts";
import { callsOf, replyIn } from "../../domain/session/Messages.ts";
import { COMPACT_TOOL, MessageType, RECALL_TOOL } from "../../domain/Names.ts";
import * as Policy from "../../domain/policy/Policy.ts";
import { detailsIn, rescueIn } from "../../domain/session/Stored.ts";
import type { Memory } from "../../services/Memory.ts";
import { type NoModel, type Note, PiSession } from "../../services/PiSession.ts";
import { ToolFailed } from "../../services/Subagent.ts";
import { measureContext, observe, type ObserverServices, type Situation } from "../compaction/observe.ts";

const isOffered = (situation: Situation): Effect.Effect<boolean, never, PiSession | Memory> =>
  Policy.mayBeModelDue(situation)
    ? Effect.map(observe(situation, { moment: "request" }), Policy.isModelDue)
    : Effect.succeed(false);

export const declareTools = Effect.fnUntraced(function* (
  situation: Situation,
): Effect.fn.Return<void, never, PiSession | Memory> {
  const session = yield* PiSession;
  const { config, size, snapshot, budget } = situation;
  // A checkpoint or a shortened message points at the tool, so it stays even when compaction is switched off.
  const isPointedAt =
    detailsIn(size.previous) !== undefined || snapshot.context.some(({ sourceEntry }) => rescueIn(sourceEntry));
  yield* session.declareTool(
    RECALL_TOOL,
    isPointedAt || (config.enabled && (size.previous !== undefined || size.worst > budget.ceiling)),
  );
  yield* session.declareTool(COMPACT_TOOL, yield* isOffered(situation));
});

/** Accepts the call, which the next boundary carries out, or says what to do instead. */
export const callCompact = Effect.fnUntraced(function* (
  message: string,
): Effect.fn.Return<string, ToolFailed | NoModel, ObserverServices> {
  const situation = yield* measureContext();
  const entry = lastReply(situation.snapshot);
  const reply = entry && replyIn(entry);
  const { setbacks } = Attempts.fold(situation.snapshot.branch(), situation.budget.start);
  const refusal = [
    !(yield* isOffered(situation)) && AgentNotes.callNotDue,
    (!reply || callsOf(reply).length !== 1) && AgentNotes.callNotAlone,
    message.trim() === "" && AgentNotes.callEmpty,
    setbacks.filter(({ kind }) => kind !== "dropped").length >= situation.config.maxConsecutive &&
      AgentNotes.callExhausted,
  ].find((text) => text !== false);
  return refusal ? yield* new ToolFailed({ message: refusal }) : AgentNotes.callAccepted;
});

/** The answer to a `compact` call: the model's own note, or why there was no compaction. */
export const answerTo = ({ message, outcome }: Attempts.Call): Note => ({
  customType: MessageType.handoff,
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
