/** The settings file, or while that is absent the files of the replaced extensions, which are never written. */
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import { FileSystem } from "effect/FileSystem";
import * as Layer from "effect/Layer";
import * as Record from "effect/Record";
import * as Ref from "effect/Ref";
import type * as Result from "effect/Result";
import * as Schemas from "../domain/settings/Schemas.ts";
import * as Legacy from "../domain/settings/Legacy.ts";
import { LEGACY_FILES, SETTINGS_FILE } from "../domain/Names.ts";
import * as SettingsText from "../domain/settings/SettingsText.ts";
import { type Loaded, Settings, SettingsError } from "../services/Settings.ts";
import { lock } from "./lock.ts";

const MAX_BYTES = 1024 * 1024;

const make = Effect.fnUntraced(function* (agentDir: string): Effect.fn.Return<Settings["Service"], never, FileSystem> {
  const fs = yield* FileSystem;
  const ownPath = join(agentDir, SETTINGS_FILE);
  const inFile =
    (path: string) =>
    (problem: string | { readonly message: string }): SettingsError =>
      new SettingsError({ message: `${path}: ${typeof problem === "string" ? problem : problem.message}` });

  const read = (path: string): Effect.Effect<string | undefined, SettingsError> =>
    fs.stat(path).pipe(
      Effect.filterOrFail(
        ({ type, size }) => type === "File" && Number(size) <= MAX_BYTES,
        () => "expected a file of at most 1 MiB",
      ),
      Effect.andThen(fs.readFileString(path)),
      Effect.catchIf(
        (error) => typeof error !== "string" && error.reason._tag === "NotFound",
        () => Effect.undefined,
      ),
      Effect.mapError(inFile(path)),
    );

  const decode = <A>(
    path: string,
    decoded: Result.Result<SettingsText.Decoded<A>, string>,
  ): Effect.Effect<SettingsText.Decoded<A>, SettingsError> =>
    Effect.mapBoth(Effect.fromResult(decoded), {
      onFailure: inFile(path),
      onSuccess: ({ value, warnings }) => ({
        value,
        warnings: warnings.length > 0 ? [`${path}: ${warnings.join("; ")}.`] : [],
      }),
    });

  const loadLegacy = Effect.gen(function* (): Effect.fn.Return<Loaded, SettingsError> {
    const found: Array<SettingsText.Decoded<Legacy.Translation> & { readonly path: string }> = [];
    for (const [name, reader] of Record.toEntries(Legacy.readers)) {
      const path = join(agentDir, LEGACY_FILES[name]);
      const text = yield* read(path);
      if (text !== undefined) found.push({ path, ...(yield* decode(path, reader(text))) });
    }
    return {
      ...Legacy.merge(found.map(({ path, value }) => [path, value.file])),
      warnings: found.flatMap(({ warnings }) => warnings),
      dormant: found.find(({ value }) => value.dormant)?.value.dormant,
    };
  });

  const load = Effect.fnUntraced(function* (text: string | undefined): Effect.fn.Return<Loaded, SettingsError> {
    if (text === undefined) return yield* loadLegacy;
    const { value: file, warnings } = yield* decode(ownPath, SettingsText.decode(Schemas.File, text));
    return { file, warnings, sources: Object.fromEntries(Object.keys(file).map((key) => [key, ownPath])) };
  });

  const loadOrDisable = read(ownPath).pipe(
    Effect.flatMap(load),
    Effect.catch(({ message }) =>
      Effect.succeed<Loaded>({
        file: { enabled: false },
        sources: { enabled: "an invalid file" },
        warnings: [],
        error: message,
      }),
    ),
  );
  const cache = yield* Ref.make(yield* loadOrDisable);
  const reload = Effect.tap(loadOrDisable, (loaded) => Ref.set(cache, loaded));

  const save = Effect.fnUntraced(
    function* (path: ReadonlyArray<string>, value: unknown) {
      yield* fs.makeDirectory(dirname(ownPath), { recursive: true });
      // Renaming over a link would replace the link, so the write goes to the file that it points at.
      const target = yield* fs.realPath(ownPath).pipe(Effect.orElseSucceed(() => ownPath));
      yield* lock(fs, target);
      const existing = yield* read(ownPath);
      const { file } = yield* load(existing);
      const text = existing ?? `${JSON.stringify(file, null, 2)}\n`;
      const changed = SettingsText.set(text, path, value);
      yield* load(changed);

      const mode = existing === undefined ? undefined : (yield* fs.stat(target)).mode;
      const temporary = yield* Effect.acquireRelease(Effect.succeed(`${target}.${process.pid}.tmp`), (name) =>
        Effect.ignore(fs.remove(name)),
      );
      yield* fs.writeFileString(temporary, changed, { mode });
      yield* fs.rename(temporary, target);
      yield* reload;
    },
    Effect.scoped,
    Effect.uninterruptible,
    Effect.catchTag("PlatformError", (error) => Effect.fail(inFile(ownPath)(error))),
    Effect.mapError(({ message }) => new SettingsError({ message: `Nothing was saved. ${message}` })),
  );

  return { current: Ref.get(cache), reload, save };
});

export const SettingsLive = (agentDir: string): Layer.Layer<Settings, never, FileSystem> =>
  Layer.effect(Settings, make(agentDir));
