import { expect, it } from "vitest";
import { dice } from "../../../harness/content.ts";
import * as Contents from "../../../src/domain/checkpoint/Contents.ts";
import * as Notes from "../../../src/domain/checkpoint/Notes.ts";
import { EntryType } from "../../../src/domain/Names.ts";
import * as Branch from "../../../src/domain/session/Branch.ts";
import * as Forgotten from "../../../src/domain/session/Forgotten.ts";
import * as Incremental from "../../../src/domain/session/Incremental.ts";
import { VERSION } from "../../../src/domain/session/Stored.ts";
import { memorySession, usableSummary } from "../../../src/testing.ts";
import { ownDetails } from "../../support/details.ts";

const [a, b, c, d] = [..."abcd"].map((name) => ({ name }));

const recorder = () => {
  const steps = [];
  const names = Incremental.flatMap(({ name }) => (steps.push(name), [name]));
  return { steps, names };
};

it("steps only over what was added, and leaves earlier results as they were", () => {
  const { steps, names } = recorder();
  const before = names([a, b]);
  expect(names([a, b, c])).toEqual(["a", "b", "c"]);
  expect(steps).toEqual(["a", "b", "c"]);
  expect(before).toEqual(["a", "b"]);
});

it("starts afresh when the list is shorter, or differs anywhere, even in place", () => {
  const { names } = recorder();
  const list = [a, b, c];
  names(list);
  list[1] = d;
  expect(names(list)).toEqual(["a", "d", "c"]);
  expect(names([a])).toEqual(["a"]);
  expect(names([])).toEqual([]);
});

it("keeps nothing of a step that threw", () => {
  let isBroken = true;
  const names = Incremental.flatMap((item) => {
    if (item === b && isBroken) throw new Error("broken");
    return [item.name];
  });
  names([a]);
  expect(() => names([a, b])).toThrow("broken");
  isBroken = false;
  expect(names([a, b])).toEqual(["a", "b"]);
});

const contentsOf = (branch) => {
  const latest = branch.findLast(({ type }) => type === "compaction");
  return Contents.of(branch, Branch.visible(branch), branch.at(-3)?.id, Notes.writtenIn(branch, latest));
};

it.each([1, 2, 3, 4, 5, 6, 7, 8])(
  "gives a growing, forking session the checkpoint of a fresh copy (seed %i)",
  (seed) => {
    const { int, pick, chance } = dice(seed);
    const session = memorySession();
    const { manager } = session;
    const anyMessage = () => pick(manager.getBranch().filter(({ type }) => type === "message")).id;
    const common = [
      (n) => session.user(`Mend the parser in src/file${n}.ts, word${n}.`),
      (n) => session.tool(pick(["read", "edit"]), { path: `${int(4)}/${pick(["a.ts", "SKILL.md"])}` }, `word${n}`),
      () =>
        session.tool("bash", { command: pick(["npm run dev &", "pkill node", "npm test | tail"]) }, "FAIL Error: no"),
      (n) =>
        session.tool("todo", { todos: [{ content: `word${n}`, status: pick(["pending", "completed"]) }] }, "Saved."),
      (n) => {
        const own = { ...ownDetails({ rung: "one-pass", trigger: "manual" }), narrative: usableSummary(`word${n}`) };
        const details = pick([undefined, { ...own, version: 1 }, { ...own, version: 2, span: { from: "a", to: "b" } }]);
        session.apply([{ type: "compaction", summary: `Notes ${n}.`, firstKeptEntryId: anyMessage(), details }]);
      },
    ];
    const rare = [
      () => manager.branch(anyMessage()),
      () => session.apply([{ type: "context_edit", targetId: anyMessage(), replacement: null }]),
      () => manager.appendCustomEntry(EntryType.mask, { version: VERSION, id: anyMessage(), shown: null }),
      (n) => manager.appendCustomEntry(EntryType.forget, Forgotten.locate(manager.getBranch(), `word${int(n)}`)),
    ];
    session.user("Begin.");
    for (let n = 0; n < 60; n++) {
      pick(chance(0.1) ? rare : common)(n);
      const branch = manager.getBranch();
      expect(contentsOf(branch)).toEqual(contentsOf(structuredClone(branch)));
    }
  },
);
