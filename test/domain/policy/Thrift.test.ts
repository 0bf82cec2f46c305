// On a 64k window the start point is about 38k and the hard limit 47.6k. A compaction costs about $0.17.
import { expect, it } from "vitest";
import { text } from "../../../harness/content.ts";
import { isDue } from "../../../src/domain/policy/Quiet.ts";
import * as Thrift from "../../../src/domain/policy/Thrift.ts";
import { memorySession, testModel } from "../../../src/testing.ts";
import { situationOf } from "../../support/fixtures.ts";

/** Twelve reads of `chars` each, and a reply that reports `tokens`. Earlier requests cost `dollars`. */
const sessionAt = ({ tokens, chars = 400, dollars = 0.3, hasEnded = false, model = {} }) => {
  const session = memorySession({ model: testModel({ contextWindow: 64_000, ...model }) });
  session.user("Begin.");
  session.manager.getEntry(session.assistant("Begun.")).message.usage = {
    ...session.manager.getLeafEntry().message.usage,
    cost: { total: dollars },
  };
  session.user("Go on.");
  for (let n = 0; n < 12; n++) session.tool("read", { path: `${n}.ts` }, text("prose", chars, n));
  const usage = { input: 0, cacheRead: tokens, output: 1 };
  session.assistant(hasEnded ? { text: "Done.", usage } : { calls: [["read", { path: "next.ts" }]], usage });
  return session;
};

it.each([
  ["not at the start point, while the bill is small and the pace slow", { tokens: 39_000 }, false],
  ["when half of the lead is left, however slow the pace", { tokens: 43_000 }, true],
  ["at the start point, if the last turns would use up the lead", { tokens: 39_000, chars: 7000 }, true],
  ["not before the start point, however fast the pace", { tokens: 37_000, chars: 12_000 }, false],
  ["not as a fast run ends, since the session may end too", { tokens: 39_000, chars: 7000, hasEnded: true }, false],
  ["as a run ends with less than half of the lead", { tokens: 43_000, hasEnded: true }, true],
  ["at the start point, once the bill can bear it", { tokens: 39_000, dollars: 2 }, true],
  ["at the start point of a large window", { tokens: 93_000, model: { contextWindow: 128_000 } }, true],
])("is due %s", (_, options, expected) => {
  expect(isDue(situationOf(sessionAt(options)))).toBe(expected);
});

it.each([
  ["a threshold that the user set", {}, { compactAt: "80%" }],
  ["a model with no prices", { cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }, {}],
])("keeps the whole lead with %s", (_, model, config) => {
  expect(isDue(situationOf(sessionAt({ tokens: 39_000, model }), config))).toBe(true);
});

it.each([
  [0.3, true],
  [2, false],
])("trims a large result ahead of its rent, to put off a summary, on a bill of $%f: %s", (dollars, expected) => {
  const session = sessionAt({ tokens: 0, dollars });
  session.tool("read", { path: "large.log" }, text("prose", 80_000));
  session.tool("read", { path: "first.ts" }, text("prose", 70_000));
  session.tool("read", { path: "second.ts" }, "Short.");
  session.assistant({ text: "Done.", usage: { input: 0, cacheRead: 39_000, output: 1 } });
  expect(situationOf(session, { trimOldResults: true }).mustTrim).toBe(expected);
});

it("counts the bill from before the last compaction", () => {
  const session = sessionAt({ tokens: 39_000, dollars: 2, hasEnded: true });
  session.apply([{ type: "compaction", summary: "Notes.", firstKeptEntryId: session.user("Next.") }]);
  session.assistant({ text: "Done.", usage: { input: 0, cacheRead: 39_000, output: 1 } });
  expect(isDue(situationOf(session))).toBe(true);
});

it.each([
  [3000, 0, true],
  [15_000, 0, false],
  [15_000, 1, true],
  [30_000, 1, false],
])("weighs a transcript of %i tokens against a live request of 40k, after %i misses", (tokens, misses, expected) => {
  expect(Thrift.prefersTranscript(testModel(), tokens, 40_000, misses)).toBe(expected);
});
