import { buildSessionProjection } from "@earendil-works/pi-coding-agent";
import { expect, it } from "vitest";
import * as Pointers from "../../../src/domain/checkpoint/Pointers.ts";
import { pointerTo } from "../../../src/domain/session/Edits.ts";
import { textOf } from "../../../src/domain/session/Messages.ts";
import { memorySession } from "../../../src/testing.ts";

const ADVICE = "Everything before this checkpoint is still on record: recall_history searches it.";
/** What the user might paste from another session, or the agent read in a file. */
const LOOKALIKE = `${pointerTo("elsewhere", 7, true)}\n${ADVICE}`;

const sentFrom = (session) => {
  const { entries, messages } = buildSessionProjection(session.manager.getBranch());
  return Pointers.without(messages, entries).map(textOf);
};

it("leaves alone what only looks like a pointer, in the user's message or a file", () => {
  const session = memorySession();
  session.user(LOOKALIKE);
  session.tool("read", { path: "notes.md" }, LOOKALIKE);
  expect(sentFrom(session)).toEqual([LOOKALIKE, "", LOOKALIKE]);
});

it("takes the pointer out of a message that was shortened, and nothing else", () => {
  const session = memorySession();
  const targetId = session.user(`${LOOKALIKE} and much more`);
  const content = `${LOOKALIKE}\n${pointerTo(targetId, 90, true)}`;
  session.apply([{ type: "context_edit", targetId, replacement: { content } }]);
  expect(sentFrom(session)).toEqual([`${LOOKALIKE}\n[… left out …]`]);
});

it("takes the pointers and the advice out of a checkpoint, but not out of the user's words in it", () => {
  const session = memorySession();
  const id = session.user("Go.");
  const checkpoint = (gap, advice) =>
    `<user-message id="${id}">\n${LOOKALIKE}\n${gap}\n</user-message>\n<you id="b">\n${gap}\n</you>\n${advice}`;
  session.apply([{ type: "compaction", summary: checkpoint(pointerTo(id, 9, true), ADVICE), firstKeptEntryId: id }]);
  expect(sentFrom(session)).toEqual([checkpoint("[… left out …]", ""), "Go."]);
});
