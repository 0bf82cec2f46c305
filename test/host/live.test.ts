import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { expect, it, vi } from "vitest";
import { live } from "../../src/host/live.ts";
import { makeExtension, Settings } from "../../src/index.ts";
import { memoryFileSystem, memorySettings } from "../../src/testing.ts";

vi.mock("@earendil-works/pi-coding-agent", async (original) => ({
  ...(await original()),
  VERSION: "1.4.12",
  getAgentDir: () => "/nowhere",
}));

it("gives an older Pi one message, and registers nothing else", () => {
  const [on, notify] = [vi.fn(), vi.fn()];
  makeExtension()({ on });
  expect(on.mock.calls.map(([event]) => event)).toEqual(["session_start"]);
  on.mock.calls[0][1]({}, { hasUI: true, ui: { notify } });
  expect(notify.mock.calls).toEqual([[expect.stringMatching(/needs Pi 1.5.2 or later, and this is 1.4.12/), "error"]]);
});

it.each([
  ["settings", memorySettings({ maxTurns: 7 })],
  ["file system", memoryFileSystem({ "/nowhere/extensions/pi-effect-compact.json": '{"maxTurns": 7}' }).layer],
])("reads settings through a replaced %s layer", async (_, layer) => {
  const { file } = await Effect.runPromise(
    Effect.provide(
      Settings.use((settings) => settings.current),
      live({}, {}, layer),
    ),
  );
  expect(file).toEqual({ maxTurns: 7 });
});

it("shows a replacement layer the settings as they are now", async () => {
  const disk = memoryFileSystem({ "/nowhere/extensions/pi-effect-compact.json": '{"maxTurns": 7}' });
  let seen;
  const watcher = Layer.effectDiscard(Settings.use((settings) => Effect.sync(() => (seen = settings))));
  const program = Effect.gen(function* () {
    yield* (yield* Settings).save(["maxTurns"], 9);
    return (yield* seen.current).file;
  });
  const layer = live({}, {}, Layer.merge(watcher, disk.layer));
  expect(await Effect.runPromise(Effect.provide(program, layer))).toEqual({ maxTurns: 9 });
});
