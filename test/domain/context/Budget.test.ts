import { expect, it } from "vitest";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { memorySession } from "../../../src/testing.ts";
import { situationOf } from "../../support/fixtures.ts";

const at = (contextWindow, config, { pi, ...model } = {}) =>
  situationOf(memorySession({ model: testModel({ contextWindow, ...model }), pi }), config);

it.each([16_384, 20_000, 32_768, 128_000, 1_000_000])("scales to a window of %i", (window) => {
  const { budget } = at(window);
  expect(budget.startAt).toBeLessThanOrEqual(budget.hardLimit - Math.min(30_000, window * 0.15));
  expect(budget.hardLimit + budget.reply + 4096).toBeLessThanOrEqual(window);
  expect(budget.hardLimit).toBeGreaterThan(window * 0.45);
  expect(budget.checkpoint).toBeLessThanOrEqual(window * 0.15);
  expect(budget.maxRetained).toBeLessThan(budget.hardLimit / 2);
});

it("reads compactAt as a share or a count, per model, capped at the hard limit", () => {
  expect(at(200_000, { compactAt: "50%" }).budget.threshold).toBe(100_000);
  expect(at(200_000, { compactAt: "50%", models: { "test/main": { compactAt: "64k" } } }).budget.threshold).toBe(
    64_000,
  );
  expect(at(200_000, { compactAt: "1m" }).budget.threshold).toBe(200_000 - 16_384);
  expect(at(200_000, { compactAt: "1m" }, { pi: { autoCompact: false } }).budget.threshold).toBe(200_000 - 4096 - 8192);
});

const free = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

it.each([
  "http://localhost:8080/v1",
  "http://127.0.0.1/",
  "http://[::1]:1",
  "http://192.168.1.4",
  "http://172.20.0.2",
  "http://gpu.local",
])("blocks for a free model at %s", (baseUrl) => {
  expect(at(128_000, {}, { baseUrl, cost: free }).mode).toBe("blocking");
  expect(at(128_000, {}, { baseUrl }).mode).toBe("background");
});

it("works in the background for a free model at a public address", () => {
  expect(at(128_000, {}, { baseUrl: "https://172.example.com", cost: free }).mode).toBe("background");
});
