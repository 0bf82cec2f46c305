import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { text } from "../../../harness/content.ts";
import * as Trim from "../../../src/domain/context/Trim.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { recall } from "../../../src/programs/tools.ts";
import { memorySession } from "../../../src/testing.ts";
import { situationOf, world } from "../../support/fixtures.ts";

/** About 1,000 tokens. */
const OUTPUT = text("prose", 5500);

const reads = (session, count) =>
  Array.from({ length: count }, (_, n) => session.tool("read", { path: `file${n}.ts` }, OUTPUT));
const plan = (session, isCold) => Trim.plan(situationOf(session).size, session.model, isCold);
const targets = (session, isCold) => plan(session, isCold).map(({ targetId }) => targetId);

const noCache = { input: 3, output: 15, cacheRead: 0, cacheWrite: 0 };
const free = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

it.each([
  ["less than a batch is stale, even with a cold cache", 15, true, {}, false],
  ["a batch is stale and the cache is cold", 24, true, {}, true],
  ["it has not yet cost what breaking a warm cache would", 24, false, {}, false],
  ["it has", 30, false, {}, true],
  ["the model has no cache to break", 24, false, { cost: noCache }, true],
  ["a model with no prices has a warm cache", 24, false, { cost: free }, false],
  ["that model has carried the batch for long", 30, false, { cost: free }, true],
])("decides whether to trim when %s", (_, count, isCold, model, isDue) => {
  const session = memorySession({ model: testModel(model) });
  reads(session, count);
  expect(plan(session, isCold).length > 0).toBe(isDue);
});

it("trims the oldest results, and spares a little over the newest 10k tokens", () => {
  const session = memorySession();
  const ids = reads(session, 30);
  const trimmed = targets(session, true);
  const { items } = situationOf(session).size;
  const spared = items.slice(items.findIndex(({ id }) => id === trimmed.at(-1)) + 1);
  const tokens = spared.reduce((total, item) => total + item.tokens, 0);
  expect(trimmed).toEqual(ids.slice(0, trimmed.length));
  expect(tokens).toBeGreaterThan(10_000);
  expect(tokens).toBeLessThan(13_000);
});

it("breaks the cache only now and then over a long run, and trims no result twice", () => {
  const session = memorySession();
  const batches = [];
  for (let turn = 0; turn < 80; turn++) {
    reads(session, 1);
    const edits = plan(session, false);
    session.apply(edits);
    if (edits.length > 0) batches.push(edits.map(({ targetId }) => targetId));
  }
  expect(batches.length).toBeGreaterThan(2);
  expect(Math.min(...batches.map((batch) => batch.length))).toBeGreaterThanOrEqual(10);
  expect(new Set(batches.flat()).size).toBe(batches.flat().length);
});

it.each([
  ["a command's output", "bash", { command: "make" }, OUTPUT, true],
  ["a short result", "bash", { command: "make" }, "Built.", false],
  ["a skill that was read", "read", { path: "skills/deploy/SKILL.md" }, OUTPUT, false],
  ["a skill that a tool loaded", "load_skill", { name: "deploy" }, OUTPUT, false],
  ["the user's answer", "ask_user", { question: "Which one?" }, `User wrote: ${OUTPUT}`, false],
  ["a to-do list", "todo_write", { todos: [{ content: "Ship it", status: "pending" }] }, OUTPUT, false],
  ["a call with long arguments", "write", { path: "a.ts", content: OUTPUT }, "Written.", false],
])("decides whether to trim %s", (_, name, args, output, isTrimmed) => {
  const session = memorySession();
  const id = session.tool(name, args, output);
  const later = reads(session, 30);
  expect(targets(session, true).filter((target) => !later.includes(target))).toEqual(isTrimmed ? [id] : []);
});

it.effect("leaves a pointer, and recall still finds and opens the original", () => {
  const session = memorySession();
  const id = session.tool("bash", { command: "make" }, `linker error ZX-4471\n${OUTPUT}`);
  reads(session, 30);
  session.apply(plan(session, true));
  const { message } = situationOf(session).size.items.find((item) => item.id === id);
  expect(message.content).toEqual([{ type: "text", text: expect.stringContaining(`recall_history with id "${id}"`) }]);
  expect(message.content[0].text).not.toContain("ZX-4471");
  return Effect.gen(function* () {
    expect(yield* recall({ query: "ZX-4471" })).toContain(`id="${id}"`);
    expect(yield* recall({ id })).toContain(`linker error ZX-4471\n${OUTPUT}`);
  }).pipe(world({ session }).provide);
});

it("pairs a result with its own call when the provider gives every call one id", () => {
  const session = memorySession();
  const skill = session.tool("read", { path: "/s/ship/SKILL.md" }, OUTPUT);
  const [first] = reads(session, 30);
  for (const { message } of session.manager.getBranch()) {
    if (message.role === "toolResult") message.toolCallId = "0";
    else message.content.at(-1).id = "0";
  }
  expect(targets(session, true)).toContain(first);
  expect(targets(session, true)).not.toContain(skill);
});
