import { execFileSync } from "node:child_process";
import { expect, it } from "vitest";
import { dice } from "../../../harness/content.ts";
import { SETTINGS_FILE } from "../../../src/domain/Names.ts";
import { readPlainSettings } from "../../../src/layers/settings/plainSettings.ts";
import { agent, PROJECT_FILE } from "../../support/settings.ts";

it.each([
  [{}, true, {}],
  [{}, false, {}],
  [{ [SETTINGS_FILE]: '\uFEFF// mine\r\n{ "compactAt": "70%", }' }, true, { compactAt: "70%" }],
  [
    { [SETTINGS_FILE]: { maxTurns: 1, mode: "auto" }, [PROJECT_FILE]: { maxTurns: 2 } },
    true,
    { maxTurns: 2, mode: "auto" },
  ],
  [{ [PROJECT_FILE]: {} }, false, undefined],
  [{ "pi-loop-compact": {} }, true, undefined],
  [{ [SETTINGS_FILE]: Buffer.from("{} // é", "latin1") }, true, undefined],
  [{ [SETTINGS_FILE]: " ".repeat(2_000_000) }, true, undefined],
  [{ [`${SETTINGS_FILE}/inside`]: "" }, true, undefined],
])("reads plain files, and gives up on the others (%#)", (files, isTrusted, expected) => {
  const { dir, cwd } = agent(files);
  expect(readPlainSettings(dir, cwd, isTrusted)).toEqual(expected);
});

const CANONICAL = {
  enabled: ["true", "false"],
  compactAt: ['"auto"', "false", '"70%"', '"1.5m"', "2e5"],
  mode: ['"auto"', '"model-led"'],
  instructions: ['""', '"Keep é 😀"', '"off"'],
  resumeMessage: ['"20"'],
  summaryThinking: ['"off"'],
  summaryModels: ["[]", '["a/b", "c/d/e",]'],
  maxTurns: ["1", "2147483647", "3.0"],
  keepRecentMessages: ["0", "-0"],
  retry: ["{}", '{"factor": 1.5}', '{"jitter": false, "maxRetries": 0}'],
  overflowRetry: ['{"shrinkFactor": 0.5}'],
};
const ODD_VALUES = [
  ...'null 0 -1 1.5 999 1e999 2147483648 true [] {} [1] "" "20" "Off" "a/b" "70%\\n" "101%" "\\u00a0x" 01'.split(" "),
  '" "',
  '[" a/b"]',
  '{"factor": 1e999}',
  '{"shrinkFactor": 1}',
  '{"factor": 2, "factor": 2}',
  '{"__proto__": {}}',
];
const ODD_KEYS = ["maxturns", "__proto__", "constructor", "toString", "models", "$schema", "maxTurns", ""];
const MODEL_KEYS = ["a/b", "A/b ", "a/*", "*", "__proto__", "constructor", "a\\nb", ""];

const someFile = (d, isTop = true) => {
  const members = Object.entries(CANONICAL)
    .filter(() => d.chance(0.2))
    .map(([key, values]) => `"${key}": ${d.pick(d.chance(0.06) ? ODD_VALUES : values)}`);
  if (d.chance(0.05)) members.push(`"${d.pick(ODD_KEYS)}": ${d.pick(ODD_VALUES)}`);
  if (isTop && d.chance(0.5)) {
    const entry = () => (d.chance(0.1) ? d.pick(ODD_VALUES) : d.chance(0.3) ? "false" : someFile(d, false));
    members.push(`"models": {${Array.from({ length: d.int(3) }, () => `"${d.pick(MODEL_KEYS)}": ${entry()}`).join()}}`);
  }
  return `{${members.join(d.pick([",", ",\n", ", /* c */"]))}${d.chance(0.1) ? "," : ""}}`;
};

it("agrees with the full reader whenever it answers", async () => {
  let answered = 0;
  const seeds = Number(process.env.SETTINGS_SEEDS ?? 500);
  for (let seed = 0; seed < seeds; seed++) {
    const d = dice(seed);
    const files = Object.fromEntries(
      [SETTINGS_FILE, PROJECT_FILE].filter(() => d.chance(0.7)).map((name) => [name, someFile(d)]),
    );
    const isTrusted = d.chance(0.9);
    const { dir, cwd, load } = agent(files, { isTrusted });
    const plain = readPlainSettings(dir, cwd, isTrusted);
    if (!plain) continue;
    answered++;
    const { file, warnings, error } = await load();
    expect([JSON.stringify(file), warnings, error], JSON.stringify(files)).toEqual([
      JSON.stringify(plain),
      [],
      undefined,
    ]);
  }
  expect(answered / seeds).toBeGreaterThan(0.4);
  expect(answered / seeds).toBeLessThan(0.9);
});

it("loads no Effect, nor does the check of model names", () => {
  const urls = ["layers/settings/plainSettings.ts", "domain/settings/Hints.ts"].map(
    (path) => new URL(`../../../src/${path}`, import.meta.url).href,
  );
  const script = `
    const seen = new Set();
    require("node:module").registerHooks({ resolve: (name, context, next) => (seen.add(name), next(name, context)) });
    Promise.all(${JSON.stringify(urls)}.map((url) => import(url))).then(() => console.log([...seen].join("\\n")));`;
  const imported = execFileSync(process.execPath, ["-e", script], { encoding: "utf8" });
  expect(imported).toContain("jsonc-parser");
  expect(imported).not.toMatch(/^@?effect/m);
});
