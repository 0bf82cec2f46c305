/** The verifier's temporary folder. Its name holds the owner's process id, so that an orphan can be told from one in use. */
import { basename, dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import { FileSystem } from "effect/FileSystem";
import type { PlatformError } from "effect/PlatformError";
import type * as Scope from "effect/Scope";
import { NAME } from "../../domain/Names.ts";

const OWNER = new RegExp(`^${NAME}-(\\d+)-\\w{6}$`);

/** Signal 0 only asks. Any error but ESRCH means that the process exists. */
const isGone = (pid: number): Effect.Effect<boolean> =>
  Effect.try({ try: () => process.kill(pid, 0), catch: (error) => (error as NodeJS.ErrnoException).code }).pipe(
    Effect.match({ onSuccess: () => false, onFailure: (code) => code === "ESRCH" }),
  );

const sweep = Effect.fnUntraced(function* (parent: string): Effect.fn.Return<void, PlatformError, FileSystem> {
  const fs = yield* FileSystem;
  for (const name of yield* fs.readDirectory(parent)) {
    const pid = OWNER.exec(name)?.[1];
    if (pid !== undefined && (yield* isGone(Number(pid))))
      yield* Effect.ignore(fs.remove(join(parent, name), { recursive: true }));
  }
});

/** A folder that only the user can read, holding `files`, and removed when the scope closes. Returns its real path and name. */
export const privateFolder = Effect.fn("privateFolder")(function* (
  files: ReadonlyArray<readonly [name: string, text: string]>,
): Effect.fn.Return<{ readonly path: string; readonly name: string }, PlatformError, FileSystem | Scope.Scope> {
  const fs = yield* FileSystem;
  const folder = yield* Effect.acquireRelease(fs.makeTempDirectory({ prefix: `${NAME}-${process.pid}-` }), (path) =>
    Effect.ignore(fs.remove(path, { recursive: true, force: true })),
  );
  yield* Effect.ignore(sweep(dirname(folder)));
  // An interrupted write would go on by itself, and could outlast the folder's removal.
  for (const [name, text] of files)
    yield* Effect.uninterruptible(fs.writeFileString(join(folder, name), text, { mode: 0o600 }));
  return { path: yield* fs.realPath(folder), name: basename(folder) };
});
