import { expect } from "vitest";
import { text } from "../../../harness/content.ts";
import { commandTest as test } from "../../support/commands.ts";

const counted = (session, tokens) => session.assistant({ text: "On.", usage: { input: 10, cacheRead: tokens - 10 } });

test("divides the provider's count into parts, and names the largest items", {}, function* ({ say, session }) {
  const log = session.tool("bash", { command: "cat app.log" }, text("log", 40_000));
  const paste = session.user(`Why this? ${text("prose", 20_000)}`);
  counted(session, 90_000);
  const { totalTokens, parts, largest } = JSON.parse(yield* say("context --json"));
  expect(totalTokens).toBeCloseTo(90_000, -2);
  expect(parts.map(({ name }) => name).join()).toBe(
    "system prompt,tool definitions,checkpoint,prompts,replies,reasoning,tool output",
  );
  expect(parts.reduce((all, { tokens }) => all + tokens, 0)).toBeCloseTo(totalTokens, -1);
  expect(largest.slice(0, 2)).toEqual([
    { id: log, label: "bash cat app.log", tokens: expect.any(Number) },
    { id: paste, label: expect.stringMatching(/^prompt: Why this\? /), tokens: expect.any(Number) },
  ]);
});

test("fits above the editor, with each file's name and what a request pays for it", {}, function* ({ say, session }) {
  const id = session.tool("read", { path: `${"deep/".repeat(20)}latency.jsonl` }, text("log", 40_000));
  counted(session, 90_000);
  const lines = (yield* say("context")).split("\n");
  const [{ tokens }] = JSON.parse(yield* say("context --json")).largest;
  expect(lines[0]).toBe("Context: about 90k of 128k tokens · $0.0270 a request");
  expect(lines[9].split(/ {2,}/)).toEqual([
    id,
    expect.any(String),
    `$${(tokens * 0.3e-6).toFixed(4)}`,
    "read …/latency.jsonl",
  ]);
  expect(lines.length).toBeLessThanOrEqual(18);
  expect(lines.filter((line) => line.length > 78)).toEqual([]);
});

test("shows no forgotten text and no escape codes in a label", {}, function* ({ say, session }) {
  session.tool("bash", { command: "login \u001b[2J--password hunter-4417" }, text("log", 40_000));
  yield* say("forget hunter-4417");
  expect(JSON.parse(yield* say("context --json")).largest[0].label).toBe("bash login --password [forgotten]");
});

test("counts reasoning apart from the reply that it came with", {}, function* ({ say, session }) {
  const parts = function* () {
    return Object.fromEntries(JSON.parse(yield* say("context --json")).parts.map(({ name, tokens }) => [name, tokens]));
  };
  const before = yield* parts();
  const content = [
    { type: "thinking", thinking: text("prose", 20_000) },
    { type: "text", text: "Yes." },
  ];
  session.manager.getEntry(session.assistant("Yes.")).message.content = content;
  const after = yield* parts();
  expect(before.reasoning).toBe(0);
  expect(after.reasoning).toBeGreaterThan(3000);
  expect(after.replies / before.replies).toBeCloseTo(1, 1);
});
