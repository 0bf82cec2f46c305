import { expect, it } from "vitest";
import { failed, ledgerOf, ran } from "./ledgerOf.ts";

const failing = (...uses) => ledgerOf(...uses).failures.map(({ command }) => command);
const stopped = (command, output) => ["bash", { command }, output, { isError: true }];

it("gives a failure its id, exit code and own error", () => {
  const output = "> shop@1.0.0 test\nTypeError: no total\nnpm error Lifecycle script `test` failed\nnpm error code 2";
  expect(ledgerOf(failed("npm test", output, 2)).failures).toEqual([
    { id: "r0", command: "npm test", exitCode: 2, output: "TypeError: no total" },
  ]);
});

it.each([
  "rg -n total src",
  "cd web && git grep total",
  "cat a.log | grep -c total",
  "npm run build && grep total dist/a.js",
  "npm test 2>&1 | grep FAIL",
  "diff a b",
  "git diff --exit-code",
  "[ -f a ] && echo yes",
  "which cargo",
  "pgrep -f vite",
  "ls missing",
  "curl -sf localhost:3000",
  "node -e 'require(\"x\")'",
  "python3 - <<'END'\nmake()\nEND",
  "cargo --version",
])("takes the exit code of %j for an answer, not a failure", (command) => {
  expect(failing(failed(command, "(no output)"))).toEqual([]);
});

it("leaves out commands that were stopped or never ran", () => {
  expect(
    failing(
      stopped("npm test", "Error: so far\n\nCommand aborted"),
      stopped("./deploy.sh", "Blocked by user"),
      stopped("npm run dev", "ready\n\nCommand timed out after 5 seconds"),
      failed("make", "", 130),
      failed("cd gone && cargo build", "/bin/bash: line 1: cd: gone: No such file or directory"),
      { role: "bashExecution", command: "pytest", output: "", exitCode: 1, cancelled: true },
    ),
  ).toEqual([]);
});

it("lists a check that hangs, and one that fails before a search", () => {
  const hang = stopped("pytest", "Command timed out after 60 seconds");
  expect(failing(hang, failed("make && grep x out", "a.c:1:1: error: no x"))).toEqual(["pytest", "make && grep x out"]);
});

it.each([
  ["npm test", "npm run test"],
  ["npm test", "CI=1 timeout 60 npm test -- --silent 2>&1 | tail -5"],
  ["npm test", "cd /home/me/shop && npm run lint && npm test && echo done"],
  ["cd web && npm test", "(cd /home/me/shop/web; env A=b pnpm test) > out.log"],
  ["npm test", "bash -lc 'npm test'"],
  ["npm test -- cart.test.ts", "npm test"],
  ["npx vitest run cart.test.ts", "npm test"],
  ["python -m pytest tests/a.py -x", "uv run pytest -q"],
  ["go test ./cart", "go test ./..."],
  ["npx tsc --noEmit", "npm run build"],
  ['git commit -m "One"', 'git add . && git commit -m "$(cat <<\'END\'\nIt\'s "two" (a & b\nEND\n)"'],
  ["git push", "git push -u origin main"],
  ["npm install left-pad@9", "npm i left-pad"],
  ["./seed.sh", "bash seed.sh"],
])("forgets %j once %j has passed", (first, second) => {
  expect(failing(failed(first))).toEqual([first]);
  expect(failing(failed(first), ran(second, "✓ reports Error: none\n12 passed, 0 failed"))).toEqual([]);
});

it.each([
  ["npm test", "npm test -- cart.test.ts", ""],
  ["npm test", "npm run test:unit", ""],
  ["npm test", "echo 'npm test'", ""],
  ["npm test", "npm test &", ""],
  ["cd web && npm test", "cd api && npm test", ""],
  ["./deploy.sh prod", "./deploy.sh staging", ""],
  ["npm test", "npm test | tail -1", "Tests  1 failed | 11 passed"],
  ["npm test", "npm test 2>&1 | tail -1", "npm error command sh -c vitest"],
  ["npm test", "npm test | grep FAIL | wc -l", "3"],
  ["npm test", 'npm test > log; echo "exit: $?"', "exit: 1"],
])("still lists %j after %j", (first, second, output) => {
  expect(failing(failed(first), ran(second, output))).toEqual([first]);
});

it("shows the newest errors of a check, though a pipe hid its exit code", () => {
  const { failures } = ledgerOf(
    failed("tsc", "a.ts(1,1): error TS1: old"),
    ran("tsc | head", "b.ts(1,1): error TS2: new"),
  );
  expect(failures).toEqual([
    { id: "r1", command: "tsc | head", exitCode: undefined, output: "b.ts(1,1): error TS2: new" },
  ]);
});

it("blames the step of a chain that the output speaks of", () => {
  const chain = "make lint && make test";
  const inTests = failed(chain, "AssertionError: 1 is not 2");
  expect(failing(failed("make lint"), inTests)).toEqual([chain]);
  expect(failing(inTests, ran("make lint"))).toEqual([chain]);
  expect(failing(inTests, ran("make test"))).toEqual([]);
  expect(failing(failed(chain, "make: *** [Makefile:2: lint] Error 1"), ran("make lint"))).toEqual([]);
});

it("forgets a failure after many edits without another run", () => {
  const edits = (length) => Array.from({ length }, () => ["edit", { path: "a.ts" }]);
  expect(failing(failed("make"), ...edits(39))).toEqual(["make"]);
  expect(failing(failed("make"), ...edits(40))).toEqual([]);
});

it("reads other shell tools, and the user's own commands", () => {
  expect(
    failing(["exec_command", { cmd: "cargo build" }, "error: no", { details: { exit_code: 101 } }], {
      role: "bashExecution",
      command: "make",
      output: "no",
      exitCode: 2,
    }),
  ).toEqual(["cargo build", "make"]);
});
