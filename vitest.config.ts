import { defineConfig } from "vitest/config";

/** The tests that start no Pi. */
const QUICK = "test/{domain,layers,programs}/**/*.test.ts";

export default defineConfig({
  test: {
    // Generous, because many tests start the real Pi. No test asserts on time.
    testTimeout: 240_000,
    maxWorkers: 2,
    projects: [
      { extends: true, test: { name: "quick", include: [QUICK] } },
      { extends: true, test: { name: "pi", include: ["test/**/*.test.ts"], exclude: [QUICK, "test/fixtures/**"] } },
    ],
  },
});
