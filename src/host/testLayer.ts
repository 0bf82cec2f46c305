/**
 * Puts the layers for tests together. Pi, the model, the disk and the user are fakes, and all else is the live layer.
 */
import { join, resolve } from "node:path";
import * as Layer from "effect/Layer";
import { SETTINGS_FILE } from "../domain/Names.ts";
import type * as Config from "../domain/settings/Config.ts";
import { SettingsFilesLive, SettingsLive } from "../layers/settings/SettingsLive.ts";
import { memoryFileSystem } from "../layers/testing/memoryFileSystem.ts";
import { memorySession, memorySessionFiles } from "../layers/testing/memorySession.ts";
import { recordingReporter, scriptedEditor } from "../layers/testing/recordingReporter.ts";
import { scriptedModel } from "../layers/testing/scriptedModel.ts";
import type { AllServices } from "../services/AllServices.ts";
import type { Settings } from "../services/Settings.ts";
import { Subagent } from "../services/Subagent.ts";
import { inProcess } from "./live.ts";

const agentDir = resolve("/agent");

/** Settings that are checked and saved as the real ones are, in a file that exists only in memory. */
export const memorySettings = (file: Config.File = {}): Layer.Layer<Settings> => {
  return Layer.provide(
    SettingsLive(agentDir),
    memoryFileSystem({ [join(agentDir, SETTINGS_FILE)]: JSON.stringify(file) }).layer,
  );
};

/** A sub-agent that consists of the function `run`. It makes no request unless `run` does. */
export const scriptedSubagent = (run: Subagent["Service"]["run"]): Layer.Layer<Subagent> =>
  Layer.succeed(Subagent, { run });

/**
 * Every service, with nothing outside the process behind it. Each of `layers` replaces the service that it provides.
 */
export const testLayer = (...layers: ReadonlyArray<Layer.Layer<never>>): Layer.Layer<AllServices> => {
  const own = Layer.mergeAll(Layer.empty, ...layers);
  const fakes = Layer.mergeAll(
    memorySession().layer,
    scriptedModel().layer,
    memoryFileSystem().layer,
    memorySessionFiles({}),
    recordingReporter().layer,
    scriptedEditor(),
    inProcess,
  );
  // `own` holds the caller's services. It is merged in after each level, so that the later levels use its services.
  const withSettings = SettingsLive(agentDir).pipe(Layer.provideMerge(Layer.merge(fakes, own)), Layer.merge(own));
  return SettingsFilesLive(agentDir).pipe(Layer.provideMerge(withSettings), Layer.merge(own));
};
