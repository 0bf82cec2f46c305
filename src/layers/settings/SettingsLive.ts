/**
 * The settings in force: the user's file, then a trusted project's, then the `--compaction` flag, each laid over those
 * before it. While the user's file is absent, the files of the replaced extensions stand in for it. Neither those files
 * nor the flag's values are ever written.
 */
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { FileSystem } from "effect/FileSystem";
import * as Layer from "effect/Layer";
import * as Record from "effect/Record";
import * as Ref from "effect/Ref";
import { FLAG, LEGACY_FILES } from "../../domain/Names.ts";
import { entryFor, type File, type Overrides } from "../../domain/settings/Config.ts";
import * as Flag from "../../domain/settings/Flag.ts";
import * as Legacy from "../../domain/settings/Legacy.ts";
import * as Project from "../../domain/settings/Project.ts";
import { sourceOf } from "../../domain/settings/Project.ts";
import { type Loaded, Settings, SettingsError, SettingsFiles, type SettingsScope } from "../../services/Settings.ts";
import { decodeFile, fromFile, notSaved, readText, saveValue } from "./settingsDisk.ts";
import { projectFile, type ProjectFolder, userFile } from "./settingsPaths.ts";

const FROM_FLAG = `--${FLAG}`;

const addFlag = Effect.fnUntraced(function* (files: Loaded, flag: string | undefined) {
  if (flag === undefined) return files;
  const { value, warnings } = yield* Effect.mapError(
    Effect.fromResult(Flag.decode(flag)),
    (problem) => new SettingsError({ message: `${FROM_FLAG}: ${problem}` }),
  );
  return {
    ...files,
    ...Project.over(files, FROM_FLAG, value),
    scopes: files.scopes ?? { user: files.file, project: {} },
    warnings: [...files.warnings, ...warnings.map((warning) => `${FROM_FLAG}: ${warning}.`)],
  };
});

const make = Effect.fnUntraced(function* (
  agentDir: string,
  project: ProjectFolder | undefined,
  flag: string | undefined,
) {
  const fs = yield* FileSystem;
  const userPath = userFile(agentDir);

  const loadOlder = Effect.fnUntraced(function* (invalid: "fails" | "is skipped") {
    const found = [];
    for (const [name, reader] of Record.toEntries(Legacy.readers)) {
      const path = join(agentDir, LEGACY_FILES[name]);
      const read = Effect.flatMap(readText(fs, path), (text) =>
        text === undefined ? Effect.undefined : fromFile(path, reader(text)),
      );
      const decoded = yield* invalid === "fails" ? read : Effect.orElseSucceed(read, () => undefined);
      if (decoded) found.push({ path, ...decoded });
    }
    return {
      ...Legacy.merge(found.map(({ path, value }) => [path, value.file])),
      warnings: found.flatMap(({ warnings }) => warnings),
      dormant: found.find(({ value }) => value.dormant)?.value.dormant,
    };
  });

  const loadUser = Effect.gen(function* () {
    const text = yield* readText(fs, userPath);
    if (text === undefined) return yield* loadOlder("fails");
    const { value, warnings } = yield* decodeFile(userPath, text);
    const leftBehind = Legacy.leftBehind(yield* loadOlder("is skipped"), value, userPath);
    return { ...Project.from(userPath, value), warnings: [...warnings, ...leftBehind] };
  });

  const addProject = Effect.fnUntraced(function* (user: Loaded) {
    const path = project && projectFile(agentDir, project.cwd);
    if (!path) return user;
    if (!project.isTrusted()) {
      const ignored = `${path} is ignored, because this project is not trusted. To use it, run /trust and restart Pi, or start Pi with --approve.`;
      return (yield* Effect.isSuccess(fs.stat(path))) ? { ...user, warnings: [...user.warnings, ignored] } : user;
    }
    const text = yield* readText(fs, path);
    if (text === undefined) return user;
    const { value, warnings } = yield* decodeFile(path, text);
    return {
      ...user,
      ...Project.over(user, path, value),
      scopes: { user: user.file, project: value },
      warnings: [...user.warnings, ...warnings],
    };
  });

  const load = loadUser.pipe(
    Effect.flatMap(addProject),
    Effect.flatMap((files) => addFlag(files, flag)),
    Effect.catch(({ message }) =>
      Effect.succeed<Loaded>({
        file: { enabled: false },
        sources: { enabled: "an invalid file" },
        warnings: [],
        error: message,
      }),
    ),
    Effect.withSpan("Settings.load"),
  );
  const cache = yield* Ref.make(yield* load);
  const reload = Effect.tap(load, (loaded) => Ref.set(cache, loaded));
  const inherited = Effect.map(loadOlder("fails"), ({ file }) => file);

  return Settings.of({
    current: Ref.get(cache),
    reload,
    save: (key, value) =>
      saveValue(fs, userPath, key, value, inherited).pipe(
        Effect.andThen(reload),
        Effect.asVoid,
        Effect.uninterruptible,
      ),
  });
});

/** Without `project`, only the user's settings are read. `flag` is the value of `--compaction`. */
export const SettingsLive = (
  agentDir: string,
  project?: ProjectFolder,
  flag?: string,
): Layer.Layer<Settings, never, FileSystem> => Layer.effect(Settings, make(agentDir, project, flag));

// `SettingsFiles`. It writes the user's file through `Settings`, so that a layer which replaces that service gets those
// writes.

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

const makeFiles = Effect.fnUntraced(function* (agentDir: string, project: ProjectFolder | undefined) {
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

/** `agentDir` and `project` must be those that `SettingsLive` was given. */
export const SettingsFilesLive = (
  agentDir: string,
  project?: ProjectFolder,
): Layer.Layer<SettingsFiles, never, Settings | FileSystem> =>
  Layer.effect(SettingsFiles, makeFiles(agentDir, project));
