import { expect, it } from "vitest";
import * as Prices from "../../../src/domain/provider/Prices.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";

const rates = (input) => ({ input, output: input * 5, cacheRead: input / 10, cacheWrite: input * 1.25 });
const tiered = testModel({
  cost: {
    ...rates(4),
    tiers: [
      { inputTokensAbove: 200_000, ...rates(8) },
      { inputTokensAbove: 500_000, ...rates(16) },
    ],
  },
});

it.each([
  [200_000, 4],
  [200_001, 8],
  [500_001, 16],
])("prices all of a request of %i tokens at $%i a million", (tokens, input) => {
  expect(Prices.at(tiered, tokens)).toEqual({
    input: input / 1e6,
    output: (input * 5) / 1e6,
    read: input / 10 / 1e6,
    write: (input * 1.25) / 1e6,
  });
});

it.each([
  ["paid cache writes", rates(4), [0.04, 0.5, 0.46]],
  ["no price for writes, which then cost as input", { ...rates(4), cacheWrite: 0 }, [0.04, 0.4, 0.36]],
  ["no cache, where a rewrite adds nothing", { ...rates(4), cacheRead: 0, cacheWrite: 0 }, [0.4, 0.4, 0]],
  ["no prices, in tokens at the usual ratios", rates(0), [10_000, 125_000, 115_000]],
])("carries 100k tokens warm and cold, and rewrites them, with %s", (_, cost, dollars) => {
  const model = testModel({ cost });
  expect([
    Prices.toCarry(model, 100_000, true),
    Prices.toCarry(model, 100_000, false),
    Prices.toRewrite(model, 100_000),
  ]).toEqual(dollars.map((each) => expect.closeTo(each, 6)));
});

it.each([
  [{ cacheRead: 500, input: 500, cacheWrite: 0 }, true],
  [{ cacheRead: 499, input: 501, cacheWrite: 0 }, false],
  [{ cacheRead: 400, input: 0, cacheWrite: 600 }, false],
])("takes the cache for warm when it served half of the request: %o", (usage, isWarm) => {
  expect(Prices.wasWarm(usage)).toBe(isWarm);
});

it("prices a write that is kept for an hour at twice plain input, in every tier", () => {
  const usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 100_000, cacheWrite1h: 60_000 };
  expect(Prices.listed(tiered, usage)).toBeCloseTo(0.04 * 5 + 0.06 * 8, 6);
  const reply = (written) => ({ message: { role: "assistant", provider: "test", model: "main", usage: written } });
  const writes = (...context) => [1, 300_000].map((size) => Prices.at(Prices.inForce(tiered, context), size).write);
  expect(writes(reply(usage), reply({ cacheWrite: 0 }))).toEqual([8e-6, 16e-6]);
  expect(writes(reply(usage), reply({ cacheWrite: 10 }))).toEqual([5e-6, 10e-6]);
});
