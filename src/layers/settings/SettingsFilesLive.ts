/** The user's file is written through `Settings`, so that a layer which replaces that service gets those writes. */
import * as Effect from "effect/Effect";
import { FileSystem } from "effect/FileSystem";
import * as Layer from "effect/Layer";
import { entryFor, type File, type Overrides } from "../../domain/settings/Config.ts";
import { sourceOf } from "../../domain/settings/Project.ts";
import { Settings, SettingsError } from "../../services/Settings.ts";
import { SettingsFiles, type SettingsScope } from "../../services/SettingsFiles.ts";
import { notSaved, saveValue } from "./settingsDisk.ts";
import { projectFile, type ProjectFolder, userFile } from "./settingsPaths.ts";

/** What to write where in `file`, so that `key` has `value` for the model. */
const change = (
  file: File,
  key: keyof Overrides,
  value: unknown,
  modelKey: string,
): readonly [path: ReadonlyArray<string>, value: unknown] => {
  const entry = entryFor(file, modelKey, key);
  if (entry === undefined) return [[key], value];
  return file.models?.[entry] === false ? [["models", entry], { [key]: value }] : [["models", entry, key], value];
};

const make = Effect.fnUntraced(function* (agentDir: string, project: ProjectFolder | undefined) {
  const settings = yield* Settings;
  const fs = yield* FileSystem;

  const set = Effect.fn("SettingsFiles.set")(function* (
    scope: SettingsScope,
    key: keyof Overrides,
    value: unknown,
    modelKey: string,
  ) {
    const path = scope === "user" ? userFile(agentDir) : project && projectFile(agentDir, project.cwd);
    const refuse = (why: string): SettingsError => new SettingsError({ message: `Nothing was saved: ${why}.` });
    if (!path) return yield* refuse("there is no project here. Leave out --project to change your own settings");
    if (scope === "project" && !project?.isTrusted())
      return yield* refuse(
        `this project is not trusted, so ${path} would be ignored. Run /trust and restart Pi, or leave out --project to change your own settings`,
      );
    const { file, scopes, error } = yield* settings.reload;
    if (error) return yield* notSaved({ message: error });

    yield* scope === "user"
      ? settings.save(...change(scopes?.user ?? file, key, value, modelKey))
      : saveValue(fs, path, ...change(scopes?.project ?? {}, key, value, modelKey), Effect.succeed({}));

    const after = yield* settings.reload;
    const source = after.scopes && sourceOf(after, modelKey, key);
    return source && source !== path ? { path, overriddenBy: source } : { path };
  });

  return { set };
});

/** Takes the same arguments as `SettingsLive`. */
export const SettingsFilesLive = (
  agentDir: string,
  project?: ProjectFolder,
): Layer.Layer<SettingsFiles, never, Settings | FileSystem> => Layer.effect(SettingsFiles, make(agentDir, project));
