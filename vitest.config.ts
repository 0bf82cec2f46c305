import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/fixtures/**"],
    // Generous, because many tests start the real Pi. No test asserts on time.
    testTimeout: 240_000,
    maxWorkers: 2,
  },
});
