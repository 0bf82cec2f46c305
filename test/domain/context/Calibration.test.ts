import { expect, it } from "vitest";
import { text } from "../../../harness/content.ts";
import * as ContextSize from "../../../src/domain/context/ContextSize.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { assistantMessage } from "../../../src/layers/testing/scriptedModel.ts";
import { memorySession } from "../../../src/testing.ts";
import { situationOf } from "../../support/fixtures.ts";

const THOUGHT = 2000;

/** A session whose provider counts exactly as the estimate does, and bills each reply for `THOUGHT` unseen tokens. */
const thinkingSession = ({ carries = true, thought = THOUGHT } = {}) => {
  const session = memorySession();
  let [visible, hidden] = [1000, 0];
  const append = (message) => {
    visible += ContextSize.weigh(message).tokens;
    return session.manager.appendMessage(message);
  };
  const user = (dropsReasoning = false) => {
    append({ role: "user", content: "Go on.", timestamp: 0 });
    if (dropsReasoning) hidden = 0;
  };
  const step = (chars = 2000) => {
    const reply = assistantMessage(session.model, { calls: [["read", { path: "a.ts" }]] });
    reply.content.unshift({ type: "thinking", thinking: "" });
    const [input, output] = [visible + hidden, ContextSize.weigh(reply).tokens + thought];
    append({ ...reply, usage: { ...reply.usage, input, output, totalTokens: input + output } });
    hidden += carries ? thought : 0;
    const content = [{ type: "text", text: text("prose", chars) }];
    return append({ role: "toolResult", toolCallId: reply.content[1].id, toolName: "read", content, timestamp: 0 });
  };
  const size = () => situationOf(session).size;
  const reasoning = () => size().items.flatMap((item) => (item.message.role === "assistant" ? item.reasoning : []));
  user();
  return { session, user, step, size, reasoning };
};

it("gives each reply the hidden reasoning that the provider carries, the newest too", () => {
  const { step, size, reasoning } = thinkingSession();
  for (let n = 0; n < 3; n++) step();
  expect(reasoning()).toEqual([THOUGHT, THOUGHT, THOUGHT]);
  expect(size().used - ContextSize.tokensOf(size().items)).toBe(1000);
});

it("counts no reasoning that is billed once and not carried", () => {
  const { step, reasoning } = thinkingSession({ carries: false });
  for (let n = 0; n < 3; n++) step();
  expect(reasoning()).toEqual([0, 0, 0]);
});

it("lets go of the reasoning that the provider dropped when the user spoke", () => {
  const { step, user, reasoning } = thinkingSession();
  for (let n = 0; n < 3; n++) step();
  user(true);
  for (let n = 0; n < 2; n++) step();
  expect(reasoning().slice(0, 4)).toEqual([0, 0, 0, THOUGHT]);
});

it("counts none of one model's hidden reasoning for another", () => {
  const { session, step, reasoning } = thinkingSession();
  for (let n = 0; n < 3; n++) step();
  session.model = testModel({ id: "other" });
  expect(reasoning()).toEqual([0, 0, 0]);
});

it("counts thinking that is shown as reasoning", () => {
  const thinking = text("prose", 4000);
  const sizeOf = (content) => ContextSize.weigh({ role: "assistant", content });
  const { tokens, reasoning } = sizeOf([{ type: "thinking", thinking }]);
  expect(reasoning).toBe(tokens - sizeOf([]).tokens);
});

it("learns nothing from the growth that a result caused before it was cut down", () => {
  const { session, step, size } = thinkingSession({ thought: 0 });
  const targetId = step(100_000);
  step();
  session.apply([{ type: "context_edit", targetId, replacement: { content: "Gone." } }]);
  expect(size().scale).toBe(1);
});

it("learns nothing from a request that had no room for a reply, and was then cut down for its retry", () => {
  const { session, step, size } = thinkingSession({ thought: 0 });
  const targetId = step(100_000);
  const starved = session.assistant({ stopReason: "length", usage: { input: size().used, output: 0 } });
  session.apply([
    { type: "context_edit", targetId, replacement: { content: text("prose", 50_000) } },
    { type: "context_edit", targetId: starved, replacement: null },
  ]);
  expect(size().scale).toBe(1);
});
