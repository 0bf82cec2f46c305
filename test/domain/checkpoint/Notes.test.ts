import { expect, it } from "vitest";
import * as Notes from "../../../src/domain/checkpoint/Notes.ts";
import { NAME } from "../../../src/domain/Names.ts";
import { memorySession, usableSummary } from "../../../src/testing.ts";

const parts = { system: 0, checkpoint: 0, user: 0, assistant: 0, tools: 0 };
const figures = { before: parts, after: parts, waitedMs: 0, elapsedMs: 0, cost: 0, cachedTokens: 0, requests: 1 };
const receipt = { version: 1, rung: "one-pass", trigger: "manual", ...figures, kept: [], omitted: [], warnings: [] };
const own = { format: NAME, readFiles: [], modifiedFiles: [], narrative: usableSummary("old"), receipt };

/** What the last of these compactions has written, and the branch. */
const after = (session, ...compactions) => {
  for (const details of compactions)
    session.apply([{ type: "compaction", summary: "Notes.", firstKeptEntryId: session.user("Go on."), details }]);
  const branch = session.manager.getBranch();
  return [branch, Notes.writtenIn(branch, branch.at(-1))];
};

it("keeps a format 1 turn section in the episode, where no later summary rewrites it", () => {
  const { episodes } = Notes.of(...after(memorySession(), { ...own, version: 1, turn: "## This turn\nTURN-FACT" }));
  expect(episodes[0].text).toContain("TURN-FACT");
});

it("remembers an offline checkpoint's gap past a summary by Pi", () => {
  const session = memorySession();
  const uncoveredFrom = session.user("Never summarized.");
  const [, written] = after(session, { ...own, version: 2, uncoveredFrom }, undefined);
  expect(written.uncoveredFrom).toBe(uncoveredFrom);
});
