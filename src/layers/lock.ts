import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { FileSystem } from "effect/FileSystem";
import * as Option from "effect/Option";
import type { PlatformError } from "effect/PlatformError";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";

/** A save takes milliseconds, so a lock this old was left by a Pi that was killed. */
const STALE_MS = 5000;

const patiently = Schedule.spaced("20 millis").pipe(Schedule.jittered, Schedule.upTo({ duration: 2 * STALE_MS }));

/**
 * Holds `<path>.lock`, a folder, until the scope closes: only one process can create it.
 * `proper-lockfile` does the same, but throws from a callback under Pi's module loader, which kills Pi.
 */
export const lock = (fs: FileSystem, path: string): Effect.Effect<void, PlatformError, Scope.Scope> => {
  const folder = `${path}.lock`;
  const release = Effect.ignore(fs.remove(folder, { recursive: true }));
  const clearIfStale = Effect.gen(function* () {
    const { mtime } = yield* fs.stat(folder);
    const now = yield* Clock.currentTimeMillis;
    if (Option.exists(mtime, (time) => now - time.getTime() > STALE_MS)) yield* release;
  }).pipe(Effect.ignore);
  const acquire = fs.makeDirectory(folder).pipe(
    Effect.tapError(() => clearIfStale),
    Effect.retry({ schedule: patiently, while: ({ reason }) => reason._tag === "AlreadyExists" }),
  );
  return Effect.acquireRelease(acquire, () => release);
};
