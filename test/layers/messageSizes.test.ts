import { expect, it } from "vitest";
import { weigh } from "../../src/domain/context/ContextSize.ts";
import { userMessage } from "../../src/domain/session/Messages.ts";
import { weighOnce } from "../../src/layers/PiSessionLive.ts";

it("weighs a message once, and again when it is given other content", () => {
  const sizeOf = weighOnce();
  const message = userMessage("Short.");
  expect(sizeOf({ ...message })).toBe(sizeOf(message));
  message.content = userMessage("A good deal longer than before.").content;
  expect(sizeOf(message)).toEqual(weigh(message));
});

it("weighs a summary once, although Pi builds its message anew for each request", () => {
  const sizeOf = weighOnce();
  const summary = (text: string) =>
    ({ role: "compactionSummary", summary: text, tokensBefore: 0, timestamp: 0 }) as const;
  expect(sizeOf(summary("Notes."))).toBe(sizeOf(summary("Notes.")));
  expect(sizeOf(summary("Notes, and a good deal more."))).toEqual(weigh(summary("Notes, and a good deal more.")));
});
