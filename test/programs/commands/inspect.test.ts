import { expect } from "vitest";
import { trimmedTo } from "../../../src/domain/session/Edits.ts";
import { recall, SecretScannerLive } from "../../../src/index.ts";
import { commandTest as test } from "../../support/commands.ts";
import { withTurns } from "../../support/fixtures.ts";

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
  const [, open] = /^1\. .* · prompt · \/compaction (open \w+ \d+)\n.*taxRate is 19/.exec(yield* say("search taxRate"));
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

test(
  "says of a hit when it was, what it belongs to and whether the model sees it",
  { opening: "Prices are whole cents." },
  function* ({ say, session, compact }) {
    const hit = function* (words) {
      return (yield* say(`search ${words}`)).split("\n")[0];
    };
    const id = session.tool("bash", { command: "cd /app && make" }, "linker error E-4417");
    session.manager.getEntry(id).message.timestamp = new Date(2025, 5, 10, 14, 30).getTime();
    expect(yield* hit("E-4417")).toBe(`1. 2025-06-10 14:30 · in context · bash make · /compaction open ${id}`);
    session.apply([{ type: "context_edit", targetId: id, replacement: { content: trimmedTo(id) } }]);
    expect(yield* hit("E-4417")).toContain(" · out of context · bash make · ");
    session.tool("read", { path: "old.log" }, "quota exceeded");
    session.tool("edit", { path: "nord.json", newText: "blue" }, "Edited.");
    session.tool("bash", { command: "deploy eu-west" }, "Live.");
    withTurns(session, 10);
    yield* compact;
    expect(yield* hit("nord.json")).toContain(" · out of context · ");
    expect(yield* hit("eu-west")).toContain(" · in the checkpoint · ");
    expect(yield* hit("whole cents")).toContain(" · in the checkpoint · prompt · ");
    expect(yield* hit("quota exceeded")).toContain(" · out of context · read old.log · ");
  },
);
