import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { FileSystem } from "effect/FileSystem";
import { loadSettings } from "../../src/programs/refresh.ts";
import { recordingReporter, testLayer } from "../../src/testing.ts";

it.effect("tells of a settings error once, and again if it comes back after it was fixed", () => {
  const { layer, notices } = recordingReporter();
  return Effect.gen(function* () {
    const disk = yield* FileSystem;
    const counts = [];
    for (const maxTurns of ['"many"', '"many"', "5", '"many"']) {
      yield* disk.writeFileString("/agent/extensions/pi-effect-compact.json", `{ "maxTurns": ${maxTurns} }`);
      yield* loadSettings();
      counts.push(notices.length);
    }
    expect(counts).toEqual([1, 1, 1, 2]);
  }).pipe(Effect.provide(testLayer(layer)));
});
