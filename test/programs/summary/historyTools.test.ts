import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { vi } from "vitest";
import { estimate } from "../../../src/domain/Tokens.ts";
import { historyTools } from "../../../src/programs/summary/historyTools.ts";

const test = (name, body) => it.effect(name, () => Effect.gen(body));

const open = (text) => {
  const tools = historyTools(
    [
      { name: "a.md", text },
      { name: "b.md", text: "earlier" },
    ],
    estimate,
  );
  return (name, args) =>
    tools
      .find((tool) => tool.name === name)
      .run(args, 500)
      .pipe(Effect.catch(({ message }) => Effect.succeed(`ERROR ${message}`)));
};

test("opens only its own files, and names them when asked for another", function* () {
  const call = open("early");
  for (const path of [import.meta.filename, "package.json", "../a.md"])
    for (const tool of ["read", "grep"])
      assert.strictEqual(
        yield* call(tool, { path, pattern: "." }),
        `ERROR There is no ${path}. The only files are a.md and b.md.`,
      );
  assert.strictEqual(yield* call("read", { path: "./a.md" }), "early");
  assert.strictEqual(yield* call("grep", { pattern: "earl", path: "b.md" }), "b.md:1: earlier");
  assert.strictEqual(yield* call("grep", { pattern: "earl", path: "." }), "a.md:1: early\nb.md:1: earlier");
});

test("greps by pattern or plain text, even by one that a backtracking engine would never finish", function* () {
  const call = open(`one\nPort(5433) is taken\n${"a".repeat(60)}!`);
  assert.strictEqual(yield* call("grep", { pattern: "port.\\d+", ignoreCase: true }), "a.md:2: Port(5433) is taken");
  assert.strictEqual(yield* call("grep", { pattern: "Port(", literal: true }), "a.md:2: Port(5433) is taken");
  assert.strictEqual(yield* call("grep", { pattern: "one|t\\(5" }), "a.md:1: one\na.md:2: Port(5433) is taken");
  assert.strictEqual(yield* call("grep", { pattern: "^on", context: 1 }), "a.md:1: one\na.md-2- Port(5433) is taken");
  assert.include(yield* call("grep", { pattern: "taken 5433" }), "Nearest, in a.md");
  assert.include(yield* call("grep", { pattern: "(a+)+$" }), "No line matches.");
  assert.include(yield* call("grep", { pattern: "(a+)+!$" }), "a.md:3:");
});

test("says when a pattern is taken as plain text, or is too large", function* () {
  const call = open("Port(5433)\nfoobar");
  assert.match(yield* call("grep", { pattern: "Port(" }), /^a.md:1: Port\(5433\)\n.*plain text/);
  assert.match(yield* call("grep", { pattern: "foo(?=bar)" }), /^No line matches[^]*plain text/);
  for (const pattern of ["x".repeat(5000), ".{1000}".repeat(5)])
    assert.match(yield* call("grep", { pattern }), /^ERROR That pattern is too large/);
});

test("searches a very long line in pieces, whose edges are not those of the line or of a word", function* () {
  const call = open(`S${"x".repeat(99_990)} needle-77 ${"x".repeat(150_000)}E`);
  for (const pattern of ["^x", "x$", "^x+$", "xx\\b[^ ]*$"])
    assert.match(yield* call("grep", { pattern }), /^No line matches/, pattern);
  for (const [pattern, shown] of [
    ["^S", "Sxx"],
    ["E$", "xxE"],
    ["x needle-77 x", "needle-77"],
    ["\\bneedle-\\d+.*", "needle-77"],
  ])
    assert.match(yield* call("grep", { pattern }), new RegExp(`^a.md:1: .*${shown}`), pattern);
});

test("gives the event loop turns all through a search", function* () {
  const call = open("some words in a row ".repeat(5000).concat("\n").repeat(3));
  let [turns, now] = [0, 0];
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now++);
  const turn = () => (timer = setImmediate(() => (turns++, turn())));
  let timer = setImmediate(turn);
  const before = yield* Effect.map(call("grep", { pattern: "some" }), () => turns);
  const spent = now;
  assert.include(yield* call("grep", { pattern: "(\\w+\\s?)+[!?]" }), "No line matches.");
  clearImmediate(timer);
  clock.mockRestore();
  assert.isAbove(now - spent, 50);
  assert.isAbove(turns - before, (now - spent) / 4);
});

test("pages a long file", function* () {
  const call = open(Array.from({ length: 900 }, (_, n) => `line ${n + 1}`).join("\n"));
  const offset = Number(/Continue with offset (\d+)/.exec(yield* call("read", { path: "a.md" }))[1]);
  assert.strictEqual(yield* call("read", { path: "a.md", offset, limit: 1 }), `line ${offset}`);
});
