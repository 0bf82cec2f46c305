import { expect, it } from "vitest";
import { EntryType } from "../../../src/domain/Names.ts";
import * as Attempts from "../../../src/domain/policy/Attempts.ts";
import { memorySession } from "../../../src/testing.ts";

const START = 50_000;
const works = (input) => (session) => session.assistant({ calls: [["read", {}]], usage: { input, output: 1 } });
const [small, large] = [works(10_000), works(60_000)];
const compacts = (session) => session.apply([{ type: "compaction", summary: "S", firstKeptEntryId: null }]);
const data = { version: 1, kind: "refused", reason: "No.", cut: "", tokens: 0, cost: 0 };
const fails = (session) => session.apply([{ type: "custom", customType: EntryType.failedAttempt, data }]);

const branchOf = (steps) => {
  const session = memorySession();
  session.user("Go.");
  for (const step of steps) step(session);
  return session.manager.getBranch();
};

it.each([
  ["counts compactions in a row", [small, compacts, large, compacts, large, compacts, large], [3, 0]],
  ["counts again after a small context", [large, compacts, small, large, compacts], [1, 0]],
  ["keeps failures from before a small context", [small, compacts, fails, small, fails, small], [0, 2]],
  ["forgets failures at a compaction", [fails, small, fails, compacts, small], [0, 0]],
])("%s", (_, steps, expected) => {
  const { compactions, failed } = Attempts.fold(branchOf(steps), START);
  expect([compactions, failed.length]).toEqual(expected);
});

it("does not read a long run's older entries", () => {
  const unreadable = {
    get type() {
      throw new Error("An old entry was read.");
    },
  };
  expect(Attempts.fold([unreadable, ...branchOf([small, compacts, large])], START).compactions).toBe(1);
});
