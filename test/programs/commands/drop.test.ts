import * as Effect from "effect/Effect";
import { expect } from "vitest";
import { text } from "../../../harness/content.ts";
import { RECALL_TOOL } from "../../../src/domain/Names.ts";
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
