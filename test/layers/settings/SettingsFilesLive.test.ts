import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { expect, it } from "vitest";
import { SETTINGS_FILE } from "../../../src/domain/Names.ts";
import { SettingsFilesLive } from "../../../src/layers/settings/SettingsLive.ts";
import { Settings, SettingsFiles } from "../../../src/services/Settings.ts";
import { memoryFileSystem } from "../../../src/testing.ts";
import { agent, PROJECT_FILE } from "../../support/settings.ts";

it.each([
  [{}, { enabled: true }],
  [{ models: { "a/b": { maxTurns: 1 } } }, { enabled: true, models: { "a/b": { maxTurns: 1 } } }],
  [{ models: { "A/b": false } }, { models: { "A/b": { enabled: true } } }],
  [{ models: { "a/b": {}, "a/*": { enabled: false } } }, { models: { "a/b": {}, "a/*": { enabled: true } } }],
])("saves where it takes effect in %j, in either file", async (before, after) => {
  for (const [scope, name] of Object.entries({ user: SETTINGS_FILE, project: PROJECT_FILE })) {
    const { set, text, dir } = agent({ [name]: before });
    const saved = await set(scope, "enabled", true);
    expect(saved).toEqual({ path: `${dir}/${name}` });
    expect(JSON.parse(text(saved.path))).toEqual(after);
  }
});

it("makes the project's file with the one key, whatever the user's holds", async () => {
  const { set, text, projectPath } = agent({ [SETTINGS_FILE]: { models: { "a/b": { mode: "auto" } } } });
  expect(await set("project", "mode", "blocking")).toEqual({ path: projectPath });
  expect(text(projectPath)).toBe('{\n  "mode": "blocking"\n}\n');
});

it("says when the other file still decides", async () => {
  const { set, text, path, projectPath } = agent({
    [SETTINGS_FILE]: { models: { "a/b": { maxTurns: 1, mode: "auto" } } },
    [PROJECT_FILE]: { mode: "blocking", models: { "a/*": { maxTurns: 2 } } },
  });
  expect(await set("user", "mode", "background")).toEqual({ path, overriddenBy: projectPath });
  expect(JSON.parse(text())).toEqual({ models: { "a/b": { maxTurns: 1, mode: "background" } } });
  expect(await set("project", "maxTurns", 3)).toEqual({ path: projectPath, overriddenBy: path });
});

it("refuses an untrusted project, and an invalid file", async () => {
  const untrusted = agent({}, { isTrusted: false });
  await expect(untrusted.set("project", "mode", "auto")).rejects.toThrow(/Nothing was saved.*not trusted.*\/trust/);
  expect(existsSync(untrusted.cwd)).toBe(false);

  const invalid = agent({ [PROJECT_FILE]: "{" });
  await expect(invalid.set("project", "mode", "auto")).rejects.toThrow(`Nothing was saved. ${invalid.projectPath}`);
  expect(invalid.text(invalid.projectPath)).toBe("{");
});

it("hands the user's changes to a replaced Settings layer", async () => {
  const saves = [];
  const loaded = Effect.succeed({ file: { models: { "a/b": { mode: "auto" } } }, sources: {}, warnings: [] });
  const save = (...args) => Effect.sync(() => void saves.push(args));
  const disk = memoryFileSystem();
  const layer = Layer.provide(SettingsFilesLive("/agent"), [
    Layer.succeed(Settings, { current: loaded, reload: loaded, save }),
    disk.layer,
  ]);
  await Effect.runPromise(
    Effect.provide(
      SettingsFiles.use(({ set }) => set("user", "mode", "blocking", "a/b")),
      layer,
    ),
  );
  expect([saves, disk.entries.size]).toEqual([[[["models", "a/b", "mode"], "blocking"]], 0]);
});
