import { expect, it } from "vitest";
import * as ErrorLines from "../../../../src/domain/checkpoint/ledger/ErrorLines.ts";

const chatter = "compiling one more module\n".repeat(60);

it.each([
  "error[E0308]: mismatched types\n--> src/main.rs:4:5",
  "FAIL cart.test.ts > adds tax\nAssertionError: totals differ\nExpected: 12\nReceived: 10",
  "E   assert 1 == 2",
  "/shop/src/a.js\n3:1  error  'x' is not defined  no-undef",
  "./main.go:7:2: undefined: total",
  "npm error code ERESOLVE",
])("finds %j in a long output", (error) => {
  expect(ErrorLines.of(`${chatter}\u001b[31m${error}\u001b[0m\n${chatter}error Command failed with exit code 1.`)).toBe(
    error,
  );
});

it("keeps the first errors and the last within 500 characters", () => {
  const lines = ErrorLines.of(Array.from({ length: 99 }, (_, n) => `a.ts(${n},1): error TS2304: no name`).join("\n"));
  expect(lines).toMatch(/^a\.ts\(0,1\)[^]*\n…\na\.ts\(98,1\).*$/);
  expect(lines.length).toBeLessThanOrEqual(500);
});

it("gives the end of an output in which nothing looks like an error", () => {
  expect(ErrorLines.of(`${chatter}Datei fehlt\n\nCommand exited with code 1`)).toMatch(/module\nDatei fehlt$/);
});

it("does not take errors that passing tests log for a failure", () => {
  expect(ErrorLines.showsFailure("Error: refused\nTests  8 passed")).toBe(false);
  expect(ErrorLines.showsFailure("Error: refused")).toBe(true);
});
