import {
  chmodSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { describe, expect, it, onTestFinished } from "vitest";
import { resolve } from "../../src/domain/settings/Config.ts";
import { LEGACY_FILES, SETTINGS_FILE } from "../../src/domain/Names.ts";
import { Settings, SettingsLive } from "../../src/index.ts";

const agent = (files = {}) => {
  const dir = mkdtempSync(join(tmpdir(), "settings-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  mkdirSync(join(dir, "extensions"));
  for (const [name, content] of Object.entries(files))
    writeFileSync(
      join(dir, LEGACY_FILES[name] ?? name),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  const use = (program) =>
    Effect.runPromise(Effect.provide(Settings.use(program), Layer.provide(SettingsLive(dir), NodeFileSystem.layer)));
  const path = join(dir, SETTINGS_FILE);
  return {
    dir,
    path,
    load: () => use((settings) => settings.current),
    save: (key, value) => use((settings) => settings.save(key.split("."), value)),
    text: () => readFileSync(path, "utf8"),
  };
};
const own = (content) => agent({ [SETTINGS_FILE]: content });

describe("reading", () => {
  it.each([
    ['\uFEFF{\r\n\t"maxTurns": 20\r\n}\r\n', { maxTurns: 20 }],
    ['/* mine */ {"maxTurns": " 20 ", // twenty\n}', { maxTurns: 20 }],
    [
      '{"summarizer": " One Pass ", "mode": "MODEL_LED", "enabled": "False"}',
      { summarizer: "one-pass", mode: "model-led", enabled: false },
    ],
    ['{"compactAt": "75 %"}', { compactAt: "75%" }],
    ['{"compactAt": "200 K"}', { compactAt: "200k" }],
    ['{"compactAt": "200,000"}', { compactAt: 200_000 }],
    ['{"compactAt": "Off", "summaryThinking": "Off"}', { compactAt: false, summaryThinking: "off" }],
    [
      '{"resumeMessage": "Go ON,  42", "summaryModels": " Acme/Big-1 "}',
      { resumeMessage: "Go ON,  42", summaryModels: ["Acme/Big-1"] },
    ],
    ['{"retry": {"factor": "1.5"}, "models": {"a/b": "false"}}', { retry: { factor: 1.5 }, models: { "a/b": false } }],
    ['{"$schema": "x.json", "maxRetainedTokens": null}', { $schema: "x.json" }],
    ["", {}],
    ["// nothing yet", {}],
  ])("reads %j", async (content, file) => {
    expect(await own(content).load()).toMatchObject({ warnings: [] });
    expect((await own(content).load()).file).toEqual(file);
  });

  it.each([
    ['{"maxTurns": -1}', '"maxTurns": expected a whole number from 1'],
    ['{"compactAt": 80}', '"compactAt": expected "auto", a percentage such as "80%"'],
    ['{"compactAt": "150%"}', 'got "150%"'],
    ['{"maxRetainedTokens": "200.000"}', 'got "200.000"'],
    ['{"stallTimeoutMs": "3 min"}', '"stallTimeoutMs"'],
    ['{"models": {"a/b": {"retry": {"factor": 0}}}}', '"models.a/b.retry.factor": expected a number, 1 or more'],
    ['{"mode": "fast"}', 'one of "auto", "background"'],
    ["{\n  “mode”: 1}", "line 2, column 3"],
    ["[]", "expected an object"],
    [Buffer.from("\uFEFF{}", "utf16le"), "UTF-8"],
    ["[".repeat(200_000), "nests too deeply"],
    [" ".repeat(2_000_000), "at most 1 MiB"],
  ])("names the cause of a bad file, and leaves compaction to Pi (%#)", async (content, cause) => {
    const { load, path } = own(content);
    const { error, file } = await load();
    expect(error).toContain(path);
    expect(error).toContain(cause);
    expect(file).toEqual({ enabled: false });
  });

  it("warns of unknown and repeated keys by name, and applies the rest", async () => {
    const { warnings, file } = await own(
      '{"retry": {"maxRetrys": 1}, "maxTurns": 1, "maxTurns": 2, "__proto__": {}}',
    ).load();
    expect(warnings[0]).toMatch(/"retry.maxRetrys".*"maxTurns" is set twice.*"__proto__"/);
    expect(file).toEqual({ retry: {}, maxTurns: 2 });
  });

  it("lays one model's settings over the shared ones, key by key", () => {
    const file = { retry: { factor: 5 }, models: { "A/b": { retry: { maxRetries: 9 } }, "c/d": false } };
    expect(resolve(file, "a/b").retry).toMatchObject({ factor: 5, maxRetries: 9, baseDelayMs: 2000 });
    expect([resolve(file, "c/d").enabled, resolve(file, "e/f").enabled]).toEqual([false, true]);
  });
});

describe("the older files", () => {
  it.each([
    [{ "pi-safe-compact": { maxTurns: 9 } }, { maxTurns: 9 }],
    [{ "pi-loop-compact": {} }, { compactAt: "85%" }],
    [{ "pi-loop-compact": { version: 1, enabled: false, resume: false } }, { compactAt: false, resume: "never" }],
    [{ "pi-context-roll": { thresholdTokens: null, thresholdPercent: null } }, { compactAt: false }],
    [
      { "pi-context-roll": { thresholdTokens: 90_000, resumeMessage: "On." } },
      { compactAt: 90_000, resumeMessage: "On." },
    ],
    [{ "pi-compact-assistant": {} }, { mode: "model-led", compactAt: "80%" }],
    [
      {
        "pi-compact-assistant": { default: false, models: { "a/b": { compactAt: 5000, prepareAt: 1 }, "c/d": false } },
      },
      { mode: "model-led", compactAt: false, models: { "a/b": { compactAt: 5000 }, "c/d": { compactAt: false } } },
    ],
    [{ "pi-loop-compact": {}, "pi-context-roll": { thresholdPercent: 70 } }, { compactAt: "70%" }],
    [{ "pi-loop-compact": {}, "pi-context-roll": { enabled: false, thresholdPercent: 70 } }, { compactAt: "85%" }],
    [{ "pi-loop-compact": {}, [SETTINGS_FILE]: {} }, {}],
  ])("translates %j", async (files, file) => {
    expect((await agent(files).load()).file).toEqual(file);
  });

  it("names an invalid one", async () => {
    expect((await agent({ "pi-loop-compact": { threshold: 400 } }).load()).error).toMatch(
      /pi-loop-compact.json: "threshold": expected a percentage/,
    );
  });

  it("carries their values into the first save, and leaves them as they are", async () => {
    const { save, text, dir } = agent({
      "pi-context-roll": '{"thresholdPercent":70}',
      "pi-safe-compact": { maxTurns: 9 },
    });
    await save("mode", "blocking");
    expect(JSON.parse(text())).toEqual({ maxTurns: 9, compactAt: "70%", mode: "blocking" });
    expect(readFileSync(join(dir, "context-roll.json"), "utf8")).toBe('{"thresholdPercent":70}');
  });
});

describe("saving", () => {
  it.each([
    [
      '{\r\n\t// why\r\n\t"maxTurns": 20, // twenty\r\n}\r\n',
      '{\r\n\t"mode": "auto",\r\n\t// why\r\n\t"maxTurns": 20, // twenty\r\n}\r\n',
    ],
    ['{"mode": "blocking" /* why */}', '{"mode": "auto" /* why */}'],
    ["// later", '// later\n{\n  "mode": "auto"\n}\n'],
  ])("keeps the comments and layout of %j", async (before, after) => {
    const { save, text } = own(before);
    await save("mode", "auto");
    expect(text()).toBe(after);
  });

  it("never overwrites an invalid file", async () => {
    const { save, text } = own('{"maxTurns": ');
    await expect(save("mode", "auto")).rejects.toThrow("Nothing was saved");
    expect(text()).toBe('{"maxTurns": ');
  });

  it("loses nothing when many save at once, and leaves no lock", async () => {
    const { save, load, dir } = agent();
    await Promise.all(Array.from({ length: 12 }, (_, n) => save(`models.p/m${n}`, false)));
    expect(Object.keys((await load()).file.models)).toHaveLength(12);
    expect(readdirSync(join(dir, "extensions"))).toEqual(["pi-effect-compact.json"]);
  });

  it("takes over the lock of a killed Pi", async () => {
    const { save, text, path } = own("{}");
    mkdirSync(`${path}.lock`);
    utimesSync(`${path}.lock`, 1, 1);
    await save("mode", "auto");
    expect(text()).toContain("auto");
  });

  it("writes through a link, and keeps the file's permissions", async () => {
    const { save, dir, path } = agent({ "dotfile.json": "{}" });
    chmodSync(join(dir, "dotfile.json"), 0o600);
    symlinkSync(join(dir, "dotfile.json"), path);
    await save("mode", "auto");
    expect([lstatSync(path).isSymbolicLink(), statSync(path).mode & 0o777]).toEqual([true, 0o600]);
    expect(readFileSync(join(dir, "dotfile.json"), "utf8")).toContain("auto");
  });
});
