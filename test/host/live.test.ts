import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { expect, it, vi } from "vitest";
import { live } from "../../src/host/live.ts";
import { makeExtension, SessionFiles, Settings, SettingsFiles } from "../../src/index.ts";
import { memoryFileSystem, memorySettings, testLayer } from "../../src/testing.ts";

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

it("gives a replacement layer the same settings service that the programs use", async () => {
  let seen;
  const watcher = Layer.effectDiscard(Settings.use((settings) => Effect.sync(() => (seen = settings))));
  const program = Effect.gen(function* () {
    return (yield* Settings) === seen;
  });
  expect(await Effect.runPromise(Effect.provide(program, live({}, {}, watcher)))).toBe(true);
});

it("reads saved sessions through a replaced file system", async () => {
  const disk = memoryFileSystem({ "/sessions/a.jsonl": "The canary." });
  const search = SessionFiles.use(({ mentions }) =>
    Effect.forEach(["canary", "finch"], (word) => mentions("/sessions/a.jsonl", word)),
  );
  expect(await Effect.runPromise(Effect.provide(search, live({}, {}, disk.layer)))).toEqual([true, false]);
});

it("lets a test replace the service that chooses the settings file", () => {
  const own = {};
  expect(Effect.runSync(Effect.provide(SettingsFiles, testLayer(Layer.succeed(SettingsFiles, own))))).toBe(own);
});
