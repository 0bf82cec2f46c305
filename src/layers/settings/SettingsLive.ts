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
import * as Flag from "../../domain/settings/Flag.ts";
import * as Legacy from "../../domain/settings/Legacy.ts";
import * as Project from "../../domain/settings/Project.ts";
import { type Loaded, Settings, SettingsError } from "../../services/Settings.ts";
import { decodeFile, fromFile, readText, saveValue } from "./settingsDisk.ts";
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
