/**
 * Reads and changes one settings file.
 *
 * A save takes a lock against other Pis, reads the file afresh, changes one value, and replaces the file in one step.
 * It keeps the user's comments, links and permissions, and never touches a file that is invalid.
 */
import { dirname, resolve } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { FileSystem } from "effect/FileSystem";
import * as Option from "effect/Option";
import type { PlatformError } from "effect/PlatformError";
import * as Predicate from "effect/Predicate";
import type * as Result from "effect/Result";
import * as Schedule from "effect/Schedule";
import type { File } from "../../domain/settings/Config.ts";
import * as Jsonc from "../../domain/settings/Jsonc.ts";
import * as Schemas from "../../domain/settings/Schemas.ts";
import * as SettingsText from "../../domain/settings/SettingsText.ts";
import { SettingsError } from "../../services/Settings.ts";
import { MAX_SETTINGS_BYTES, utf8 } from "./settingsPaths.ts";

/** As many as Linux follows. */
const MAX_LINKS = 40;

const inFile = (path: string, problem: string): SettingsError => new SettingsError({ message: `${path}: ${problem}` });

/** The system's own words, such as "EACCES: permission denied, open …". */
const causeOf = ({ reason, message }: PlatformError): string =>
  Predicate.isError(reason.cause) ? reason.cause.message : message;

const isMissing = ({ reason: { _tag, cause } }: PlatformError): boolean =>
  _tag === "NotFound" || (Predicate.hasProperty(cause, "code") && cause.code === "ENOTDIR");

/** The file's text, or undefined if there is no such file. */
export const readText = (fs: FileSystem, path: string): Effect.Effect<string | undefined, SettingsError> =>
  fs.stat(path).pipe(
    Effect.filterOrFail(
      ({ type, size }) => type === "File" && Number(size) <= MAX_SETTINGS_BYTES,
      () => inFile(path, "expected a file of at most 1 MiB"),
    ),
    Effect.andThen(fs.readFile(path)),
    Effect.flatMap((bytes) =>
      Effect.try({ try: () => utf8(bytes), catch: () => inFile(path, "it is not UTF-8, and must be saved as that") }),
    ),
    Effect.catchTag("PlatformError", (error) =>
      isMissing(error) ? Effect.undefined : Effect.fail(inFile(path, `it cannot be read (${causeOf(error)})`)),
    ),
  );

/** Names the file in what a decoder found. */
export const fromFile = <A>(
  path: string,
  decoded: Result.Result<SettingsText.Decoded<A>, string>,
): Effect.Effect<SettingsText.Decoded<A>, SettingsError> =>
  Effect.mapBoth(Effect.fromResult(decoded), {
    onFailure: (problem) => inFile(path, problem),
    onSuccess: ({ value, warnings }) => ({
      value,
      warnings: warnings.length > 0 ? [`${path}: ${warnings.join("; ")}. Correct the file; its other keys apply.`] : [],
    }),
  });

export const decodeFile = (path: string, text: string): Effect.Effect<SettingsText.Decoded<File>, SettingsError> =>
  fromFile(path, SettingsText.decode(Schemas.File, text));

/** The file that `path` leads to, even if that does not exist yet. Renaming over a link would replace the link. */
const followLinks = (fs: FileSystem, path: string, left: number = MAX_LINKS): Effect.Effect<string> =>
  fs.realPath(path).pipe(
    Effect.catch(() =>
      Effect.flatMap(Effect.all([fs.realPath(dirname(path)), fs.readLink(path)]), ([folder, link]) =>
        left > 0 ? followLinks(fs, resolve(folder, link), left - 1) : Effect.succeed(path),
      ),
    ),
    Effect.orElseSucceed(() => path),
  );

/** Replaces the file in one step, so that no reader sees half of it, and keeps its permissions, owner and links. */
const replace = Effect.fnUntraced(function* (fs: FileSystem, path: string, text: string) {
  const before = yield* fs.stat(path).pipe(Effect.orElseSucceed(() => undefined));
  const [uid, gid] = [before?.uid, before?.gid].map((id) => id && Option.getOrUndefined(id));
  // Only a write in place reaches a file's other hard links.
  if (before?.nlink && Option.exists(before.nlink, (links) => links > 1)) return yield* fs.writeFileString(path, text);
  const temporary = `${path}.${process.pid}.tmp`;
  yield* Effect.addFinalizer(() => Effect.ignore(fs.remove(temporary)));
  yield* fs.writeFileString(temporary, text, { mode: before?.mode });
  // The umask narrows a new file's mode. Not every file system has owners and modes, so these two may fail.
  if (uid !== undefined && gid !== undefined) yield* Effect.ignore(fs.chown(temporary, uid, gid));
  if (before) yield* Effect.ignore(fs.chmod(temporary, before.mode));
  yield* fs.rename(temporary, path);
});

/** A save takes milliseconds, so a lock dated this far from now, either way, was left by a Pi that was killed. */
const STALE_MS = 5000;
const patiently = Schedule.spaced("20 millis").pipe(Schedule.jittered, Schedule.upTo({ duration: 2 * STALE_MS }));

/**
 * Holds the lock on `path` until the scope closes. The lock is a folder beside the file, which only one process can
 * make. `proper-lockfile` does the same, but throws from a callback under Pi's module loader, which kills Pi.
 */
const lock = Effect.fnUntraced(function* (fs: FileSystem, path: string) {
  const folder = `${path}.saving`;
  const remove = Effect.ignore(fs.remove(folder, { recursive: true }));
  const removeIfStale = Effect.gen(function* () {
    const { mtime } = yield* fs.stat(folder);
    const now = yield* Clock.currentTimeMillis;
    if (Option.exists(mtime, (made) => Math.abs(now - made.getTime()) > STALE_MS)) yield* remove;
  });
  const take = Effect.ignore(removeIfStale).pipe(
    Effect.andThen(fs.makeDirectory(folder)),
    Effect.retry({ schedule: patiently, while: ({ reason }) => reason._tag === "AlreadyExists" }),
    Effect.catchReason("PlatformError", "AlreadyExists", () =>
      Effect.fail(
        new SettingsError({ message: `${path} is locked by another Pi. If none is running, delete ${folder}` }),
      ),
    ),
  );
  yield* Effect.acquireRelease(take, () => remove);
});

export const notSaved = ({ message }: { readonly message: string }): SettingsError =>
  new SettingsError({ message: `Nothing was saved. ${message}. When that is fixed, try again.` });

/** Sets `key` in the file, which starts from `initial` if it is absent. An invalid file is neither changed nor made. */
export const saveValue = Effect.fn("Settings.save")(
  function* (
    fs: FileSystem,
    path: string,
    key: ReadonlyArray<string>,
    value: unknown,
    initial: Effect.Effect<File, SettingsError>,
  ) {
    const target = yield* followLinks(fs, path);
    yield* fs.makeDirectory(dirname(target), { recursive: true });
    yield* lock(fs, target);
    const text = (yield* readText(fs, path)) ?? `${JSON.stringify(yield* initial, null, 2)}\n`;
    yield* decodeFile(path, text);
    const changed = Jsonc.set(text, key, value);
    yield* decodeFile(path, changed);
    if (Buffer.byteLength(changed) > MAX_SETTINGS_BYTES) return yield* inFile(path, "it would grow past 1 MiB");
    yield* replace(fs, target, changed);
  },
  Effect.scoped,
  Effect.uninterruptible,
  (saving, _fs, path) =>
    Effect.mapError(saving, (error) =>
      notSaved(error._tag === "SettingsError" ? error : inFile(path, `it cannot be written (${causeOf(error)})`)),
    ),
);
