import { expect, it } from "vitest";
import { lacksAny, textsIn } from "../../../src/domain/visibility/Redaction.ts";

const system = { role: "system", content: "Be brief." };
const user = { role: "user", content: "Call Quennell." };
const call = { role: "assistant", tool_calls: [{ id: "1", function: { name: "bash", arguments: '{"pin":"4417"}' } }] };
const withCall = (change) => ({
  ...call,
  tool_calls: [{ id: "1", function: { ...call.tool_calls[0].function, ...change } }],
});

it.each([
  ["a name that was replaced", { messages: [system, { ...user, content: "Call [name]." }, call] }, true],
  ["a call's argument that was replaced", { messages: [system, user, withCall({ arguments: "{}" })] }, true],
  ["a message that was removed", { messages: [system, call] }, true],
  ["another model", { model: "other", messages: [system, user, call] }, false],
  ["another system prompt", { messages: [{ ...system, content: "Be kind." }, user, call] }, false],
  ["a renamed tool", { messages: [system, user, withCall({ name: "Bash" })] }, false],
  [
    "added text",
    { messages: [system, { role: "user", content: "Hello." }, { ...user, content: "Call Quennell. Now." }, call] },
    false,
  ],
])("says whether %s is a redaction", (_, payload, expected) => {
  expect(lacksAny(payload, textsIn({ model: "main", messages: [system, user, call] }))).toBe(expected);
});
