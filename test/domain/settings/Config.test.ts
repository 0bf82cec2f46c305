import { expect, it } from "vitest";
import { resolve, thresholdTokens } from "../../../src/domain/settings/Config.ts";

it("puts fallbacks between the defaults and the file", () => {
  const fallbacks = { stallTimeoutMs: 7, retry: { factor: 9, maxRetries: 9 } };
  expect(resolve({ retry: { factor: 5 } }, "a/b", fallbacks)).toMatchObject({
    stallTimeoutMs: 7,
    retry: { factor: 5, maxRetries: 9, baseDelayMs: 2000 },
  });
  expect(resolve({ stallTimeoutMs: 8 }, "a/b", fallbacks).stallTimeoutMs).toBe(8);
});

it.each([
  ["a/b-1", 1],
  ["a/b-2", 2],
  ["A/other", 3],
  ["router/x/b-2-mini", 4],
  ["z/z", 5],
])("gives %s the value of the most specific key", (model, maxTurns) => {
  const entries = Object.entries({ "a/b-1": 1, "a/b-*": 2, "a/*": 3, "*/b-*-mini": 4, "*": 5 });
  for (const order of [entries, entries.toReversed()]) {
    const models = Object.fromEntries(order.map(([key, turns]) => [key, { maxTurns: turns }]));
    expect(resolve({ models }, model).maxTurns).toBe(maxTurns);
  }
});

it.each([
  ["a/b*b", "a/b"],
  ["a/*b*b", "a/b"],
  ["a/b.*", "a/bc"],
  [`${"*a".repeat(500)}*b*`, `a/${"a".repeat(5000)}`],
])("does not match a pattern that only nearly fits (%#)", (key, model) => {
  expect(resolve({ models: { [key]: false } }, model).enabled).toBe(true);
});

it("takes from a wider entry what a narrower one does not set, but not a false", () => {
  const models = { "*": { maxTurns: 7 }, "local/*": false, "local/big": { mode: "blocking" } };
  expect(resolve({ models }, "local/big")).toMatchObject({ enabled: true, maxTurns: 7, mode: "blocking" });
  expect(resolve({ models }, "local/tiny").enabled).toBe(false);
});

it("compacts by default at 80% of the window at the latest", () => {
  expect(resolve({}).compactAt).toBe("auto");
  expect(thresholdTokens("auto", 200_000)).toBe(160_000);
});
