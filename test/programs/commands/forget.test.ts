import * as Effect from "effect/Effect";
import { expect } from "vitest";
import { EntryType } from "../../../src/domain/Names.ts";
import * as Forgotten from "../../../src/domain/visibility/Forgotten.ts";
import { recall, Reporter } from "../../../src/index.ts";
import { memorySession, memorySessionFiles, usableSummary } from "../../../src/testing.ts";
import { commandTest as test } from "../../support/commands.ts";

const personal = { opening: "The customer is Zelda\nQuarrington, in Leeds." };

test("forgets text everywhere, however it was wrapped or quoted", personal, function* (w) {
  yield* w.compact;
  expect(yield* w.say('forget "zelda quarrington"')).toMatch(/^Forgotten.*session file still has the original/);
  const [last, added] = w.session.manager.getEntries().slice(-2);
  expect([last.customType, added.customType]).toEqual([EntryType.receipt, EntryType.forget]);
  expect(JSON.stringify(added)).not.toMatch(/quarrington/i);
  const seen = [yield* w.say("show"), yield* w.say("search Leeds"), yield* recall({ query: "Leeds" })];
  yield* w.say("redo");
  seen.push(w.lastRequest());
  yield* w.say("undo");
  yield* w.say("undo");
  yield* w.compact;
  seen.push(w.lastRequest(), yield* w.say("show"));
  for (const text of seen) {
    expect(text).toContain("[forgotten], in Leeds");
    expect(text).not.toMatch(/quarrington/i);
  }
});

test("forgets text that stands only in the model's thinking", {}, function* ({ say, session }) {
  const reply = session.manager.getEntry(session.assistant("Done.")).message;
  session.manager.appendMessage({ ...reply, content: [{ type: "thinking", thinking: "Her name is Zelda." }] });
  expect(yield* say("forget Zelda")).toMatch(/^Forgotten/);
});

test("refuses to forget what is absent, blank or too short", {}, function* ({ say }) {
  for (const text of ["Quarrington", '"     "', "Be"])
    expect(yield* say(`forget ${text}`)).toMatch(/^Nothing was forgotten/);
});

test("says how many places it hides, and asks first only if there are over 20", {}, function* (w) {
  w.session.user("heron ".repeat(20) + "otter ".repeat(21));
  const asked = [];
  const reporter = yield* Reporter;
  const answering = (answer, args) =>
    Effect.provideService(w.say(args), Reporter, {
      ...reporter,
      confirm: (title) => Effect.sync(() => (asked.push(title), answer)),
    });
  expect(yield* answering(false, "forget heron")).toMatch(/^Forgotten in 20 places/);
  expect(yield* answering(false, "forget otter")).toBe("Nothing was forgotten.");
  expect(JSON.parse(yield* w.say("status --json")).forgets).toBe(1);
  expect(yield* answering(true, "forget otter")).toMatch(/^Forgotten in 21 places/);
  expect(yield* answering(true, "forget OTTER")).toBe("That text is forgotten already.");
  expect(asked).toEqual(Array(2).fill('Hide "otter" in 21 places?'));
  expect(yield* w.say("status")).toContain("Forgotten: 2 texts");
});

test("takes back the newest forget each time, and can forget that text again", personal, function* ({ say }) {
  const seen = recall({ query: "customer" });
  yield* say("forget Zelda");
  yield* say("forget Leeds");
  expect(yield* say("unforget")).toMatch(/in 1 place\. Still in force: 1 earlier forget\.$/);
  expect(yield* seen).toMatch(/is \[forgotten\]\sQuarrington, in Leeds/);
  yield* say("unforget");
  expect(yield* seen).toContain("Zelda");
  expect(yield* say("unforget")).toBe("There is no forget to take back.");
  yield* say("forget Zelda");
  expect(yield* seen).not.toContain("Zelda");
});

test("brings the text back into a checkpoint that was written without it", personal, function* (w) {
  yield* w.say("forget Leeds");
  yield* w.compact;
  expect(yield* w.context).toContain("in [forgotten].");
  expect(yield* w.say("unforget")).not.toContain("still says");
  expect(yield* w.context).toContain("in Leeds.");
  expect(yield* w.say("undo")).toContain("has the earlier context again");
});

test(
  "says so if the summary's own words lack the text",
  { ...personal, script: () => Effect.succeed(usableSummary("in [forgotten]")) },
  function* (w) {
    yield* w.say("forget Leeds");
    yield* w.compact;
    expect(yield* w.say("unforget")).toContain("still says [forgotten]");
  },
);

const parent = memorySession();
const layers = [memorySessionFiles({ parent: parent.manager })];

test("takes a forget back from the project's search too, though another session has a copy", { layers }, function* (w) {
  parent.user("Write to Quarrington about the escrow.");
  for (const { manager } of [parent, w.session])
    manager.appendCustomEntry(EntryType.forget, Forgotten.of("Quarrington", "key"));
  expect(yield* w.say("search --all escrow")).toContain("Write to [forgotten] about");
  yield* w.say("unforget");
  expect(yield* w.say("search --all escrow")).toContain("Write to Quarrington about");
  expect(yield* w.say("forget Quarrington")).toMatch(/^Forgotten in at least 1 place in other sessions/);
  expect(yield* w.say("search --all escrow")).toContain("Write to [forgotten] about");
});
