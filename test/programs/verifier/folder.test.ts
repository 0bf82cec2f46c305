import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { estimate } from "../../../src/domain/context/Tokens.ts";
import { privateFolder } from "../../../src/programs/verifier/folder.ts";
import { folderTools } from "../../../src/programs/verifier/folderTools.ts";

const onDisk = (name, body) => it.effect(name, () => Effect.gen(body).pipe(Effect.provide(NodeFileSystem.layer)));

const open = Effect.fnUntraced(function* (text) {
  const { path } = yield* privateFolder([["a.md", text]]);
  const tools = yield* folderTools(path, estimate);
  const call = (name, args) =>
    tools
      .find((tool) => tool.name === name)
      .run(args, 500)
      .pipe(Effect.catch(({ message }) => Effect.succeed(`ERROR ${message}`)));
  return { path, call };
});

onDisk("is private to the user", function* () {
  const { path } = yield* open("x");
  assert.deepStrictEqual(
    [path, join(path, "a.md")].map((each) => statSync(each).mode & 0o777),
    [0o700, 0o600],
  );
});

onDisk("refuses relative, absolute and linked paths that lead outside", function* () {
  const { path, call } = yield* open("inside");
  const outside = (yield* privateFolder([["secret.md", "SECRET"]])).path;
  symlinkSync(join(outside, "secret.md"), join(path, "link.md"));
  symlinkSync(outside, join(path, "door"));
  for (const target of [
    `../${basename(outside)}/secret.md`,
    join(outside, "secret.md"),
    "link.md",
    "door/secret.md",
    "door",
    "..",
  ]) {
    for (const tool of ["read", "grep", "find", "ls"])
      assert.match(yield* call(tool, { path: target, pattern: "*" }), /^ERROR There is no/);
  }
  assert.notInclude(yield* call("grep", { pattern: "SEC.ET" }), "SECRET");
  assert.notInclude(yield* call("find", { pattern: "../**" }), "secret");
  assert.strictEqual(yield* call("read", { path: join(path, "a.md") }), "inside");
});

onDisk("greps by pattern or plain text, and stops a pattern that would never end", function* () {
  const { call } = yield* open(`one\nPort(5433) is taken\n${"a".repeat(60)}!`);
  assert.strictEqual(yield* call("grep", { pattern: "port.\\d+", ignoreCase: true }), "a.md:2: Port(5433) is taken");
  assert.strictEqual(yield* call("grep", { pattern: "Port(" }), "a.md:2: Port(5433) is taken");
  assert.include(yield* call("grep", { pattern: "taken 5433" }), "Nearest, in a.md");
  assert.include(yield* call("grep", { pattern: "(a+)+$" }), "takes too long");
});

onDisk("pages a long file", function* () {
  const { call } = yield* open(Array.from({ length: 900 }, (_, n) => `line ${n + 1}`).join("\n"));
  const offset = Number(/Continue with offset (\d+)/.exec(yield* call("read", { path: "a.md" }))[1]);
  assert.strictEqual(yield* call("read", { path: "a.md", offset, limit: 1 }), `line ${offset}`);
});

onDisk("sweeps the folder of a dead process, and no other", function* () {
  const [dead, alive] = [spawnSync(process.execPath, ["-v"]).pid, process.ppid].map((pid) =>
    mkdtempSync(join(tmpdir(), `pi-effect-compact-${pid}-`)),
  );
  writeFileSync(join(dead, "left"), "");
  const { path } = yield* open("x");
  assert.deepStrictEqual([dead, alive, path].map(existsSync), [false, true, true]);
  rmSync(alive, { recursive: true });
});
