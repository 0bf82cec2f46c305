import { expect, it } from "vitest";
import * as Records from "../../../src/domain/search/Records.ts";

it("gives recall a reply without the model's thinking", () => {
  const content = [
    { type: "thinking", thinking: "It is probably ZX-4417.", thinkingSignature: "c2ln" },
    { type: "text", text: "The host is ZX-4417." },
  ];
  const [{ text }] = Records.ofLines([{ id: "a", message: { role: "assistant", content } }], new Set());
  expect(text).toBe("The host is ZX-4417.");
});
