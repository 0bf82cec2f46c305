import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import { FileSystem } from "effect/FileSystem";
import * as TestClock from "effect/testing/TestClock";
import { saveValue } from "../../../src/layers/settings/settingsDisk.ts";
import { memoryFileSystem } from "../../../src/testing.ts";

/** Starts a save while another Pi holds the lock. */
const saveWhileLocked = Effect.gen(function* () {
  const { layer, entries } = memoryFileSystem({ "/x/a.json": "{}", "/x/a.json.saving": "" });
  const save = FileSystem.use((fs) => saveValue(fs, "/x/a.json", ["mode"], "auto", Effect.succeed({})));
  return { entries, saving: yield* save.pipe(Effect.provide(layer), Effect.forkChild) };
});

it.effect("waits for the lock, and keeps what its holder saved", () =>
  Effect.gen(function* () {
    const { entries, saving } = yield* saveWhileLocked;
    yield* TestClock.adjust("1 second");
    entries.set("/x/a.json", '{"maxTurns": 3}').delete("/x/a.json.saving");
    yield* TestClock.adjust("1 second");
    yield* Fiber.join(saving);
    expect(JSON.parse(entries.get("/x/a.json"))).toEqual({ mode: "auto", maxTurns: 3 });
    expect(entries.has("/x/a.json.saving")).toBe(false);
  }),
);

it.effect("says what to do when the lock is never let go, and leaves it", () =>
  Effect.gen(function* () {
    const { entries, saving } = yield* saveWhileLocked;
    yield* TestClock.adjust("11 seconds");
    expect((yield* Effect.flip(Fiber.join(saving))).message).toContain(
      "/x/a.json is locked by another Pi. If none is running, delete /x/a.json.saving",
    );
    expect([entries.get("/x/a.json"), entries.has("/x/a.json.saving")]).toEqual(["{}", true]);
  }),
);
