import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as FileSystem from "effect/FileSystem";
import * as PlatformError from "effect/PlatformError";
import { exportTo } from "../../../src/programs/commands/handoff.ts";
import { world } from "../../support/fixtures.ts";

/** Exports to a disk on which a write leaves a file and fails. Gives the refusal, and the number of files that remain. */
const exportFailing = Effect.fnUntraced(function* (_tag, words) {
  const files = new Set();
  const error = PlatformError.systemError({ _tag, module: "FileSystem", method: "writeFile", cause: new Error(words) });
  const disk = FileSystem.makeNoop({
    exists: (path) => Effect.succeed(!path.endsWith(".md")),
    writeFileString: (path) =>
      Effect.andThen(
        Effect.sync(() => files.add(path)),
        Effect.fail(error),
      ),
    remove: (path) => Effect.sync(() => files.delete(path)),
  });
  const { provide } = world({ config: { summarizer: "offline" } });
  const { message } = yield* exportTo("notes.md").pipe(
    Effect.provideService(FileSystem.FileSystem, disk),
    provide,
    Effect.flip,
  );
  return [message, files.size];
});

it.effect("leaves no half file on a full disk, and says why", () =>
  Effect.gen(function* () {
    const words = "ENOSPC: no space left on device, write";
    assert.deepStrictEqual(yield* exportFailing("Unknown", words), [`Not exported: ${words}.`, 0]);
  }),
);

it.effect("does not remove a file that someone else made meanwhile", () =>
  Effect.gen(function* () {
    assert.deepStrictEqual(yield* exportFailing("AlreadyExists", "EEXIST"), ["Not exported: EEXIST.", 1]);
  }),
);
