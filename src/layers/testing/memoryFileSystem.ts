/** A file system in memory, for tests of the settings and of exports. */
import { dirname, sep } from "node:path";
import * as ByteSize from "effect/ByteSize";
import * as Effect from "effect/Effect";
import * as FileSystem from "effect/FileSystem";
import type * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as PlatformError from "effect/PlatformError";

export interface MemoryFileSystem {
  readonly layer: Layer.Layer<FileSystem.FileSystem>;
  /** Text by absolute path. A folder is `null`. */
  readonly entries: Map<string, string | null>;
}

const fail = (_tag: PlatformError.SystemErrorTag, path: string): Effect.Effect<never, PlatformError.PlatformError> =>
  Effect.fail(PlatformError.systemError({ _tag, module: "FileSystem", method: "memory", pathOrDescriptor: path }));

/** The operations that this package uses. With `readOnly`, each write fails as on an unwritable disk. */
export const memoryFileSystem = (
  files: Readonly<Record<string, string>> = {},
  { readOnly = false }: { readonly readOnly?: boolean } = {},
): MemoryFileSystem => {
  const entries = new Map<string, string | null>(Object.entries(files));
  const find = (path: string): Effect.Effect<string | null, PlatformError.PlatformError> =>
    Effect.suspend(() => (entries.has(path) ? Effect.succeed(entries.get(path) ?? null) : fail("NotFound", path)));
  const read = (path: string): Effect.Effect<string, PlatformError.PlatformError> =>
    Effect.flatMap(find(path), (text) => (text === null ? fail("BadResource", path) : Effect.succeed(text)));
  const put = (path: string, text: string | null): Effect.Effect<void, PlatformError.PlatformError> =>
    readOnly ? fail("PermissionDenied", path) : Effect.sync(() => void entries.set(path, text));
  const remove = (path: string): Effect.Effect<void> =>
    Effect.sync(() =>
      [...entries.keys()]
        .filter((each) => each === path || each.startsWith(path + sep))
        .forEach((each) => entries.delete(each)),
    );

  const layer = FileSystem.layerNoop({
    remove,
    writeFileString: put,
    readFileString: read,
    readFile: (path) => Effect.map(read(path), (text) => new TextEncoder().encode(text)),
    realPath: (path) => Effect.as(find(path), path),
    rename: (from, to) => Effect.flatMap(find(from), (text) => Effect.andThen(put(to, text), remove(from))),
    readDirectory: (path) =>
      Effect.sync(() =>
        [...entries.keys()].filter((each) => dirname(each) === path).map((each) => each.slice(path.length + 1)),
      ),
    makeDirectory: (path, options) =>
      Effect.suspend(() => (entries.has(path) && !options?.recursive ? fail("AlreadyExists", path) : put(path, null))),
    stat: (path) =>
      Effect.map(find(path), (text) => {
        const info = {
          type: text === null ? "Directory" : "File",
          size: ByteSize.bytes(Buffer.byteLength(text ?? "")),
          mode: 0o600,
          mtime: Option.none(),
        };
        return info as Partial<FileSystem.File.Info> as FileSystem.File.Info;
      }),
  });
  return { layer, entries };
};
