import { expect, it } from "vitest";
import * as Notes from "../../../src/domain/checkpoint/Notes.ts";
import * as Visible from "../../../src/domain/visibility/Visible.ts";
import { memorySession, usableSummary } from "../../../src/testing.ts";
import { ownDetails } from "../../support/details.ts";

const own = { ...ownDetails({ rung: "one-pass", trigger: "manual" }), narrative: usableSummary("old") };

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

it("says as of which message the notes hold, also when an offline checkpoint repeats them", () => {
  const session = memorySession();
  const asOf = session.user('Ship "v2"\ntoday.');
  const [branch] = after(session, { ...own, version: 2, asOf });
  const offline = { rung: "offline", narrative: { text: "## Goal\n- Ship." } };
  const written = Notes.after(branch, branch.at(-1), offline, asOf);
  expect(Notes.heading(Notes.of(branch, written, Visible.lines(branch)))).toContain(
    `as of the message that begins "Ship \\"v2\\" today." (entry ${asOf}). Later messages outrank them, episodes included`,
  );
  expect(Notes.heading(Notes.of(branch, undefined))).toBe("");
});

it("keeps an early compaction's promise for an edit and for the next early compaction, and not for a forced one", () => {
  const session = memorySession();
  const whole = { from: session.user("A contract."), ids: ["older"] };
  const [branch, written] = after(session, { ...own, whole });
  const next = (isEarly) =>
    Notes.after(branch, branch.at(-1), { rung: "one-pass", narrative: { text: "" } }, branch.at(-1).id, isEarly).whole;
  expect([written.whole, next(true), next(false)]).toEqual([whole, whole, undefined]);
});
