import { expect, it } from "vitest";
import { meaningOf, outcomeOf } from "../../../src/domain/tools/KnownTools.ts";
import * as Todos from "../../../src/domain/tools/Todos.ts";

const meaning = ([tool, args, details, output = ""]) => meaningOf({ tool, args, details, output });

const envelope = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n+*** Add File: no\n*** Delete File: c\n";
const diff = "--- a/a\t2026\n+++ b/a\n@@ -1 +1 @@\n--- no\n+++ no\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+x";

it.each([
  ["read", { path: "a", offset: 3 }, "read", ["a"]],
  ["grep", { path: "a", pattern: "x" }, "read", []],
  ["str_replace_editor", { command: "view", path: "a" }, "read", ["a"]],
  ["edit_file", { path: "a", dryRun: true }, "read", []],
  ["str_replace_editor", { command: "create", path: "a" }, "edit", ["a"]],
  ["write", { path: "a", content: diff }, "edit", ["a"]],
  ["MultiEdit", { file_path: "a", edits: [{ old_string: "x" }] }, "edit", ["a"]],
  ["edit", { multi: [{ path: "a" }, { path: "b" }] }, "edit", ["a", "b"]],
  ["edit", { path: "a", edits: [{ path: "b" }, { oldText: "x" }] }, "edit", ["a", "b"]],
  ["edit", { path: "a", edits: "[]" }, "edit", ["a"]],
  ["apply_patch", { input: envelope }, "edit", ["a", "b", "c"]],
  ["apply_patch", { patch: diff }, "edit", ["a", "b"]],
  ["move_file", { source: "a", destination: "b" }, "edit", ["a", "b"]],
  ["outline", { path: "a" }, "unknown", undefined],
  ["edit", { path: 3 }, "unknown", undefined],
  ["edit", null, "unknown", undefined],
])("takes %s with %j as %s of %j", (tool, args, kind, paths) => {
  expect(meaning([tool, args])).toEqual({ kind, paths });
});

it("gives a shell tool's command", () => {
  expect(meaning(["bash", { command: "ls" }])).toEqual({
    kind: "shell",
    command: "ls",
    inBackground: false,
    changed: [],
  });
  expect(meaning(["Bash", { command: "serve", run_in_background: true }]).inBackground).toBe(true);
});

const one = { question: "Which port?", options: ["80", "443"] };
const two = {
  questions: [
    { id: "port", label: "Port", prompt: "Which port?", options: [] },
    { id: "host", label: "Host", prompt: "Which host?", options: [] },
  ],
};

it.each([
  [["question", one, { answer: "443\nfor now" }]],
  [["question", { question: one.question }, { answer: "443\nfor now", wasCustom: true }]],
  [["ask_user", { question: one.question }, { answer: "443\nfor now" }]],
  [["ask_user", one, { response: { kind: "selection", selections: ["443"], comment: "for now" }, cancelled: false }]],
  [["ask", one, { selectedOptions: ["443"], customInput: "for now" }]],
  [["ask", { questions: [one] }, { selectedOptions: ["443"], customInput: "for now" }]],
  [["question", one, undefined, "User selected: 2. 443\nfor now"]],
])("reads the answer in %j", (call) => {
  expect(meaning(call).answers).toEqual([{ question: "Which port?", text: "443\nfor now" }]);
});

// prettier-ignore
it.each([
  [["questionnaire", two, { answers: [{ id: "port", value: "w", label: "443" }, { id: "host", value: "v", label: "a, b" }] }]],
  [["ask_user_question", two, { answers: [{ question: "Which port?", answer: "443" }, { question: "Which host?", answer: null, selected: ["a", "b"] }] }]],
  [["AskUserQuestion", two, { answers: { "Which port?": "443", "Which host?": ["a", "b"] } }]],
  [["request_user_input", two, { answers: { port: { answers: ["443"] }, host: { answers: ["a", "b"] } } }]],
  [["question", two, { answers: [["443"], ["a", "b"]] }]],
  [["ask", two, { results: [{ id: "port", selectedOptions: [], customInput: "443" }, { id: "host", selectedOptions: ["a", "b"] }] }]],
  [["questionnaire", two, undefined, "Port: user selected: 2. 443\nHost: user wrote: a, b"]],
  [["question", two, undefined, 'User has answered your questions: "Which port?"="443", "Which host?"="a, b". Go on.']],
])("pairs each answer with its question in %j", (call) => {
  expect(meaning(call).answers).toEqual([
    { question: "Which port?", text: "443" },
    { question: "Which host?", text: "a, b" },
  ]);
});

// prettier-ignore
it.each([
  [["question", one, { answer: null }, "User cancelled the selection"]],
  [["ask_user", one, undefined, "Keine Oberfläche verfügbar"]],
  [["ask", one, { selectedOptions: ["80"], timedOut: true }, "User selected: 80"]],
  [["questionnaire", two, { answers: [{ id: "port", value: "w", label: "443" }], cancelled: true }]],
  [["ask", { question: "Which port?" }, { answer: "443", sources: ["faq.md"] }, "443"]],
  [["ask", { question: "Which port?" }, { results: [{ title: "FAQ" }] }, "FAQ\nUser wrote: 443"]],
  [["ask", { question: "Which port?" }, undefined, "Ticket 12: user wrote: open port 443"]],
  [["interview", { question: "Candidate 7" }, { response: "Yes" }]],
  [["questionnaire", { id: 7 }, { response: "Yes" }]],
  [["ask_docs", one, { answer: "443" }, "User wrote: 443"]],
  [["list_tasks", {}, { tasks: [{ subject: "a", status: "open" }] }]],
  [["todo", { action: "list" }, { todos: [{ id: "x", title: "a", status: "open" }] }]],
])("finds neither the user's words nor the agent's list in %j", (call) => {
  expect(meaning(call)).toEqual({ kind: "unknown" });
});

it("keeps a note that the user added to all of the answers", () => {
  const { answers } = meaning(["ask_user_question", two, { answers: [["443"]], globalNote: "for now" }]);
  expect(answers.map(({ text }) => text)).toEqual(["443", "for now"]);
});

it("knows nothing of a call that failed", () => {
  expect(outcomeOf({ tool: "question", args: one, details: { answer: "443" }, failed: true }).kind).toBe("unknown");
});

const listAfter = (...calls) =>
  calls.reduce((list, call) => Todos.after(list, meaning(call)), []).map(({ text, status }) => `${text} ${status}`);
const items = (key) =>
  Object.entries({ a: "completed", b: "pending", c: "cancelled" }).map(([text, status]) => ({ [key]: text, status }));

it.each([
  [["TodoWrite", { todos: items("content") }]],
  [["update_plan", { plan: items("step") }]],
  [["manage_todo_list", { operation: "write", todoList: items("title") }]],
  [["todo", { action: "list" }, { tasks: items("subject") }]],
  [["todo_write", { ops: [] }, { phases: [{ name: "One", tasks: items("content") }] }]],
])("replaces the list with the one in %j", (call) => {
  const old = ["TodoWrite", { todos: [{ content: "old", status: "pending" }] }];
  expect(listAfter(old, call)).toEqual(["a completed", "b pending"]);
});

it("follows single changes by the ids that the tool gave out", () => {
  expect(
    listAfter(
      ["TaskCreate", { subject: "a" }, {}, "Task #7 created successfully: a"],
      ["TaskCreate", { subject: "b" }, {}, "Task #8 created successfully: b"],
      ["TaskUpdate", { taskId: "7", status: "in_progress" }],
      ["TaskUpdate", { taskId: 8, status: "deleted" }],
      ["TaskUpdate", { taskId: "9", status: "pending" }],
    ),
  ).toEqual(["a in_progress"]);
});

it("quotes what the chosen option meant with the question", () => {
  const options = [
    { label: "Option", description: "SQLite" },
    { label: "Option B", description: "Postgres with a replica" },
  ];
  expect(meaning(["question", { question: "Which design?", options }, { answer: "Option B" }]).answers).toEqual([
    { question: "Which design?\nOption B: Postgres with a replica", text: "Option B" },
  ]);
});
