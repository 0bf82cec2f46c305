import * as Effect from "effect/Effect";
import { expect, it } from "vitest";
import { text } from "../../harness/content.ts";
import { tokensIn } from "../../harness/provider.ts";
import { recall } from "../../src/index.ts";
import { testModel } from "../../src/layers/testing/memorySession.ts";
import { recallWithImages } from "../../src/programs/tools.ts";
import { memorySession } from "../../src/testing.ts";
import { withTurns, world } from "../support/fixtures.ts";

const ask = (session, args) =>
  Effect.runSync(
    world({ session }).provide(recall(args).pipe(Effect.catch(({ message }) => Effect.succeed(`ERROR ${message}`)))),
  );

it.each([
  ["src/billing/tax_rates.v2.ts", "tax_rates.v2.ts"],
  ["call resolveTaxRate(order)", "RESOLVETAXRATE"],
  ["TypeError: Cannot read properties of undefined (reading 'id')", "cannot read properties (reading 'id')"],
  ["数据库连接超时了三次", "为什么连接超时"],
  ["let bankDetails = 1", "bank details"],
  ["a.*(b+[", "a.*(b+["],
  ["İstanbul İİİ depot-77", "depot-77"],
])("finds %s in the middle of a long result", (fact, query) => {
  const session = withTurns(memorySession(), 3);
  const id = session.tool("bash", { command: "run" }, `${text("prose", 30_000)} ${fact} ${text("prose", 30_000, 1)}`);
  const answer = ask(withTurns(session, 3), { query });
  expect(answer.split("<excerpt")[1]).toContain(`id="${id}"`);
  expect(answer.split("<excerpt")[1]).toContain(fact);
});

it("finds a call's arguments as they were typed", () => {
  const session = memorySession();
  session.tool("bash", { command: 'grep "a\\b" C:\\logs' }, "");
  expect(ask(session, { query: "C:\\logs" })).toContain('grep "a\\b" C:\\logs');
});

it.each([
  [
    "edit",
    (oldText, newText) => ({
      edits: [
        { oldText, newText: "gone" },
        { oldText, newText },
      ],
    }),
  ],
  ["Edit", (old_string, new_string) => ({ old_string, new_string })],
])("shows what a long call of %s wrote before what it replaced", (tool, argumentsFor) => {
  const session = memorySession();
  const code = (limit) => [0, 1, 2].map((n) => `retryLimit = ${limit}; // ${text("prose", 1500, n)}`).join("\n");
  session.tool(tool, argumentsFor(code("three"), code("twelve")), "Edited.");
  expect(ask(session, { query: "retryLimit" }).match(/(?<=retryLimit = )\w+/g)).toEqual(["twelve", "twelve"]);
  expect(ask(session, { query: "retryLimit = three" })).toContain("retryLimit = three");
});

it("opens an entry page by page, with nothing lost or repeated", () => {
  const session = memorySession();
  const whole = `${text("cjk", 9000)}${"😀".repeat(3000)}`;
  const id = session.user(whole);
  let [read, offset] = ["", 0];
  while (offset !== undefined) {
    const page = ask(session, { id, offset: Number(offset) });
    read += /">\n([^]*)\n<\/excerpt>/.exec(page)[1];
    offset = /again with offset (\d+)/.exec(page)?.[1];
  }
  expect(read).toBe(whole);
});

it("keeps an answer small, and smaller on a small window", () => {
  expect(tokensIn(ask(withTurns(memorySession(), 20), { query: "invoice review" }))).toBeLessThan(3000);
  expect(
    tokensIn(ask(withTurns(memorySession({ model: testModel({ contextWindow: 16_384 }) }), 20), { query: "invoice" })),
  ).toBeLessThan(1200);
});

it("finds neither hidden text nor its own earlier answers", () => {
  const session = memorySession();
  const id = session.user("hunter2");
  session.apply([{ type: "context_edit", targetId: id, replacement: null }]);
  session.manager.appendMessage({
    role: "bashExecution",
    command: "env",
    output: "hunter2",
    excludeFromContext: true,
    timestamp: 0,
  });
  session.tool("recall_history", { query: "hunter2" }, "Nothing contains hunter2");
  expect(ask(session, { query: "hunter2" })).toMatch(/^Nothing in 2 messages/);
  expect(ask(session, { id })).toMatch(/^ERROR No entry/);
});

it("says what is wrong with a call", () => {
  const session = memorySession();
  const id = session.user("short");
  expect(ask(session, { query: " " })).toContain("Give `query`");
  expect(ask(session, { query: "x".repeat(5000) })).toContain("the limit is 2000");
  expect(ask(session, { id, offset: 99 })).toContain("only 5 characters");
  expect(ask(session, { query: ".*" })).toContain("plain text, not a pattern");
});

it("returns a message's images when it is opened", () => {
  const session = memorySession();
  const image = { type: "image", mimeType: "image/png", data: "AAAA" };
  const id = session.manager.appendMessage({
    role: "user",
    content: [{ type: "text", text: "Mockup" }, image],
    timestamp: 0,
  });
  expect(Effect.runSync(world({ session }).provide(recallWithImages({ id }))).images).toEqual([image]);
  expect(ask(session, { query: "mockup" })).toContain('images="1');
});
