import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { expect, it, onTestFinished, vi } from "vitest";
import { branchOf } from "../../src/domain/session/SessionFile.ts";
import { SessionFilesLive } from "../../src/layers/HistoryLive.ts";
import { SessionFiles } from "../../src/services/History.ts";

const header = (id, cwd = "/a/b", timestamp = "2025-06-10T12:00:00Z") => ({ type: "session", id, timestamp, cwd });
const said = (content, ids = {}) => ({ type: "message", ...ids, message: { role: "user", content } });

/** `files` are in the folder that Pi saves to, which is the agent's folder too. */
const folderWith = (files, sessionDir = (folder) => folder) => {
  const folder = mkdtempSync(join(tmpdir(), "sessions-"));
  vi.stubEnv("PI_CODING_AGENT_DIR", folder);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });
  for (const [name, lines] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      lines.map((line) => (typeof line === "string" ? line : JSON.stringify(line))).join("\n"),
    );
  }
  const live = SessionFilesLive({ cwd: "/a/b", sessionManager: { getSessionDir: () => sessionDir(folder) } });
  const run = (use) =>
    Effect.runPromise(Effect.provide(SessionFiles.use(use), Layer.provide(live, NodeFileSystem.layer)));
  return { path: (name) => join(folder, name), run };
};

it("lists this project's sessions, oldest first, and passes over whatever else is in the folder", async () => {
  const { path, run } = folderWith({
    "a.jsonl": [header("new", "/a/b/", "2025-07-01T12:00:00Z")],
    "b.jsonl": [{ ...header("old"), note: "long ".repeat(5000) }],
    "c.jsonl": [header("lookalike", "/a-b")],
    "d.jsonl": [],
    "e.jsonl": ["null", header("late")],
    "f.txt": [header("text")],
  });
  mkdirSync(path("g.jsonl"));
  expect((await run(({ list }) => list)).map(({ id }) => id)).toEqual(["old", "new"]);
});

it.each([
  ["to that folder", (folder) => join(folder, "sessions/--a-b--/"), ["usual"]],
  ["nowhere", () => "", ["usual"]],
  ["elsewhere", (folder) => folder, ["usual", "elsewhere"]],
])("lists the project's usual folder when Pi saves %s", async (_, sessionDir, ids) => {
  const files = { "sessions/--a-b--/a.jsonl": [header("usual")], "b.jsonl": [header("elsewhere")] };
  expect((await folderWith(files, sessionDir).run(({ list }) => list)).map(({ id }) => id)).toEqual(ids);
});

it("names the entries of Pi's first format by their lines, and leaves the file as it was", async () => {
  const { path, run } = folderWith({
    "a.jsonl": [
      header("a"),
      said("one"),
      said("two\u2028lines"),
      { type: "message", message: { role: "hookMessage", content: "three" } },
    ],
  });
  const before = readFileSync(path("a.jsonl"));
  expect(branchOf(await run(({ read }) => read(path("a.jsonl"))))).toMatchObject([
    { id: "line-2", parentId: null },
    { id: "line-3", parentId: "line-2", message: { content: "two\u2028lines" } },
    { id: "line-4", message: { role: "custom" } },
  ]);
  expect(readFileSync(path("a.jsonl"))).toEqual(before);
});

it("keeps a branch together across damaged lines and a loop of parents", async () => {
  const { path, run } = folderWith({
    "a.jsonl": [
      header("a"),
      said("one", { id: "1", parentId: "5" }),
      '{"type":"message","id":"2","parentId":"1","mess',
      said([null], { id: "3", parentId: "2" }),
      { type: "message", id: "4", parentId: "3" },
      said("five", { id: "5", parentId: "4" }),
      said("six", { id: "6", parentId: "1" }),
    ],
  });
  const session = await run(({ read }) => read(path("a.jsonl")));
  const ids = (leaf) => branchOf(session, leaf).map(({ id }) => id);
  expect([ids("5"), ids(undefined), ids("7")]).toEqual([
    ["1", "5"],
    ["1", "6"],
    ["1", "6"],
  ]);
});

it.each(["missing.jsonl", "log.jsonl"])("fails to read %s, and names it", async (name) => {
  const { path, run } = folderWith({ "log.jsonl": [{ level: "info" }] });
  expect(await run(({ read }) => Effect.flip(read(path(name))))).toMatchObject({
    _tag: "SessionUnreadable",
    file: path(name),
  });
});
