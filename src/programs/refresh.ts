/**
 * Keeps up with what changes outside the extension: the settings, the model, the branch, and what other extensions
 * hide from the model.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import * as Request from "../domain/context/Request.ts";
import { COMPACT_TOOL, EntryType, NAME } from "../domain/Names.ts";
import { keyOf } from "../domain/session/Models.ts";
import * as Config from "../domain/settings/Config.ts";
import { unknownModels } from "../domain/settings/Hints.ts";
import * as Forgotten from "../domain/visibility/Forgotten.ts";
import * as Masks from "../domain/visibility/Masks.ts";
import type { AllServices } from "../services/AllServices.ts";
import { type NoModel, PiSession } from "../services/PiSession.ts";
import { Reporter } from "../services/Reporter.ts";
import { RunState } from "../services/RunState.ts";
import { Settings } from "../services/Settings.ts";
import { isPutBack } from "./attached.ts";
import { syncJob } from "./job.ts";
import { notifyOnce } from "./notices.ts";
import { measureContext, type Situation } from "./situation.ts";
import { declareTools } from "./tools.ts";

/** Reads the settings again, and reports each problem once. */
export const loadSettings = Effect.fn("loadSettings")(function* () {
  const settings = yield* Settings;
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const run = yield* RunState;
  const { error, warnings, file } = yield* settings.reload;
  // An error switches compaction off, so the user hears of it again if it was fixed in between.
  const { settingsError: told } = yield* run.update(() => ({ settingsError: error }));
  if (error && error !== told)
    yield* reporter.notify(`${error}. Until that is fixed, ${NAME} leaves compaction to Pi.`, "error");
  if (warnings.length > 0) yield* notifyOnce(warnings.join("\n"), "warning");
  const unknown = file.models || file.summaryModels ? unknownModels(file, yield* session.knownModels) : [];
  if (unknown.length > 0) yield* notifyOnce(unknown.join("\n"), "warning");
});

/** Brings the job up to date, and declares the tools that now apply. `upcoming` is about to be sent. */
export const sync = Effect.fnUntraced(function* (upcoming?: AgentMessage) {
  const settings = yield* Settings;
  const measure = measureContext(upcoming ? [{ type: "message", message: upcoming }] : []);
  const measured = yield* measure;
  const situation = (yield* syncJob(measured)) ? yield* measure : measured;
  const { file } = yield* settings.current;
  const { config, mode, snapshot } = situation;
  const key = keyOf(snapshot.model);
  yield* declareTools(situation);
  const isDenied = config.enabled && config.compactAt !== false && config.mode === "model-led" && mode !== "model-led";
  if (isDenied && Config.entryFor(file, key)) {
    yield* notifyOnce(
      `${key} gets automatic compaction: model-led mode needs mid-conversation system messages and the ${COMPACT_TOOL} tool.`,
      "warning",
    );
  }
  return situation;
});

/** `model_select`, and once after start-up. */
export const refresh: Effect.Effect<void, NoModel, AllServices> = loadSettings().pipe(
  Effect.andThen(sync()),
  Effect.asVoid,
);

// Masks. A mask records what another extension's `context` hook hides from the model, so that summaries and recall hide
// it too.

/**
 * Records a mask wherever the `messages` that the hooks let through lack something that the context has. Returns true
 * if the hooks hid nothing.
 */
export const recordMasks = Effect.fnUntraced(function* (
  { size, snapshot }: Situation,
  messages: ReadonlyArray<AgentMessage>,
) {
  const session = yield* PiSession;
  const run = yield* RunState;
  const { unsaved, lastRequest } = yield* run.current;
  const edited = Request.editedBy(unsaved);
  const { context } = snapshot;
  // Entries that no request has carried yet are found by their position and not by their time, since a queued message
  // has the time at which it was typed.
  const read = context.findLastIndex(({ sourceEntry }) => sourceEntry.id === lastRequest?.wholeLeaf) + 1;
  const unread = new Set(context.slice(read).map(({ sourceEntry }) => sourceEntry.id));
  const items = size.items.filter(({ id }) => !edited.has(id));
  const { masks, isWhole } = Masks.compare(
    items,
    messages.filter((message) => !isPutBack(message)),
    Masks.on(context),
    unread,
  );
  yield* Effect.forEach(masks, (mask) => session.append(EntryType.mask, mask));
  return isWhole;
});

/** Records what hooks after this extension's own hid. `messages` is what the last of them let through. */
export const recordLaterMasks = Effect.fnUntraced(function* (messages: ReadonlyArray<AgentMessage>) {
  const run = yield* RunState;
  yield* run.update(({ lastRequest: last }) => ({
    lastRequest: last && { ...last, messages, wholeLeaf: last.wholeLeafBefore },
  }));
  const situation = yield* measureContext();
  // This extension took the forgotten text out itself, and an unforget must be able to bring it back.
  const items = Forgotten.filterOn(situation.snapshot.branch())(situation.size.items);
  yield* recordMasks({ ...situation, size: { ...situation.size, items } }, messages);
});

/**
 * Masks are normally learnt from the agent's requests, because the hooks keep state and should not run more often than
 * that. In a session that has sent no request yet, this runs the hooks once. Call it before anything is summarized.
 */
export const learnMasks = Effect.gen(function* () {
  const session = yield* PiSession;
  const run = yield* RunState;
  const { lastRequest } = yield* run.current;
  if (lastRequest) return;
  const situation = yield* measureContext();
  const { context, canCommit } = situation.snapshot;
  const newest = situation.size.items.at(-1)?.id;
  if (!canCommit || !situation.config.enabled || !(yield* run.isFirst(`masks up to ${newest}`))) return;
  yield* recordMasks(situation, yield* session.runContextHooks(context.flatMap(({ messages }) => messages)));
});
