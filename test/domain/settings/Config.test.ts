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

it("compacts by default at 80% of the window at the latest", () => {
  expect(resolve({}).compactAt).toBe("auto");
  expect(thresholdTokens("auto", 200_000)).toBe(160_000);
});
