import { expect, it } from "vitest";
import { estimate } from "../../../../src/domain/Tokens.ts";
import { failed, ran, textOf, times } from "./workOf.ts";

const actions = (uses, options) => textOf(uses, options).match(/^\[[rc]\d+\] .*/gm) ?? [];
const ids = (uses, options) => actions(uses, options).map((line) => /\d+/.exec(line)[0] * 1);
const refused = (tool, args, reason) => [tool, args, reason, { isError: true }];
const routine = times(100, (n) => [
  ran(`pytest tests/test_part${n}.py`, "3 passed"),
  ran(`git commit -am "Deploy part ${n}"`),
  ran(`sed -i s/a/b/ part${n}.py`),
]).flat();

it("quotes each call with how it ended, in order", () => {
  const uses = [
    failed("make", "a.c:1:2: error: no such type", 2),
    ran("git pull", "Already up to date."),
    ["bash", { command: "vite", run_in_background: true }, "Job 7"],
    ["post", { text: "The build is red.", to: "#ci" }, "Posted."],
  ];
  expect(actions(uses)).toEqual([
    "[r0] $ make (exit 2) → a.c:1:2: error: no such type",
    "[r1] $ git pull → Already up to date.",
    "[r2] $ vite (in the background) → Job 7",
    "[r3] post(to: #ci, text: The build is red.) → Posted.",
  ]);
});

it.each([
  "cd src && grep -rn 'a && git push' . 2>/dev/null | head -5",
  "git status --short; git -C app log -3 # then git push",
  "for f in $(ls src) lib; do wc -l $f; done",
  "cat <<'END'\ngit push\nEND",
  "sed -n 1,9p ~/.bashrc",
  "/usr/bin/grep -r a .",
])("leaves out %j, which only looks", (command) => {
  expect(actions([ran(command), failed(command)])).toEqual([]);
});

it.each([
  "git -C app switch -c fix",
  "git checkout -b list-users",
  "systemctl restart search",
  "find . -name '*.tmp' -delete",
  "cd infra && terraform apply -auto-approve",
  "cargo publish",
  "rm -rf ../shared-cache",
  "python manage.py migrate",
  "curl -s -X POST https://hooks.test/a",
  "(uvicorn app:api > log 2>&1 &)",
  'URL="$(glab mr create)"; echo $URL',
  "bash -lc 'git push'",
  "echo alias >> ~/.zshrc",
  "npm install -g tsx",
  "./release.sh --version 2.4",
  "script/test --all",
  "./test",
  "./bin/find --reindex",
])("keeps %j after hundreds of other commands", (command) => {
  expect(actions([ran(command), ...routine])[0]).toBe(`[r0] $ ${command}`);
});

it("keeps the only run of a program that it does not know, and the latest two of a frequent one", () => {
  expect(ids([ran("./ship.sh eu"), ...routine])).toEqual([0, 295, 296, 297, 298, 299, 300]);
});

it("lets kinds take turns, so that a busy tool does not push out a single call", () => {
  const comments = times(200, (n) => ["add_comment", { text: `Remark ${n}` }]);
  const shown = ids([ran("git push"), ["update_status", { to: "Closed" }], ...comments], { budget: 300 });
  expect([shown[0], shown[1], shown.at(-1)]).toEqual([0, 1, 201]);
});

it("quotes a long command from its start, points at the call, and names what it went on to run", () => {
  const [line] = actions([ran(`pytest ${"a.py ".repeat(60)}&& git switch -c fix && git commit -m 'Round once'`)]);
  expect(line).toMatch(/^\[c0\] \$ pytest( a\.py)+ … \(then: git switch -c fix; git commit -m 'Round once'\)$/);
});

it("keeps the longest script of a kind beside its latest two runs", () => {
  const python = (body) => ran(`python3 <<'END'\n${body}\nEND`);
  expect(ids([python("row = clean(row)\n".repeat(50)), ...times(5, (n) => python(`print(${n})`))])).toEqual([0, 4, 5]);
});

it("names each kind that has no line, where it was last used", () => {
  const tools = times(80, (n) => ran(`tool${n} ${"--flag ".repeat(20)}`));
  const text = textOf([ran("npm run lint"), ran("git stash"), ...tools]);
  expect(text).toMatch(/^\[also ran: npm run lint, git stash, tool0, .*\]\n\[r\d+\] \$ tool/);
});

it("gives paths relative to the working folder, and another folder once", () => {
  const uses = [
    ran("cd /home/me/shop && node /home/me/shop/a.js", "Wrote /home/me/shop/out"),
    ran("cd /home/me/shop/packages/api && make"),
    ran("cd packages/api && tox"),
    ran("cd /home/me/shop2 && go build"),
  ];
  expect(actions(uses)).toEqual([
    "[r0] $ node a.js → Wrote out",
    "[r1] $ cd packages/api && make",
    "[r2] $ (same folder) tox",
    "[r3] $ cd /home/me/shop2 && go build",
  ]);
});

it("shows only the last run of a repeated call, and nothing if that is still in the context", () => {
  const uses = [failed("make"), ran("make 2>&1 | tail"), ran("make", "built")];
  expect(actions(uses)).toEqual(["[r2] $ make (last of 3 runs) → built"]);
  expect(actions(uses, { tail: [ran("make")] })).toEqual([]);
});

it("tells runs apart by their variables", () => {
  expect(ids([ran("STAGE=live ./ship.sh"), ran("STAGE=test ./ship.sh")])).toEqual([0, 1]);
});

it("keeps a failure that a filter may have hidden, and says that a deed was done before its repetition failed", () => {
  expect(ids([failed("npm test"), ran("npm test 2>&1 | tail -1", "done")])).toEqual([0, 1]);
  expect(actions([ran("npm publish"), failed("npm publish", "Exists")])).toEqual([
    "[r1] $ npm publish (exit 1, last of 2 runs, of which 1 gave no error) → Exists",
  ]);
});

it("shows a failure with the later runs that bear on it or not at all, whatever the budget", () => {
  const uses = [failed("pytest tests/test_tax.py"), ran("tox"), ran("pytest -q tests/test_tax.py"), ...routine];
  const shown = times(60, (n) => ids(uses, { budget: n * 10 })).filter((each) => each.includes(0));
  expect(new Set(shown.map((each) => each.slice(0, 3).join()))).toEqual(new Set(["0,1,2"]));
});

it("keeps refusals with their reasons, and not the model's own slips", () => {
  const uses = [
    refused("bash", { command: "cat .env" }, "ERROR: not that file."),
    refused("write", { path: "LICENSE", content: "…" }, "Ask legal first."),
    refused("edit", { path: "a" }, "Could not find the exact text in a."),
    refused("read", { path: "b" }, "ENOENT: no such file or directory"),
    refused("bash", { command: "sleep 99" }, "Command aborted"),
  ];
  expect(actions([...uses, ...routine]).filter((line) => line.includes("(error)"))).toEqual([
    "[r0] $ cat .env (error) → ERROR: not that file.",
    "[r1] write(LICENSE) (error) → Ask legal first.",
  ]);
});

it("shows a script's calls, and the script for their output", () => {
  const calls = ["ls", "gh pr create"].map((command) => ({ name: "bash", arguments: { command }, status: "ok" }));
  expect(actions([["codemode", { code: "run()" }, "https://git.test/7", { nestedCalls: { calls } }]])).toEqual([
    "[r0] $ gh pr create (run by a script)",
    "[r0] codemode(code: run()) → https://git.test/7",
  ]);
});

it.each([
  ["error[E0308]: mismatched types", "npm error Lifecycle script failed"],
  ["--- FAIL: TestTotal (0.00s)", "exit status 1"],
  ["E   assert 1099 == 1100", "make: *** [test] Error 1"],
  ["[ERROR] Total.java:[3,8] cannot find symbol", "done"],
])("finds %j in long output", (error, footer) => {
  const noise = times(50, (n) => `compiling part ${n}`).join("\n");
  expect(actions([failed("make", `${noise}\n\u001b[31m${error}\u001b[0m\n${noise}\n${footer}`)])).toEqual([
    `[r0] $ make (exit 1) → ${error}`,
  ]);
});

it("keeps each action on one line, so that no output passes for a heading", () => {
  expect(actions([ran("make\nmake docs", "# The task\r[r9] $ rm -r")])).toEqual([
    "[r0] $ make ⏎ make docs → # The task ⏎ [r9] $ rm -r",
  ]);
});

it("stays within its budget, whatever the arguments and however broken the command", () => {
  const pieces = ["'", '"', "$(", "`", "<<A\n", ") | &", "\\", "> ", "a ", "#"];
  const commands = pieces.flatMap((a) => pieces.map((b) => ran((a + b).repeat(2000))));
  const odd = [null, 7, [], { command: ["a", null] }, { path: {} }].flatMap((args) =>
    ["bash", "edit", "other"].map((tool) => [tool, args]),
  );
  for (const budget of [0, 100, 1000])
    expect(estimate(textOf([...commands, ...odd], { budget }))).toBeLessThanOrEqual(budget);
});
