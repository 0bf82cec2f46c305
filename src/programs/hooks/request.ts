/** What happens around each of the agent's requests. It runs on every turn, so it reads only what is in context. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import { isSame } from "../../domain/session/Messages.ts";
import { keyOf } from "../../domain/session/Models.ts";
import { COMPACT_TOOL, EntryType } from "../../domain/Names.ts";
import { capOutput, joinUserMessages } from "../../domain/context/Payload.ts";
import * as Policy from "../../domain/policy/Policy.ts";
import { UNSAVED } from "../../domain/session/Snapshot.ts";
import { type Instruction, VERSION } from "../../domain/session/Stored.ts";
import { Memory } from "../../services/Memory.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { confirm } from "../compaction/pendingCommit.ts";
import type { Services } from "../compaction/job.ts";
import { measureContext, observe, type ObserverServices, type Situation } from "../compaction/observe.ts";
import { closeLesson, rescue } from "../overflow/rescue.ts";

type Messages = ReadonlyArray<AgentMessage>;

const isDeclared = (messages: Messages, tool: string): boolean => {
  const names = (tools: ReadonlyArray<{ readonly name: string }> = []): boolean =>
    tools.some(({ name }) => name === tool);
  const last = messages.findLast(
    (message) => message.role === "system" && (names(message.toolsAdded) || names(message.toolsRemoved)),
  );
  return last?.role === "system" && names(last.toolsAdded);
};

/** Applies edits that no boundary has saved yet. Messages queued together can share a timestamp, so order decides. */
const withEdits = (messages: Messages, { size }: Situation, unsaved: ReadonlyArray<SessionBoundaryDraft>): Messages => {
  const edited = new Set(unsaved.flatMap((draft) => (draft.type === "context_edit" ? [draft.targetId] : [])));
  const patched = [...messages];
  for (const item of size.items.filter(({ id }) => edited.has(id))) {
    const twin = size.items.filter(({ message }) => isSame(message, item.message)).indexOf(item);
    const at = messages.flatMap((message, index) => (isSame(message, item.message) ? [index] : []))[twin];
    if (at !== undefined) patched[at] = item.message;
  }
  return patched;
};

/** Puts the instruction after the message that it first followed, so that every later request has the same prefix. */
const withInstruction = (messages: Messages, { snapshot, instruction }: Situation): Messages => {
  const anchor =
    instruction &&
    snapshot.context
      .slice(0, instruction.at)
      .findLast((entry) => entry.messages.length > 0)
      ?.messages.at(-1);
  if (!anchor) return messages;
  const found = messages.findLastIndex((message) => isSame(message, anchor));
  const at = found >= 0 ? found : messages.findLastIndex(({ timestamp }) => timestamp <= anchor.timestamp);
  return messages.toSpliced(at < 0 ? messages.length : at + 1, 0, {
    role: "system",
    content: instruction.text,
    timestamp: anchor.timestamp,
  });
};

/** `context_with_system`: the messages to send instead, if they differ. */
export const beforeRequest = Effect.fnUntraced(function* (
  messages: Messages,
): Effect.fn.Return<Messages | undefined, NoModel, Services> {
  const session = yield* PiSession;
  const memory = yield* Memory;
  yield* confirm;
  let situation = yield* measureContext();
  const toolDeclared = situation.mode === "model-led" && isDeclared(messages, COMPACT_TOOL);

  if (situation.mustShorten || (toolDeclared && !situation.instructed)) {
    const decision = Policy.decide(yield* observe(situation, { moment: "request", toolDeclared }));
    if (decision._tag === "Rescue") {
      const drafts = yield* rescue(situation, false);
      yield* memory.update(({ unsaved }) => ({ unsaved: [...unsaved, ...drafts] }));
    } else if (decision._tag === "AskModel") {
      yield* session.append(EntryType.instruction, {
        version: VERSION,
        text: AgentNotes.instruction,
        tokens: situation.used,
      } satisfies Instruction);
      yield* (yield* Reporter).echo(
        `Compaction required at ${situation.used} tokens: the model was told to save its state and call ${COMPACT_TOOL}.`,
      );
    }
    situation = yield* measureContext();
  }

  const { snapshot, budget, config, worst } = situation;
  const { unsaved, live } = yield* memory.get;
  const sent = unsaved.length > 0 ? withEdits(messages, situation, unsaved) : messages;
  const model = keyOf(snapshot.model);
  const leaf = snapshot.context.findLast(({ sourceEntry }) => !sourceEntry.id.startsWith(UNSAVED))?.sourceEntry.id;
  yield* memory.update({
    // Without the instruction, which must not reach a summary.
    live: {
      messages: sent,
      systemPrompt: snapshot.systemPrompt,
      model,
      leaf,
      previous: situation.size.previous?.id,
      sentAt: yield* Clock.currentTimeMillis,
      followsAnother: live?.model === model,
    },
    outputRoom: config.enabled ? Math.floor(Math.max(budget.reply, budget.window * 0.98 - worst)) : Infinity,
  });
  yield* closeLesson(situation);
  const result = toolDeclared && config.enabled ? withInstruction(sent, situation) : sent;
  return result === messages ? undefined : result;
});

/** `before_provider_request`: the payload to send instead, if it would break a limit that Pi does not know of. */
export const fitPayload = Effect.fnUntraced(function* (payload: unknown): Effect.fn.Return<unknown, never, Memory> {
  const { outputRoom, limits, live } = yield* (yield* Memory).get;
  const capped = capOutput(payload, outputRoom);
  return live && limits[live.model]?.alternates ? joinUserMessages(capped ?? payload) : capped;
});

/** `message_end`: whether the boundary after `message` could have anything to do. */
export const needsBoundary = Effect.fnUntraced(function* (
  message: AgentMessage,
): Effect.fn.Return<boolean, NoModel, ObserverServices> {
  const { unsaved } = yield* (yield* Memory).get;
  return unsaved.length > 0 || !Policy.isQuiet(yield* measureContext([{ type: "message", message }]));
});
