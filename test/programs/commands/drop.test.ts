import * as Effect from "effect/Effect";
import { expect } from "vitest";
import { text } from "../../../harness/content.ts";
import { EntryType, RECALL_TOOL } from "../../../src/domain/Names.ts";
import { VERSION } from "../../../src/domain/session/Stored.ts";
import { recall } from "../../../src/index.ts";
import { beforeRequest } from "../../../src/programs/request/beforeRequest.ts";
import { PiSession } from "../../../src/services/PiSession.ts";
import { commandTest as test } from "../../support/commands.ts";
import { withTurns } from "../../support/fixtures.ts";

const ORDER = "PLAN-ONLY: make no edits.";
const log = `${text("log", 20_000)}\nlinker error E-4417\n${text("log", 20_000, 1)}`;
const firstId = ({ manager }) => manager.getBranch()[0].id;

/** The messages of the next request, made from those that Pi would send. */
const nextRequest = function* ({ manager }) {
  const { messages } = manager.buildSessionContext();
  return (yield* beforeRequest(messages)) ?? messages;
};

test(
  "sends a pointer for a dropped result, which recall still finds and opens",
  {},
  function* ({ say, session, requests }) {
    const id = session.tool("bash", { command: "make" }, log);
    session.assistant("A library is missing.");
    const [{ tokens }] = JSON.parse(yield* say("context --json")).largest;
    const [, freed] = /^Dropped 1 message: about ([\d.]+)k tokens/.exec(yield* say(`drop ${id}`));
    expect((freed * 1000) / tokens).toBeCloseTo(1, 1);
    expect((yield* nextRequest(session)).at(-2).content).toEqual([
      { type: "text", text: `[The user dropped this message, entry ${id}.] ${RECALL_TOOL} opens it by that id.` },
    ]);
    expect(session.declaredTools).toContain(RECALL_TOOL);
    expect(yield* recall({ query: "linker error" })).toContain("E-4417");
    expect(yield* say("search E-4417")).toContain(" · dropped · bash make · ");
    expect(requests).toEqual([]);

    expect(yield* say("undo")).toBe("Undone. 1 dropped message is back from the next request.");
    expect(JSON.stringify(yield* nextRequest(session))).toContain("E-4417");
    expect(yield* say("undo")).toContain("There is nothing to undo");
  },
);

test("names no tool that the model cannot be given", {}, function* ({ say, session }) {
  const id = session.tool("bash", { command: "make" }, log);
  const withoutRecall = Effect.provideService(PiSession, {
    ...(yield* PiSession),
    hasTool: () => Effect.succeed(false),
  });
  expect(yield* withoutRecall(say(`drop ${id}`))).toContain("The model cannot look it up");
  expect((yield* withoutRecall(Effect.gen(() => nextRequest(session)))).at(-1).content).toEqual([
    { type: "text", text: `[The user dropped this message, entry ${id}.]` },
  ]);
});

test("keeps the calls of a dropped reply, with short arguments", {}, function* ({ say, session }) {
  const result = session.tool("write", { path: "big.txt", content: "x".repeat(9000), edits: [{ log }] }, "Written.");
  yield* say(`drop ${session.manager.getEntry(result).parentId}`);
  const [reply, { toolCallId }] = (yield* nextRequest(session)).slice(-2);
  expect(reply.content[1]).toMatchObject({ id: toolCallId, name: "write" });
  expect(reply.content[1].arguments).toEqual({ path: "big.txt", content: `${"x".repeat(60)}[… dropped]`, edits: [] });
});

test("drops the output of the user's own command", {}, function* ({ say, session }) {
  const id = session.manager.appendMessage({ role: "bashExecution", command: "make", output: log, timestamp: 1e6 });
  yield* say(`drop ${id}`);
  expect((yield* nextRequest(session)).at(-1)).toMatchObject({
    command: "make",
    output: expect.stringMatching(/^\[The user dropped/),
  });
});

test("no longer believes a count that included the dropped message", {}, function* ({ say, session }) {
  const size = function* () {
    return JSON.parse(yield* say("status --json")).contextTokens;
  };
  const without = yield* size();
  const id = session.tool("bash", { command: "make" }, log);
  session.assistant({ text: "On.", usage: { input: 90_000 } });
  yield* say(`drop ${id}`);
  expect((yield* size()) / without).toBeLessThan(1.1);
});

test("names each wrong id, and then drops nothing", {}, function* ({ say, session }) {
  const entries = session.manager.getEntries().length;
  expect(yield* say(`drop ${firstId(session)}, nope 0badf00d`)).toContain('has the id "nope", "0badf00d".');
  expect(yield* say("drop tool:read")).toContain("--exclude-tools read");
  expect(yield* say("drop")).toContain("a value is missing");
  expect(session.manager.getEntries()).toHaveLength(entries);
});

test("takes an order out of this checkpoint, the next one and its summary", { opening: ORDER }, function* (world) {
  const { say, session, compact, context, requests, lastRequest } = world;
  yield* compact;
  expect(yield* context).toContain(ORDER);
  expect(yield* say(`drop ${firstId(session)}`)).toContain("/compaction edit corrects that");
  expect(yield* context).not.toContain(ORDER);
  expect(yield* context).toContain("summary 1");
  expect(requests).toHaveLength(1);
  yield* say("redo");
  expect(lastRequest()).not.toContain(ORDER);
  withTurns(session, 10);
  yield* compact;
  expect(yield* context).not.toContain(ORDER);
  expect(yield* recall({ id: firstId(session) })).toContain(ORDER);
});

test(
  "undoes drops and compactions in the order that they came",
  { opening: ORDER },
  function* ({ say, session, compact, context }) {
    const [order, answer] = session.manager.getBranch().map(({ id }) => id);
    yield* say(`drop ${answer}`);
    yield* compact;
    yield* say(`drop ${order}`);
    expect(yield* say(`drop ${order}`)).toBe(`Already dropped: "${order}".`);
    const afterUndo = function* () {
      yield* say("undo");
      const seen = yield* context;
      return [ORDER, "summary 1", "Noted."].filter((each) => seen.includes(each));
    };
    expect(yield* afterUndo()).toEqual([ORDER, "summary 1"]);
    expect(yield* afterUndo()).toEqual([ORDER]);
    expect(yield* afterUndo()).toEqual([ORDER, "Noted."]);
  },
);

test(
  "changes nothing if another extension keeps the checkpoint as it is",
  { opening: ORDER },
  function* ({ say, session, compact }) {
    yield* compact;
    const cancelling = { ...(yield* PiSession), askToCompact: () => Effect.succeed({ cancel: true }) };
    expect(yield* Effect.provideService(say(`drop ${firstId(session)}`), PiSession, cancelling)).toContain(
      "Nothing was changed",
    );
    expect(yield* say("search PLAN-ONLY")).toContain(" · in the checkpoint · ");
    expect(yield* say("undo")).toContain("the earlier context again");
  },
);

test("keeps how a dropped call ended", {}, function* ({ say, session, compact, context }) {
  const result = (tool, args, fields) => {
    const id = session.tool(tool, args, "OUTPUT");
    Object.assign(session.manager.getEntry(id).message, fields);
    return id;
  };
  const todo = (done) => result("todo", {}, { details: { todos: [{ id: 1, text: "Drop the table", done }] } });
  const nested = { name: "bash", arguments: { command: "make" }, status: "error", error: "OUTPUT exited with code 2" };
  todo(false);
  const ids = [
    todo(true),
    result("exec_command", { cmd: "terraform apply" }, { details: { exitCode: 1, log: "OUTPUT" } }),
    result("write_file", { path: "a.txt", content: "x" }, { details: { success: false } }),
    result("script", {}, { nestedCalls: { calls: [nested], complete: true } }),
  ];
  withTurns(session, 10);
  yield* compact;
  yield* say(`drop ${ids.join(" ")}`);
  const seen = yield* context;
  expect(seen).toContain("$ terraform apply (exit 1)");
  expect(seen).toContain("$ make (run by a script, exit 2)");
  expect(seen).not.toMatch(/Drop the table|^a\.txt|OUTPUT/m);
});

const LONG_ORDER = `${ORDER} ${text("prose", 1000, 99)}`;

test("drops every copy of a message that is quoted once", { opening: LONG_ORDER }, function* (world) {
  const { say, session, compact, context } = world;
  const id = session.user(LONG_ORDER);
  session.assistant("Noted again.");
  withTurns(session, 10);
  yield* compact;
  expect(yield* say(`drop ${id}`)).toContain("Dropped 2 messages");
  expect(yield* context).not.toContain(ORDER);
  yield* say("undo");
  expect(yield* context).toContain(`id="${id}" times="2"`);
});

test("drops the words of a branch that was left with its summary", {}, function* ({ say, session, compact }) {
  const id = session.manager.branchWithSummary(session.manager.getLeafId(), "Another way was tried.");
  session.manager.appendCustomEntry(EntryType.words, { version: VERSION, id, text: ORDER, said: [ORDER] });
  const sent = function* () {
    return JSON.stringify(yield* nextRequest(session));
  };
  expect(yield* sent()).toContain(ORDER);
  yield* say(`drop ${id}`);
  expect(yield* sent()).not.toContain(ORDER);
  withTurns(session, 10);
  yield* compact;
  expect(yield* sent()).not.toContain(ORDER);
});

test("drops a message that was handed over, by any of its ids", { opening: ORDER }, function* (world) {
  const { say, session, context } = world;
  const { manager } = session;
  const order = firstId(session);
  session.user("LAST-REQUEST");
  session.assistant("Done.");
  yield* say("handoff");
  const [{ messages, entries, compaction }] = session.handoffs;
  manager.newSession();
  const [copy] = messages.map((message) => manager.appendMessage(message));
  for (const { customType, data } of entries) manager.appendCustomEntry(customType, data);
  manager.appendCompaction(compaction.summary, undefined, 0, compaction.details, true);
  for (const [id, words] of [
    [order, ORDER],
    [`0ld5e551:${order}`, ORDER],
    [copy, "LAST-REQUEST"],
  ]) {
    expect(yield* context).toContain(words);
    expect(yield* say(`drop ${id}`)).toContain("Dropped");
    expect(yield* context).not.toContain(words);
    yield* say("undo");
  }
});

test("quotes no request that came after the compaction", { opening: ORDER }, function* ({ say, session, compact }) {
  yield* compact;
  session.user("NEWER-REQUEST");
  session.assistant("Done.");
  for (const { id } of session.manager.getBranch().slice(0, 2)) yield* say(`drop ${id}`);
  const { summary } = session.manager.getBranch().findLast(({ type }) => type === "compaction");
  expect(summary).toContain("# The latest request");
  expect(summary).not.toMatch(/NEWER-REQUEST|PLAN-ONLY|Noted\./);
});
