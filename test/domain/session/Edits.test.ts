import { expect, it } from "vitest";
import { pointerTo } from "../../../src/domain/session/Edits.ts";
import { textOf } from "../../../src/domain/session/Messages.ts";
import * as Visible from "../../../src/domain/visibility/Visible.ts";
import { memorySession } from "../../../src/testing.ts";

/** What can be recalled of one message after each of `edits`, with no other entry after them. */
const after = (...edits) => {
  const session = memorySession();
  const targetId = session.user("head KEY middle tail");
  const contents = edits.map((edit) => edit.replace("|", `\n${pointerTo(targetId, 4, true)}\n`));
  session.apply(contents.map((content) => ({ type: "context_edit", targetId, replacement: { content } })));
  return textOf(Visible.lines(session.manager.getBranch())[0].message);
};

it("knows its own shortening by the content alone", () => {
  expect(after("head KEY|tail")).toBe("head KEY middle tail");
});

it("keeps another extension's redaction, made before or after a shortening", () => {
  expect(after("head *** middle tail", "head ***|tail")).toBe("head *** middle tail");
  expect(after("head KEY|tail", "head ***|tail")).not.toContain("KEY");
  expect(after("head KEY|tail", "head|tail")).not.toContain("KEY");
});
