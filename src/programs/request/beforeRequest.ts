/**
 * What happens to each of the agent's requests on its way out. `beforeRequest` shortens what would not fit and adds
 * what the branch does not hold, and `fitPayload` then corrects the request in its wire format.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Pointers from "../../domain/checkpoint/Pointers.ts";
import * as Budget from "../../domain/context/Budget.ts";
import * as CachedPrefix from "../../domain/context/CachedPrefix.ts";
import * as Request from "../../domain/context/Request.ts";
import * as Shorten from "../../domain/context/Shorten.ts";
import type { Shortening } from "../../domain/context/Shorten.ts";
import * as Trim from "../../domain/context/Trim.ts";
import * as Format from "../../domain/Format.ts";
import { COMPACT_TOOL, EntryType, RECALL_TOOL } from "../../domain/Names.ts";
import * as Policy from "../../domain/policy/Policy.ts";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import { alternateRoles, fitOutput, modelIn } from "../../domain/provider/Payload.ts";
import { keyOf } from "../../domain/session/Models.ts";
import { UNSAVED } from "../../domain/session/Snapshot.ts";
import { compactionId, dropIn, type Instruction, type Rescue, VERSION } from "../../domain/session/Stored.ts";
import * as Reasons from "../../domain/views/Reasons.ts";
import * as Drops from "../../domain/visibility/Drops.ts";
import * as Masks from "../../domain/visibility/Masks.ts";
import { ModelLimits } from "../../services/ModelClient.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { keepWords } from "../checkpoint.ts";
import { recordMasks } from "../refresh.ts";
import { measureContext, observe, type Situation } from "../situation.ts";
import { noticeTruncation } from "./checkUsage.ts";

/**
 * A rescue shortens messages so that a request fits. This returns the entries that save the edits and tell the user.
 * With `retry`, the failed request is then sent again.
 */
export const rescue = Effect.fn("rescue")(function* ({ edits, ...rest }: Shortening, retry: boolean = false) {
  const reporter = yield* Reporter;
  const data: Rescue = { version: VERSION, edited: edits.map(({ targetId }) => targetId), retry, ...rest };
  yield* reporter.echo(data.notice);
  const record: SessionBoundaryDraft = { type: "custom", customType: EntryType.rescue, data };
  return [...edits, record];
});

type Messages = ReadonlyArray<AgentMessage>;

const instruct = Effect.fnUntraced(function* (tokens: number) {
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const instruction: Instruction = { version: VERSION, text: AgentNotes.instruction, tokens };
  yield* session.append(EntryType.instruction, instruction);
  yield* reporter.echo(
    `Compaction required at ${Format.tokens(tokens)} tokens: the model was told to save its state and call ${COMPACT_TOOL}.`,
  );
});

/** Keeps edits that were made for one request until the next boundary, where Pi can save them. */
const holdEdits = Effect.fnUntraced(function* (drafts: ReadonlyArray<SessionBoundaryDraft>) {
  const run = yield* RunState;
  yield* run.update(({ unsaved }) => ({ unsaved: [...unsaved, ...drafts] }));
});

/**
 * Shortens this request. Other extensions' hooks have already run, so the shorter texts are made from what those hooks
 * let through, and not from the stored messages.
 */
const shortenAsShown = Effect.fnUntraced(function* (situation: Situation) {
  const { size, snapshot } = situation;
  const items = Masks.asShown(size.items, Masks.on(snapshot.context));
  const shortening = Shorten.plan({ ...situation, size: { ...size, items } });
  if (shortening.edits.length > 0) yield* holdEdits(yield* rescue(shortening));
});

/** Does what must be done before this request goes, and returns the situation after it. */
const prepareContext = Effect.fnUntraced(function* (measured: Situation, messages: Messages, now: number) {
  const reporter = yield* Reporter;
  const run = yield* RunState;
  let situation = measured;
  const { config, mode, snapshot } = situation;
  const { lastRequest } = yield* run.current;
  if (!config.enabled) return situation;
  if (yield* keepWords(situation)) situation = yield* measureContext();

  if (config.trimOldResults && !situation.mayTrim && (yield* run.isFirst("trim")))
    yield* reporter.notify(`trimOldResults does nothing while the ${RECALL_TOOL} tool is turned off.`, "warning");
  // With the cache already cold, a trim costs nothing.
  if (situation.mayTrim && situation.job === "none" && CachedPrefix.isCold(snapshot, now, lastRequest?.sentAt)) {
    yield* holdEdits(Trim.plan(situation.size, snapshot.model, true));
    situation = yield* measureContext();
  }
  const toolDeclared = mode === "model-led" && Request.isDeclared(messages, COMPACT_TOOL);
  if (situation.mustShorten || (toolDeclared && !situation.instructed)) {
    const decision = Policy.decide(yield* observe(situation, { moment: "request" }));
    if (decision._tag === "Rescue") yield* shortenAsShown(situation);
    if (decision._tag === "AskModel") yield* instruct(situation.used);
    situation = yield* measureContext();
  }
  const overhead = Reasons.forOverhead(situation.size, situation.budget);
  if (overhead && (yield* run.isFirst(`overhead ${keyOf(snapshot.model)}`)))
    yield* reporter.notify(`${overhead}.`, "warning");
  return situation;
});

/**
 * `context_with_system`: the messages to send instead, if they differ. It runs on every turn, and once more after a
 * tool is aborted.
 */
export const beforeRequest = Effect.fnUntraced(function* (given: Messages) {
  const session = yield* PiSession;
  const run = yield* RunState;
  const now = yield* Clock.currentTimeMillis;
  const measured = yield* measureContext();
  const entries = measured.snapshot.context.map(({ sourceEntry }) => sourceEntry);
  const messages = entries.some(dropIn) ? Drops.inMessages(given, entries, yield* session.hasTool(RECALL_TOOL)) : given;
  const isWhole = yield* recordMasks(measured, messages);
  // New masks are on the branch only now, and the user's words must be read through them.
  const situation = yield* prepareContext(isWhole ? measured : yield* measureContext(), messages, now);
  const { snapshot, size, budget, config, instruction } = situation;
  const { unsaved, lastRequest } = yield* run.current;

  const edited = Request.editedBy(unsaved);
  let sent = Request.withWords(Request.withEdits(messages, snapshot.context, edited), snapshot.context);
  if (!situation.canRecall) sent = Pointers.without(sent, snapshot.context);
  if (
    size.reported === 0 &&
    snapshot.context.some(({ sourceEntry }) => sourceEntry.type === "context_edit" || dropIn(sourceEntry))
  )
    sent = Request.withoutUsage(sent);
  if (instruction && config.enabled && Request.isDeclared(messages, COMPACT_TOOL))
    sent = Request.withInstruction(sent, snapshot.context.slice(0, instruction.at), instruction.text);

  const leaf = snapshot.context.findLast(({ sourceEntry }) => !sourceEntry.id.startsWith(UNSAVED))?.sourceEntry.id;
  const request: CachedPrefix.CachedPrefix = {
    messages: sent,
    edited,
    thinking: snapshot.thinking,
    tokens: size.used,
    bytes: size.bytes,
    model: snapshot.model,
    isRouted: snapshot.isRouted ?? false,
    leaf,
    previous: compactionId(size.previous),
    sentAt: now,
    wholeLeaf: isWhole ? leaf : lastRequest?.wholeLeaf,
    wholeLeafBefore: lastRequest?.wholeLeaf,
    followsAnother: lastRequest !== undefined && keyOf(lastRequest.model) === keyOf(snapshot.model),
    outputRoom: config.enabled ? Budget.outputRoom(budget, size.worst) : Infinity,
    outputFloor: config.enabled && size.reported === 0 && size.worst < budget.hardLimit ? Math.floor(budget.reply) : 0,
  };
  yield* run.update(() => ({ lastRequest: request }));
  if (config.enabled && isWhole) yield* noticeTruncation(situation);
  return sent === given ? undefined : sent;
});

/**
 * `before_provider_request`: the payload to send instead, if it would break a limit that Pi does not know of. When Pi
 * repeats a request only to keep the cache warm, nobody reads the reply, so its output limit is never raised.
 */
export const fitPayload = Effect.fnUntraced(function* (payload: unknown, isWarming: boolean = false) {
  const run = yield* RunState;
  const modelLimits = yield* ModelLimits;
  const { lastRequest } = yield* run.current;
  if (!lastRequest) return undefined;
  // The limits are those of the model that answered last, and a router may have chosen another.
  if (lastRequest.isRouted && modelIn(payload) !== lastRequest.model.id) return undefined;
  const { alternates } = yield* modelLimits.of(lastRequest.model);
  const sized = fitOutput(payload, isWarming ? 0 : lastRequest.outputFloor, lastRequest.outputRoom);
  const fitted = alternates ? alternateRoles(sized) : sized;
  return fitted === payload ? undefined : fitted;
});
