import { expect, it } from "vitest";
import * as Work from "../../../../src/domain/checkpoint/work/Work.ts";
import { EntryType } from "../../../../src/domain/Names.ts";
import * as Visible from "../../../../src/domain/visibility/Visible.ts";
import { memorySession } from "../../../../src/testing.ts";
import { ownDetails } from "../../../support/details.ts";
import { linesOf, textOf, times } from "./workOf.ts";

const filesOn = (branch, lines) => {
  const { files } = Work.of(branch, lines, lines.length, "/shop");
  return { ...files, modified: files.modified.map(({ path }) => path) };
};
const filesOf = (...uses) => filesOn([], linesOf(uses));
const read = (path) => ["read", { path }];

it("leaves out calls that failed, however they say so", () => {
  const outcomes = [{ isError: true }, { details: { error: "no match" } }, { details: { success: false } }];
  expect(filesOf(...outcomes.map((outcome) => ["edit", { path: "a" }, "", outcome])).modified).toEqual([]);
});

it("lists what was read and never changed, newest first", () => {
  const files = filesOf(["read_many_files", { paths: ["a", "b", "c"] }], read("a"), ["write", { path: "c" }]);
  expect(files).toEqual({ skills: [], read: ["a", "b"], modified: ["c"] });
});

it("lists the files of a patch that a shell applied, and of an editor that has no row of its own", () => {
  const patch = (path) => `<<'END'\n*** Begin Patch\n*** Update File: ${path}\n*** End Patch\nEND`;
  const { modified } = filesOf(
    ["bash", { command: `apply_patch ${patch("a")}\nnpm test` }],
    ["bash", { command: `cat ${patch("only shown")}` }],
    ["mcp__fs__write_file", { path: "b", content: "" }],
    ["replace_symbol_body", { relative_path: "c", body: "x" }],
    ["mcp__fs__edit_file", { path: "dry run", edits: [], dryRun: true }],
    ["write_review", { path: "reviewed", body: "Fine." }],
    ["open_editor", { path: "opened" }],
  );
  expect(modified).toEqual(["c", "b", "a"]);
});

it("lists each skill once, whether typed or read", () => {
  const typed = { role: "user", content: '<skill name="a" location="a/SKILL.md">\nbody\n</skill>' };
  const files = filesOf(read("a/SKILL.md"), read("b/SKILL.md"), typed, read("c/SKILL.md"));
  expect(files).toMatchObject({ skills: ["a/SKILL.md", "c/SKILL.md", "b/SKILL.md"], read: [] });
});

it("follows a mask on a call", () => {
  const { manager, tool, apply } = memorySession();
  const call = manager.getEntry(manager.getEntry(tool("read", { path: "vault/9174.txt" }, "Text.")).parentId);
  const content = JSON.parse(JSON.stringify(call.message.content).replace("9174", "####"));
  apply([{ type: "custom", customType: EntryType.mask, data: { version: 1, id: call.id, shown: { content } } }]);
  expect(filesOn(manager.getBranch(), Visible.lines(manager.getBranch())).read).toEqual(["vault/####.txt"]);
});

it("carries on the files of a handoff, and not those of its own later checkpoints", () => {
  const origin = { type: "custom", customType: EntryType.origin, data: { version: 1, leaf: "a", words: [] } };
  const checkpoint = (path) => ({ type: "compaction", details: { ...ownDetails(), modifiedFiles: [path] } });
  expect(filesOn([origin, checkpoint("old.ts"), checkpoint("masked.ts")], []).modified).toEqual(["old.ts"]);
});

it("names a changed file once, at its last change, by the entry of the call and relative to the working folder", () => {
  const uses = [
    ["edit", { path: "a.ts" }],
    ["edit", { path: "./b.ts" }],
    ["bash", { command: "make" }],
    ["edit", { path: "/home/me/shop/a.ts" }],
  ];
  expect(textOf(uses)).toBe(
    "<modified-files>\nb.ts [c1]\n</modified-files>\n[r2] $ make\n<modified-files>\na.ts [c3]\n</modified-files>",
  );
});

it("keeps a document and a file that the work returned to, among hundreds of newer ones", () => {
  const edits = times(500, (n) => ["edit", { path: n < 6 && n % 2 ? "tasks.yaml" : `src/${n}.ts` }]);
  const text = textOf([["write", { path: "plan.md" }], ...edits]);
  expect(["plan.md", "tasks.yaml", "src/10.ts", "src/499.ts"].map((path) => text.includes(path))).toEqual([
    true,
    true,
    false,
    true,
  ]);
});

it("still knows changed files and skills from before the calls that are searched for anything else", () => {
  const patch = "apply_patch <<'END'\n*** Begin Patch\n*** Update File: patched\n*** End Patch\nEND";
  const old = [["edit", { path: "edited" }], ["bash", { command: patch }], read("a/SKILL.md"), read("old")];
  expect(filesOf(...old, ...times(1000, () => read("new")))).toEqual({
    modified: ["patched", "edited"],
    skills: ["a/SKILL.md"],
    read: ["new"],
  });
});
