import { expect, it } from "vitest";
import { controlFor } from "../../../src/domain/context/Suspects.ts";
import { userMessage } from "../../../src/domain/session/Messages.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { assistantMessage } from "../../../src/layers/testing/scriptedModel.ts";

const model = testModel();
const system = { role: "system", content: "Be brief.", toolsAdded: [{ name: "read" }], timestamp: 0 };
const exchangeBy = (author) => [
  userMessage("Read it."),
  assistantMessage(author, { calls: [["read", { path: "a" }]] }, 1),
  { role: "toolResult", toolName: "read", content: [], timestamp: 2 },
  assistantMessage(author, { text: "Done." }, 3),
];
const next = userMessage("Go on.");

it("takes the request before the failed one as its control, unchanged", () => {
  const messages = [system, ...exchangeBy(model), next];
  expect(controlFor(messages, model)).toEqual(messages.slice(0, 4));
});

it("has no control for a session's first request", () => {
  expect(controlFor([system, next], model)).toBeUndefined();
});

it("gives the control the system prompt that an older session has only after its history", () => {
  const exchange = exchangeBy(model);
  expect(controlFor([...exchange, system, next], model)).toEqual([system, ...exchange.slice(0, 3)]);
});

it.each([{ id: "other" }, { api: "anthropic-messages" }])("never ends in the results of calls by %o", (other) => {
  const control = controlFor([system, ...exchangeBy(testModel(other)), next], model);
  expect(control.map(({ role }) => role).join(" ")).toBe("system user assistant toolResult assistant user");
});
