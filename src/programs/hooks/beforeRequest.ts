import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as CachedPrefix from "../../domain/context/CachedPrefix.ts";
import * as Request from "../../domain/context/Request.ts";
import * as Trim from "../../domain/context/Trim.ts";
import { COMPACT_TOOL, EntryType } from "../../domain/Names.ts";
import * as Policy from "../../domain/policy/Policy.ts";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import { keyOf } from "../../domain/session/Models.ts";
import * as Pending from "../../domain/session/Pending.ts";
import { UNSAVED } from "../../domain/session/Snapshot.ts";
import { compactionId, type Instruction, VERSION } from "../../domain/session/Stored.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { measureContext } from "../compaction/measureContext.ts";
import { observe } from "../compaction/observe.ts";
import { confirmCommit } from "../compaction/pendingCommit.ts";
import { settleGuess } from "../overflow/learnLimits.ts";
import { rescue } from "../overflow/rescue.ts";

const instruct = Effect.fnUntraced(function* (tokens: number): Effect.fn.Return<void, never, AllServices> {
  const instruction: Instruction = { version: VERSION, text: AgentNotes.instruction, tokens };
  yield* (yield* PiSession).append(EntryType.instruction, instruction);
  yield* (yield* Reporter).echo(
    `Compaction required at ${tokens} tokens: the model was told to save its state and call ${COMPACT_TOOL}.`,
  );
});

/** `context_with_system`: the messages to send instead, if they differ. It runs on every turn. */
export const beforeRequest = Effect.fnUntraced(function* (
  messages: ReadonlyArray<AgentMessage>,
): Effect.fn.Return<ReadonlyArray<AgentMessage> | undefined, NoModel, AllServices> {
  const run = yield* RunState;
  yield* confirmCommit;
  let situation = yield* measureContext();
  const toolDeclared = situation.mode === "model-led" && Request.isDeclared(messages, COMPACT_TOOL);

  if (situation.mustShorten || (toolDeclared && !situation.instructed)) {
    const decision = Policy.decide(yield* observe(situation, { moment: "request", toolDeclared }));
    if (decision._tag === "Rescue") yield* run.holdEdits(yield* rescue(situation, false));
    if (decision._tag === "AskModel") yield* instruct(situation.used);
    situation = yield* measureContext();
  }

  const now = yield* Clock.currentTimeMillis;
  if (
    situation.config.enabled &&
    situation.config.trimOldResults &&
    situation.job === "none" &&
    CachedPrefix.isCold(situation.snapshot, now)
  ) {
    yield* run.holdEdits(Trim.plan(situation.size, situation.snapshot.model, true));
    situation = yield* measureContext();
  }

  const { snapshot, size, budget, config, instruction } = situation;
  const { unsaved, lastRequest } = yield* run.current;
  const edited = new Set(unsaved.flatMap((draft) => (draft.type === "context_edit" ? draft.targetId : [])));
  let sent = Pending.isPending(size.previous) ? Request.withPending(messages, snapshot.context) : messages;
  sent = Request.withEdits(sent, size.items, edited);
  if (instruction && toolDeclared && config.enabled)
    sent = Request.withInstruction(sent, snapshot.context.slice(0, instruction.at), instruction.text);
  yield* run.sent({
    messages: sent,
    edited,
    thinking: snapshot.thinking,
    tokens: size.used,
    systemPrompt: snapshot.systemPrompt,
    model: snapshot.model,
    leaf: snapshot.context.findLast(({ sourceEntry }) => !sourceEntry.id.startsWith(UNSAVED))?.sourceEntry.id,
    previous: compactionId(size.previous),
    sentAt: now,
    followsAnother: lastRequest !== undefined && keyOf(lastRequest.model) === keyOf(snapshot.model),
    outputRoom: config.enabled ? Math.floor(Math.max(budget.reply, budget.window * 0.98 - size.worst)) : Infinity,
  });
  yield* settleGuess(situation);

  return sent === messages ? undefined : sent;
});
