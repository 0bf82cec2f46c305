import { expect, it } from "vitest";
import { ledgerOf } from "./ledgerOf.ts";

const envelope =
  "*** Begin Patch\n*** Update File: a\n*** Move to: b\n+*** Add File: no\n*** Delete File: c\n*** End Patch";
const diff = "--- a/a\t2026\n+++ b/a\n@@ -1 +1 @@\n--- no\n+++ no\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+x";

it.each([
  ["apply_patch", { input: envelope }, "a b c"],
  ["bash", { command: `apply_patch <<'END'\n${envelope}\nEND` }, "a b c"],
  ["git_apply", { diff }, "a b"],
  ["write", { path: "a", content: diff }, "a"],
  ["MultiEdit", { file_path: "a", edits: [{ old_string: "x", new_string: "y" }] }, "a"],
  ["edit", { multi: [{ path: "a" }, { path: "b" }] }, "a b"],
  ["str_replace_editor", { command: "create", path: "a", file_text: "" }, "a"],
  ["NotebookEdit", { notebook_path: "a", new_source: "" }, "a"],
  ["move_file", { source: "a", destination: "b" }, "a b"],
  ["swap", { filePath: "a", oldText: "x", newText: "y" }, "a"],
  ["scaffold", { files: [{ path: "a", content: "" }] }, "a"],
  ["str_replace_editor", { command: "view", path: "a" }, ""],
  ["review", { path: "a", diff }, ""],
  ["ast_edit", { path: "a", dryRun: true }, ""],
  ["create_directory", { path: "a" }, ""],
  ["symbols", { path: "a" }, ""],
])("%s with %j changes %j", (tool, args, paths) => {
  expect(ledgerOf([tool, args]).modifiedFiles.join(" ")).toBe(paths);
});

it("leaves out calls that failed, however they say so", () => {
  const outcomes = [{ isError: true }, { details: { error: "no match" } }, { details: { success: false } }];
  expect(ledgerOf(...outcomes.map((outcome) => ["edit", { path: "a" }, "", outcome])).modifiedFiles).toEqual([]);
});

it("lists what any reader read and nothing changed, by last use", () => {
  const ledger = ledgerOf(
    ["read_many_files", { paths: ["a", "b", "c"] }],
    ["str_replace_editor", { command: "view", path: "d" }],
    ["read_file", { target_file: "a" }],
    ["grep", { path: "e", pattern: "x" }],
    ["write", { path: "c" }],
  );
  expect(ledger.readFiles).toEqual(["b", "d", "a"]);
});
