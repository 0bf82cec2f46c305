import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as TestClock from "effect/testing/TestClock";
import { expect } from "vitest";
import { ModelRefused } from "../../../src/index.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { scriptedEditor, usableSummary } from "../../../src/testing.ts";
import { commandTest as test } from "../../support/commands.ts";
import { fastForward, withTurns } from "../../support/fixtures.ts";

const editing = (change) => ({ layers: [scriptedEditor(change)] });

test("says that there is nothing to change before a compaction, and appends nothing", {}, function* ({ say, session }) {
  const count = session.manager.getEntries().length;
  for (const verb of ["undo", "redo", "edit"]) expect(yield* say(verb)).toContain(`nothing to ${verb}`);
  expect(session.manager.getEntries()).toHaveLength(count);
});

test(
  "undoes one compaction at a time, and keeps later work and pins",
  {},
  function* ({ say, compact, context, session }) {
    yield* compact;
    withTurns(session, 10);
    yield* compact;
    session.user("Later work.");
    yield* say("pin Use tabs.");
    expect(yield* say("undo")).toContain("Undone");
    expect(yield* context).toMatch(/summary 1[^]*Later work/);
    expect(yield* context).not.toContain("summary 2");
    yield* say("undo");
    expect(yield* context).toMatch(/Begin\.\nNoted[^]*Later work[^]*Use tabs/);
    expect(yield* context).not.toContain("summary 1");
    expect(yield* say("undo")).toContain("nothing to undo");
    expect(yield* say("show")).toContain("it was undone");
    expect(yield* say("last")).toContain("has been undone");
    expect(yield* say("status --all")).toMatch(
      /Next: none until the context grows, because of the undo[^]*2 compactions, 2 undos[^]*Freed: 0 /,
    );
  },
);

test(
  "compacts again after an undo, with no trace of the undone summary",
  {},
  function* ({ say, compact, lastRequest }) {
    yield* compact;
    yield* say("undo");
    yield* compact;
    expect(lastRequest()).not.toContain("summary 1");
    const shown = yield* say("show");
    expect(shown).toMatch(/Begin\.[^]*summary 2|summary 2[^]*Begin\./);
    expect(shown).not.toContain("summary 1");
  },
);

test("refuses an undo that would not fit, and says by how much", {}, function* ({ say, compact, session }) {
  yield* compact;
  session.model = testModel({ contextWindow: 48_000 });
  const count = session.manager.getEntries().length;
  expect(yield* say("undo")).toMatch(/^Not undone: .* \S+k over the \S+k/);
  expect(session.manager.getEntries()).toHaveLength(count);
});

test("redoes only the last summary, with the instructions", {}, function* ({ say, compact, session, lastRequest }) {
  yield* compact;
  withTurns(session, 10);
  yield* compact;
  expect(yield* say("redo Stress the ports.")).toContain("written again");
  expect(lastRequest()).toContain("Stress the ports.");
  expect(new Set((yield* say("show")).match(/summary \d/g))).toEqual(new Set(["summary 1", "summary 3"]));
});

test("redoes a summary that Pi wrote, from the history", {}, function* ({ say, session, lastRequest }) {
  session.manager.appendCompaction("Pi's own words.", session.user("Go on."), 50_000);
  yield* say("redo");
  expect(lastRequest()).toContain("Begin.");
  const shown = yield* say("show");
  expect(shown).toContain("summary 1");
  expect(shown).not.toContain("Pi's own words.");
});

const failsLater = (_, attempt) =>
  attempt === 0 ? Effect.succeed(usableSummary("the first")) : Effect.fail(new ModelRefused({ message: "No credit" }));

test("keeps the old summary when a redo fails", { script: failsLater }, function* ({ say, compact }) {
  yield* compact;
  expect(yield* say("redo")).toMatch(/old one stands: .*No credit.*try again/);
  expect(yield* say("show")).toContain("the first");
});

const paid = { usage: { input: 900, output: 100 } };

test(
  "books the cost of a redo whose checkpoint was replaced meanwhile",
  { script: (_, attempt) => Effect.delay(Effect.succeed({ text: usableSummary("new"), ...paid }), attempt * 1000) },
  function* ({ say, compact, session }) {
    yield* compact;
    const redo = yield* Effect.forkChild(say("redo"));
    yield* TestClock.adjust(500);
    session.apply([{ type: "compaction", summary: "Another's.", firstKeptEntryId: session.user("Next.") }]);
    expect(yield* fastForward(Fiber.join(redo))).toContain("replaced meanwhile");
    expect(session.unattributed).toMatchObject([paid.usage]);
  },
);

const corrected = editing((text) => text.replaceAll("summary 1", "my version"));

test("starts the next summary from the edited notes", corrected, function* ({ say, compact, session, lastRequest }) {
  yield* compact;
  expect(yield* say("edit")).toContain("Saved");
  expect(yield* say("edit")).toContain("unchanged");
  withTurns(session, 10);
  yield* compact;
  expect(lastRequest()).toContain("my version");
  expect(lastRequest()).not.toContain("summary 1");
  expect(yield* say("show")).toContain("my version");
});

test("undoes an edit, then a redo, then the compaction, and never a pin or a forget", corrected, function* (w) {
  yield* w.compact;
  yield* w.say("redo");
  yield* w.say("undo");
  yield* w.say("edit");
  yield* w.say("pin Use tabs.");
  yield* w.say("forget Request 3");
  expect(yield* w.say("show")).toContain("my version");
  expect(yield* w.say("undo")).toContain("summary is as it was");
  expect(yield* w.say("show")).toMatch(/summary 1[^]*Use tabs/);
  expect(yield* w.say("show")).not.toMatch(/my version|summary 2|Request 3/);
  yield* w.say("undo");
  expect(yield* w.context).toContain("Begin.\nNoted.");
});

test("says that a redo replaces an edit", corrected, function* ({ say, compact }) {
  yield* compact;
  yield* say("edit");
  expect(yield* say("redo")).toContain("replaces your edits");
});

test(
  "files a line typed above the first heading",
  editing((text) => `Port is 9090.\n${text}`),
  function* ({ say, compact }) {
    yield* compact;
    yield* say("edit");
    const shown = yield* say("show");
    expect(shown).toMatch(/## Critical Context\nPort is 9090.\n\n- summary 1/);
    expect(shown.match(/## Critical Context/g)).toHaveLength(1);
  },
);
