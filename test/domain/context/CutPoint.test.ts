import * as Option from "effect/Option";
import { expect, it } from "vitest";
import { dice, text } from "../../../harness/content.ts";
import { tokensOf } from "../../../src/domain/context/ContextSize.ts";
import * as CutPoint from "../../../src/domain/context/CutPoint.ts";
import { callsOf } from "../../../src/domain/session/Messages.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { memorySession } from "../../../src/testing.ts";
import { situationOf, withTurns } from "../../support/fixtures.ts";

const planOf = (session, config) => {
  const { size, budget, config: resolved } = situationOf(session, config);
  const plan = Option.getOrUndefined(CutPoint.plan(size, budget, resolved.keepRecentMessages));
  const at = size.items.findIndex(({ id }) => id === plan?.cut);
  return { plan, at, budget, items: size.items, tail: size.items.slice(at) };
};

const SAMPLE = text("prose", 60_000);

const randomSession = (seed) => {
  const d = dice(seed);
  const session = memorySession({ model: testModel({ contextWindow: d.pick([16_384, 64_000, 200_000, 1_000_000]) }) });
  const some = () => SAMPLE.slice(0, d.chance(0.05) ? 60_000 : d.int(6000));
  const note = () => session.apply([{ type: "custom_message", customType: "other", content: "note", display: false }]);
  for (let n = d.int(60); n > 0; n--) {
    const roll = d.int(20);
    if (roll < 4) session.user(some());
    else if (roll < 6) session.assistant({ text: some(), stopReason: d.pick(["stop", "stop", "error"]) });
    else if (roll < 7) note();
    else if (roll < 8) {
      const { plan } = planOf(session);
      if (plan) session.apply([{ type: "compaction", summary: "earlier", firstKeptEntryId: plan.cut }]);
    } else {
      const id = session.assistant({ calls: Array.from({ length: 1 + d.int(4) }, () => ["read", {}]) });
      for (const call of callsOf(session.manager.getEntry(id).message)) {
        if (d.chance(0.1)) note();
        session.manager.appendMessage({
          role: "toolResult",
          toolCallId: call.id,
          toolName: "read",
          content: [{ type: "text", text: some() }],
          isError: false,
          timestamp: 0,
        });
      }
    }
  }
  return session;
};

it("never orphans a result, resurrects history or passes the budget, for any session", () => {
  let planned = 0;
  for (let seed = 0; seed < 300; seed++) {
    const { plan, at, tail, items, budget } = planOf(randomSession(seed));
    if (!plan) continue;
    planned++;
    const called = new Set(tail.flatMap(({ message }) => callsOf(message).map(({ id }) => id)));
    expect(at, `seed ${seed}: the cut is in context, after its first message`).toBeGreaterThan(0);
    expect(
      tail.filter(({ message }) => message.role === "toolResult" && !called.has(message.toolCallId)),
      `seed ${seed}`,
    ).toEqual([]);
    const unavoidable = tokensOf(items.slice(CutPoint.unanswered(items)));
    expect(tokensOf(tail), `seed ${seed}`).toBeLessThanOrEqual(Math.max(budget.maxRetained, unavoidable));
  }
  expect(planned).toBeGreaterThan(250);
});

const longTurn = () => {
  const session = withTurns(memorySession({ model: testModel({ contextWindow: 200_000 }) }), 20);
  const start = session.user("Port it.");
  for (let n = 0; n < 40; n++) session.tool("read", { path: `${n}` }, text("prose", 4000, n));
  return { session, start };
};

it("keeps the latest user turn whole when it fits, and splits it when it does not", () => {
  const { session, start } = longTurn();
  expect(planOf(session).plan.cut).toBe(start);
  const { tail } = planOf(session, { maxRetainedTokens: 22_000 });
  expect(tail.map(({ id }) => id)).not.toContain(start);
  expect(tokensOf(tail)).toBeGreaterThanOrEqual(20_000);
});

it("extends the tail to keepRecentMessages", () => {
  expect(planOf(longTurn().session, { keepRecentMessages: 100 }).tail.length).toBeGreaterThanOrEqual(100);
});

it("does not extend the tail across the previous compaction", () => {
  const { session, start } = longTurn();
  session.apply([{ type: "compaction", summary: "earlier", firstKeptEntryId: start }]);
  for (let n = 0; n < 32; n++) session.tool("read", { path: `${n}` }, text("prose", 4000, n));
  expect(planOf(session, { keepRecentMessages: 70 }).tail.some(({ predatesCompaction }) => predatesCompaction)).toBe(
    false,
  );
});

it("can cut past a large ! command, which Pi cannot edit", () => {
  const session = withTurns(memorySession({ model: testModel({ contextWindow: 32_768 }) }), 2);
  session.manager.appendMessage({
    role: "bashExecution",
    command: "find .",
    output: text("log", 50_000),
    exitCode: 0,
    timestamp: 0,
  });
  const prompt = session.user("And now?");
  expect(planOf(session).plan.cut).toBe(prompt);
});

it.each([
  [0.4, 1],
  [0.6, 2],
])(
  "keeps the nearer tail of a held summary, when its tokens reach %f into a large result: %i reads",
  (share, reads) => {
    const session = withTurns(memorySession(), 3);
    session.tool("read", {}, SAMPLE.slice(0, 40_000));
    session.tool("read", {}, SAMPLE.slice(0, 20_000));
    const { size, budget } = situationOf(session);
    const keep = tokensOf(size.items.slice(-2)) + tokensOf(size.items.slice(-4, -2)) * share;
    const { cut } = Option.getOrThrow(CutPoint.held(size, { ...budget, keep, hardLimit: size.used }));
    expect(cut).toBe(size.items.at(-2 * reads).id);
  },
);

const wide = () => memorySession({ model: testModel({ contextWindow: 1_000_000 }) });
const earlyTail = (session, settings) => {
  const situation = situationOf(session, settings);
  const { size } = situation;
  const { cut } = Option.getOrThrow(CutPoint.early(situation));
  return tokensOf(size.items.slice(size.items.findIndex(({ id }) => id === cut)));
};

it.each([
  ["half the usual tokens", {}, 10_000, 11_000],
  ["more for keepRecentMessages", { keepRecentMessages: 48 }, 14_000, 16_000],
  ["beyond the usual tokens too", { keepRecentMessages: 100 }, 28_000, 34_000],
  ["but not beyond maxRetainedTokens", { keepRecentMessages: 100, maxRetainedTokens: 25_000 }, 10_000, 25_000],
])("keeps %s in an early compaction", (_, settings, least, most) => {
  const tail = earlyTail(withTurns(wide(), 15), settings);
  expect(tail).toBeGreaterThanOrEqual(least);
  expect(tail).toBeLessThanOrEqual(most);
});

it("summarizes a huge result among the last ten messages early, unless the user has made room for it", () => {
  const session = withTurns(wide(), 3);
  session.tool("bash", { command: "make" }, text("log", 100_000));
  session.assistant("Built.");
  expect(earlyTail(session, {})).toBeLessThan(100);
  expect(earlyTail(session, { maxRetainedTokens: 100_000 })).toBeGreaterThan(25_000);
  expect(earlyTail(session, { keepRecentMessages: 10 })).toBeGreaterThan(25_000);
});

const earlyPlanOf = (first, contextWindow = 1_000_000) => {
  const session = memorySession({ model: testModel({ contextWindow }) });
  withTurns(session, 3);
  const request = session.manager.appendMessage({ role: "user", content: first, timestamp: 0 });
  for (let n = 0; n < 60; n++) session.tool("read", { path: `${n}.ts` }, text("prose", 6000, n));
  return { request, plan: Option.getOrUndefined(CutPoint.early(situationOf(session))) };
};

it("cuts early only before the images of the latest request", () => {
  const { request, plan } = earlyPlanOf([{ type: "image", data: "", mimeType: "image/png" }]);
  expect(plan.cut).toBe(request);
});

it("counts the user's words as not freed by an early cut, and has no plan if they cannot all be kept", () => {
  const paste = text("log", 200_000);
  expect(earlyPlanOf(paste).plan.saving).toBe(earlyPlanOf("Go.").plan.saving);
  expect(earlyPlanOf(paste, 200_000).plan).toBeUndefined();
});

it.each([
  ["keeps an image over two questions", 2, false, true],
  ["lets an image go after a long talk", 4, false, false],
  ["lets an image go once it has been worked on", 1, true, false],
])("%s, in an early compaction", (_, questions, isWorkedOn, isKept) => {
  const session = withTurns(wide(), 3);
  const image = session.manager.appendMessage({
    role: "user",
    content: [{ type: "image", data: "", mimeType: "image/png" }],
    timestamp: 0,
  });
  if (isWorkedOn) session.tool("write", { path: "a.tsx" }, "Written.");
  for (let n = 0; n < questions; n++) {
    session.assistant("This or that?");
    session.user("This.");
  }
  for (let n = 0; n < 60; n++) session.tool("read", { path: `${n}.ts` }, text("prose", 6000, n));
  expect(Option.getOrThrow(CutPoint.early(situationOf(session))).cut === image).toBe(isKept);
});
