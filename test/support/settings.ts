import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { onTestFinished } from "vitest";
import { LEGACY_FILES, SETTINGS_FILE } from "../../src/domain/Names.ts";
import { SettingsFilesLive, SettingsLive } from "../../src/layers/settings/SettingsLive.ts";
import { Settings, SettingsFiles } from "../../src/services/Settings.ts";

export const PROJECT_FILE = `project/.pi/${SETTINGS_FILE}`;

/** An agent folder on disk, with a project inside it. `files` go by their path or by an older extension's name. */
export const agent = (files = {}, { isTrusted = true } = {}) => {
  const dir = mkdtempSync(join(tmpdir(), "settings-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  mkdirSync(join(dir, "extensions"));
  for (const [name, content] of Object.entries(files)) {
    const path = join(dir, LEGACY_FILES[name] ?? name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  }
  const project = { cwd: join(dir, "project"), isTrusted: () => isTrusted };
  const layer = SettingsFilesLive(dir, project).pipe(
    Layer.provideMerge(SettingsLive(dir, project)),
    Layer.provide(NodeFileSystem.layer),
  );
  const run = (program) => Effect.runPromise(Effect.provide(program, layer));
  const use = (program) => run(Settings.use(program));
  const path = join(dir, SETTINGS_FILE);
  return {
    dir,
    cwd: project.cwd,
    path,
    projectPath: join(dir, PROJECT_FILE),
    use,
    load: () => use((settings) => settings.current),
    save: (key, value) => use((settings) => settings.save(key.split("."), value)),
    set: (scope, key, value) => run(SettingsFiles.use(({ set }) => set(scope, key, value, "a/b"))),
    text: (file = path) => readFileSync(file, "utf8"),
  };
};

export const own = (content) => agent({ [SETTINGS_FILE]: content });
