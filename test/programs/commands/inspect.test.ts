import { expect } from "vitest";
import { recall, SecretScannerLive } from "../../../src/index.ts";
import { commandTest as test } from "../../support/commands.ts";

test("shows the checkpoint that the model gets", {}, function* ({ say, compact, context }) {
  expect(yield* say("show")).toContain("no checkpoint yet");
  yield* compact;
  const shown = yield* say("show");
  expect(shown).toContain("summary 1");
  expect(yield* context).toContain(shown);
});

const long = { opening: `${"Filler text. ".repeat(700)}The taxRate is 19. ${"More text. ".repeat(700)}` };

test("opens a search's hit at the match, and pages on", long, function* ({ say, compact }) {
  yield* compact;
  const [, open] = /^1\. user · \/compaction (open \w+ \d+)\n.*taxRate is 19/.exec(yield* say("search taxRate"));
  expect(yield* say(open)).toMatch(/taxRate is 19[^]*For more: \/compaction open/);
  expect(yield* say("search xylophonic")).toContain("Try other words");
  expect(yield* say("open nothing")).toContain("/compaction search lists ids");
});

const key = `ghp_${"q7Zr2Kw9x".repeat(4)}`;
const pasted = { opening: `Deploy with ${key} today.`, layers: [SecretScannerLive] };

test("shows a placeholder for a key, whose entry recall still opens", pasted, function* ({ say, compact }) {
  yield* compact;
  const shown = yield* say("show");
  expect(shown).not.toContain(key);
  const [id] = /(?<=Deploy with .*GitHub.*)\b[\da-f]{8}\b/.exec(shown);
  expect(yield* recall({ id })).toContain(key);
});

test("keeps a key when asked to", { ...pasted, config: { redactSecrets: false } }, function* ({ say, compact }) {
  yield* compact;
  expect(yield* say("show")).toContain(key);
});
