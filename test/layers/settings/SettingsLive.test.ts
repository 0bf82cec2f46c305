import {
  chmodSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { describe, expect, it } from "vitest";
import { SETTINGS_FILE } from "../../../src/domain/Names.ts";
import { resolve } from "../../../src/domain/settings/Config.ts";
import { sourceOf } from "../../../src/domain/settings/Project.ts";
import { Settings } from "../../../src/index.ts";
import { memorySettings } from "../../../src/testing.ts";
import { agent, own, PROJECT_FILE } from "../../support/settings.ts";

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
    ['{"compactAt": "Auto", "instructions": "", "maxTurns": null}', { compactAt: "auto", instructions: "" }],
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
    [`{"compactAt": ${"[".repeat(3500)}${"]".repeat(3500)}}`, "nests too deeply"],
    [`{"other": ${'{"a":'.repeat(3500)}1${"}".repeat(3500)}}`, "nests too deeply"],
    ["[},".repeat(100_000), "line 1, column 2"],
    [Buffer.from('{"instructions": "café"}', "latin1"), "it is not UTF-8"],
    [`{"maxTurns": "${"1".repeat(500_000)}x"}`, '"maxTurns"'],
    ['{"models": {"a/b": true}}', "expected an object of settings, or false"],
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

  it.each([
    [{ keepRecentMesages: 1 }, "keepRecentMessages"],
    [{ compact_at: 1 }, "compactAt"],
    [{ mdoe: 1 }, "mode"],
    [{ baseDelayMs: 1 }, "retry.baseDelayMs"],
    [{ models: { "a/b": { retry: { jiter: 1 } } } }, "jitter"],
  ])("suggests the key that %j means", async (file, key) => {
    expect((await own(file).load()).warnings[0]).toContain(`did you mean "${key}"?`);
  });

  it("lists a few of very many unknown keys, and suggests nothing far-fetched", async () => {
    const { warnings } = await own(Object.fromEntries(Array.from({ length: 2000 }, (_, n) => [`key${n}`, 1]))).load();
    expect(warnings).toEqual([expect.stringContaining('"key4" is ignored; and 1995 more.')]);
    expect(warnings[0]).not.toContain("did you mean");
  });

  it("applies a mended file", async () => {
    const { use, path } = own("[".repeat(5000));
    const loaded = await use((settings) => (writeFileSync(path, '{"maxTurns": 4}'), settings.reload));
    expect([loaded.error, loaded.file]).toEqual([undefined, { maxTurns: 4 }]);
  });

  it("reads and saves on a file system in memory", async () => {
    const program = Settings.use((settings) => Effect.andThen(settings.save(["mode"], "auto"), settings.current));
    const { file } = await Effect.runPromise(Effect.provide(program, memorySettings({ maxTurns: 4 })));
    expect(file).toEqual({ maxTurns: 4, mode: "auto" });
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
    const { save, load, text, dir } = agent({
      "pi-context-roll": '{"thresholdPercent":70}',
      "pi-safe-compact": { maxTurns: 9 },
    });
    await save("mode", "blocking");
    expect(JSON.parse(text())).toEqual({ maxTurns: 9, compactAt: "70%", mode: "blocking" });
    expect(readFileSync(join(dir, "context-roll.json"), "utf8")).toBe('{"thresholdPercent":70}');
    expect((await load()).warnings).toEqual([]);
  });

  it("names the values that a new file written by hand leaves behind, and passes over an invalid older one", async () => {
    const { load, dir, path } = agent({
      [SETTINGS_FILE]: { maxTurns: 3 },
      "pi-safe-compact": { maxTurns: 9 },
      "pi-context-roll": { thresholdPercent: 70 },
      "pi-loop-compact": "{",
    });
    expect((await load()).warnings).toEqual([
      `These settings from ${join(dir, "context-roll.json")} no longer apply, now that ${path} exists: "compactAt": "70%". To end this warning, set them in the new file, or delete the older one.`,
    ]);
  });
});

describe("a project's file", () => {
  const files = {
    [SETTINGS_FILE]: {
      maxTurns: 1,
      retry: { factor: 3, maxRetries: 1 },
      models: { "a/b": { compactAt: "10%", mode: "blocking", resume: "never", retry: { factor: 4 } }, "c/d": false },
    },
    [PROJECT_FILE]: {
      compactAt: "20%",
      retry: { factor: 5 },
      models: { "A/B": { mode: "model-led" }, "c/d": { maxTurns: 2 } },
    },
  };

  it("wins key by key, also over the user's value for one model", async () => {
    const { file } = await agent(files).load();
    expect(resolve(file, "a/b")).toMatchObject({
      maxTurns: 1,
      compactAt: "20%",
      mode: "model-led",
      resume: "never",
      retry: { factor: 5, maxRetries: 1 },
    });
    expect(resolve(file, "c/d")).toMatchObject({ enabled: false, maxTurns: 2 });
  });

  it("is named as the source of just its own keys", async () => {
    const { load, path, projectPath } = agent(files);
    const loaded = await load();
    const sources = ["maxTurns", "resume", "compactAt", "mode", "enabled"].map((key) => sourceOf(loaded, "a/b", key));
    expect(sources).toEqual([path, path, projectPath, projectPath, undefined]);
    expect(sourceOf(loaded, "c/d", "enabled")).toBe(path);
    expect(loaded.sources).toMatchObject({ "retry.factor": projectPath, "retry.maxRetries": path });
  });

  it("lies over the older files too, and is never copied into the user's", async () => {
    const { load, save, text } = agent({ "pi-safe-compact": { maxTurns: 9 }, [PROJECT_FILE]: { mode: "blocking" } });
    expect((await load()).file).toEqual({ maxTurns: 9, mode: "blocking" });
    await save("resume", "never");
    expect(JSON.parse(text())).toEqual({ maxTurns: 9, resume: "never" });
  });

  it("is not read in an untrusted project, and one warning says so", async () => {
    const { load, projectPath } = agent({ [PROJECT_FILE]: "{ broken" }, { isTrusted: false });
    expect(await load()).toEqual({
      file: {},
      sources: {},
      warnings: [expect.stringContaining(`${projectPath} is ignored, because this project is not trusted`)],
    });
    expect((await agent({}, { isTrusted: false }).load()).warnings).toEqual([]);
  });

  it("is named when it is invalid, and is absent where .pi is no folder", async () => {
    const { load, projectPath } = agent({ [PROJECT_FILE]: { maxTurns: 0 } });
    expect((await load()).error).toContain(`${projectPath}: "maxTurns"`);
    expect((await agent({ "project/.pi": "a file" }).load()).error).toBeUndefined();
  });
});

describe("saving", () => {
  it.each([
    [
      '{\r\n\t// why\r\n\t"maxTurns": 20, // twenty\r\n}\r\n',
      '{\r\n\t"mode": "auto",\r\n\t// why\r\n\t"maxTurns": 20, // twenty\r\n}\r\n',
    ],
    ['{"mode": "blocking" /* why */}', '{"mode": "auto" /* why */}'],
    ['\uFEFF{"maxTurns":1}', '\uFEFF{"mode": "auto","maxTurns":1}'],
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

  it("leaves the bytes of a file that is not UTF-8", async () => {
    const bytes = Buffer.from("{} // größe", "latin1");
    const { save, path } = own(bytes);
    await expect(save("mode", "auto")).rejects.toThrow(`Nothing was saved. ${path}: it is not UTF-8`);
    expect(readFileSync(path)).toEqual(bytes);
  });

  it("makes the file that a chain of dangling links points at", async () => {
    const { save, dir, path } = agent();
    symlinkSync("../first.json", path);
    symlinkSync("dotfiles/second.json", join(dir, "first.json"));
    await save("mode", "auto");
    expect([path, join(dir, "first.json")].map((link) => lstatSync(link).isSymbolicLink())).toEqual([true, true]);
    expect(readFileSync(join(dir, "dotfiles/second.json"), "utf8")).toContain("auto");
  });

  it("refuses a link to itself", async () => {
    const { save, path } = agent();
    symlinkSync(path, path);
    await expect(save("mode", "auto")).rejects.toThrow("it cannot be read (ELOOP");
    expect(lstatSync(path).isSymbolicLink()).toBe(true);
  });

  it("keeps a hard link", async () => {
    const { save, dir, path } = own("{}");
    linkSync(path, join(dir, "twin.json"));
    await save("mode", "auto");
    expect(readFileSync(join(dir, "twin.json"), "utf8")).toContain("auto");
  });

  it("loses nothing when many save at once, and leaves no lock", async () => {
    const { save, load, dir } = agent();
    await Promise.all(Array.from({ length: 12 }, (_, n) => save(`models.p/m${n}`, false)));
    expect(Object.keys((await load()).file.models)).toHaveLength(12);
    expect(readdirSync(join(dir, "extensions"))).toEqual(["pi-effect-compact.json"]);
  });

  it("takes over the lock of a killed Pi", async () => {
    const { save, text, path } = own("{}");
    mkdirSync(`${path}.saving`);
    utimesSync(`${path}.saving`, 1, 1);
    await save("mode", "auto");
    expect(text()).toContain("auto");
  });

  it("writes through a link, and keeps the file's permissions", async () => {
    const { save, dir, path } = agent({ "dotfile.json": "{}" });
    chmodSync(join(dir, "dotfile.json"), 0o666);
    symlinkSync(join(dir, "dotfile.json"), path);
    await save("mode", "auto");
    expect([lstatSync(path).isSymbolicLink(), statSync(path).mode & 0o777]).toEqual([true, 0o666]);
    expect(readFileSync(join(dir, "dotfile.json"), "utf8")).toContain("auto");
  });
});
