/** Keeps up with changes to the settings, the model and the branch. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import { COMPACT_TOOL, NAME } from "../domain/Names.ts";
import { keyOf } from "../domain/session/Models.ts";
import * as Config from "../domain/settings/Config.ts";
import { unknownModels } from "../domain/settings/UnknownModels.ts";
import type { AllServices } from "../services/AllServices.ts";
import { type NoModel, PiSession } from "../services/PiSession.ts";
import { Reporter } from "../services/Reporter.ts";
import { RunState } from "../services/RunState.ts";
import { Settings } from "../services/Settings.ts";
import { measureContext } from "./decide/measureContext.ts";
import { syncJob } from "./job/abandon.ts";
import { notifyOnce } from "./report.ts";
import { declareTools } from "./tools/declareTools.ts";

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
