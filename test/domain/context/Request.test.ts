// Messages that are queued together share a timestamp, which is all that Pi's copies are known by.
import { expect, it } from "vitest";
import { withEdits, withInstruction } from "../../../src/domain/context/Request.ts";
import { textOf, userMessage } from "../../../src/domain/session/Messages.ts";

const NOW = 1000;
const queued = (...texts) => texts.map((text) => userMessage(text, NOW));
const entry = (text, now = [text]) => ({
  sourceEntry: { type: "message", id: text, message: userMessage(text, NOW) },
  messages: queued(...now),
});
const texts = (messages) => messages.map(textOf);

it.each([
  ["as they are", ["a", "b", "c", "d"], ["c, shortened", "d"]],
  ["with one withheld by another extension", ["b", "c", "d"], ["c, shortened", "d"]],
  ["with the newest withheld", ["a", "b", "c"], ["c, shortened"]],
  ["all rewritten by another extension", ["A", "B", "C", "D"], ["c, shortened", "D"]],
])("edits the right ones of queued messages, %s", (_, sent, expected) => {
  const context = [entry("a", []), entry("b", []), entry("c", ["c, shortened"]), entry("d")];
  expect(texts(withEdits(queued(...sent), context, new Set(["a", "b", "c"])))).toEqual(expected);
});

it("removes a message that another extension queued", () => {
  const fields = { customType: "note", content: "a", display: false };
  const sourceEntry = { ...fields, type: "custom_message", id: "a", timestamp: new Date(NOW).toISOString() };
  const sent = [{ ...fields, role: "custom", timestamp: NOW }, ...queued("b")];
  expect(texts(withEdits(sent, [{ sourceEntry, messages: [] }, entry("b")], new Set(["a"])))).toEqual(["b"]);
});

it("leaves an instruction in its place when the next queued message arrives", () => {
  expect(texts(withInstruction(queued("a", "b"), [entry("a")], "Compact."))).toEqual(["a", "Compact.", "b"]);
});
