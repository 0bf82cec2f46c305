import { expect, it } from "vitest";
import * as Conversation from "../../../src/domain/checkpoint/Conversation.ts";
import * as Runs from "../../../src/domain/checkpoint/Runs.ts";
import { EntryType } from "../../../src/domain/Names.ts";
import { requestOf } from "../../../src/domain/prompts/SummaryPrompt.ts";
import * as Visible from "../../../src/domain/visibility/Visible.ts";
import { memorySession } from "../../../src/testing.ts";

/** A string is typed by the user. */
const branchOf = (steps) => {
  const session = memorySession();
  for (const step of steps) {
    if (typeof step === "string") session.user(step);
    else step(session);
  }
  return session.manager.getBranch();
};
const conversationOf = (steps) => {
  const branch = branchOf(steps);
  const lines = Visible.lines(branch);
  return Conversation.of(branch, lines, lines.length);
};
/** Each item's type and text, with a star if it has the first claim on the room. */
const itemsOf = (...steps) =>
  conversationOf(steps).items.map(({ type, text, isCurrent }) => `${type}${isCurrent ? "*" : ""} ${text}`);

const typedAt = (timestamp) => (content) => (session) =>
  session.manager.appendMessage({ role: "user", content, timestamp });
const [queued, later] = [typedAt(0), typedAt(9e12)];
const works = (session) => session.tool("read", { path: "a" }, "a");
const says = (text) => (session) => session.assistant(text);
const ends = (stopReason) => (session) => session.assistant({ stopReason });
const sends =
  (content, { customType = "other", display = false } = {}) =>
  (session) =>
    session.apply([{ type: "custom_message", customType, content, display }]);
const runs = (command) => (session) =>
  session.manager.appendMessage({ role: "bashExecution", command, output: "out", exitCode: 0, timestamp: 0 });
const rounds = (count) => Array.from({ length: count }, () => ["More.", says("Done.")]).flat();

// prettier-ignore
it.each([
  ["a new request alone", ["Old.", says("Shall I?"), "yes", works], ["in progress", "yes"]],
  ["a request with the message that steered it", ["Task.", works, queued("Aside?"), works], ["in progress", "Task.", "Aside?"]],
  ["a failed request as failed", ["Task.", works, ends("error")], ["failed before it was finished", "Task."]],
  ["a request that ran out of output as stopped", ["Task.", ends("length")], ["stopped before it was finished", "Task."]],
  ["another extension's job, after the user's last request", ["Old.", says("Done."), sends("Job."), works], ["in progress", "Old.", "Job."]],
  ["no job for what an extension adds to a prompt", [sends("Hint."), "Task.", sends("Hint."), works], ["in progress", "Task."]],
  ["no job for our own continuation", ["Task.", says("So"), sends("Go on.", { customType: "pi-effect-compact:continuation" }), works], ["in progress", "Task."]],
  ["a new request without the one that a tool ended", ["Old.", works, later("Task."), works], ["in progress", "Task."]],
])("takes for the latest request %s", (_, steps, expected) => {
  const { status, request } = conversationOf(steps);
  expect([status, ...request.map(({ text }) => text)]).toEqual(expected);
});

it("keeps both halves of the talk in order, with the first claim for the answer that is being replied to", () => {
  expect(itemsOf("Fix it.", works, says("May I push?"), "yes", says("Pushed. Tag it?"), "yes", works)).toEqual([
    "user Fix it.",
    "answer May I push?",
    "user yes",
    "answer* Pushed. Tag it?",
    "user yes",
  ]);
});

it("leaves an open to-do list where it was last changed, whatever is said after it", () => {
  const lists = (done) => (session) => {
    const id = session.tool("todo", {}, "Saved.");
    session.manager.getEntry(id).message.details = { todos: [{ id: 1, text: "Drop it", done }] };
  };
  expect(itemsOf("Move.", lists(false), "Revert everything.", lists(false))).toEqual([
    "user Move.",
    "todos* - [open] Drop it",
    "user Revert everything.",
  ]);
  expect(itemsOf("Move.", lists(false), lists(true))).toEqual(["user Move."]);
});

it("quotes a skill for five answers, and calls the output of a ! command fresh for two", () => {
  const skill = '<skill name="ship" location="/s/ship/SKILL.md">\nSteps.\n</skill>';
  const has = (item, ...steps) => itemsOf(...steps).includes(item);
  expect([4, 5].map((count) => has("skill* Steps.", skill, ...rounds(count)))).toEqual([true, false]);
  expect([1, 2].map((count) => has("shell* $ ls\nout", runs("ls"), ...rounds(count)))).toEqual([true, false]);
});

it("never keeps a prompt's hidden message, and of other hidden ones only the newest of each type", () => {
  const steps = [
    "Go.",
    sends("Plan only.", { customType: "plan" }),
    works,
    sends("Old."),
    sends("Shown.", { display: true }),
    works,
    sends("New."),
  ];
  expect(itemsOf(...steps)).toEqual(["user Go.", "extension Shown.", "extension* New."]);
});

it.each([
  ["while its run goes on", [later("Go."), sends("Order."), works, works], 1],
  ["after a steering message", [later("Go."), sends("Order."), works, queued("Also."), works], 1],
  ["after a follow-up", [later("Go."), sends("Order."), says("Done."), queued("Also."), works], 1],
  ["but not after the next prompt", [later("Go."), sends("Order."), says("Done."), later("Now do it."), works], 0],
  ["nor after a tool ended its run", [later("Go."), sends("Order."), works, later("Now do it.")], 0],
])("holds a prompt's hidden message in force %s", (_, steps, count) => {
  expect(Runs.attachedOn(branchOf(steps)).ofThisRun.size).toBe(count);
});

it("keeps a prompt's hidden message through a follow-up that was queued as its run ended", () => {
  const branch = branchOf([later("Go."), sends("Order."), says("Done."), later("Refine it."), works]);
  expect(Runs.attachedOn(branch, branch[0].id).earlier).toEqual(new Set([branch[1].id]));
});

it("keeps only the newest hidden message of a type when extensions start runs that bring their own", () => {
  const job = [says("Done."), sends("A job.", { customType: "job", display: true }), sends("Order.")];
  const branch = branchOf([later("Go."), sends("Rules.", { customType: "rules" }), sends("Order."), ...job, ...job]);
  expect(Runs.attachedOn(branch)).toMatchObject({
    ofThisRun: new Set([branch.at(-1).id]),
    earlier: new Set([branch[1].id]),
  });
});

it("reads the words of a handoff that stored no conversation", () => {
  const words = [
    { id: "a", text: "Rule." },
    { id: "b", text: "8443", question: "Which port?" },
  ];
  const origin = (session) =>
    session.apply([{ type: "custom", customType: EntryType.origin, data: { version: 1, leaf: "z", words } }]);
  expect(conversationOf([origin, "Task."]).items).toMatchObject([...words, { text: "Task." }]);
});

it("shows the summarizer what a last yes agreed to", () => {
  const { items } = conversationOf(["Move the queue.", says("Behind a flag?"), "yes", says("It is done.")]);
  expect(requestOf(items).replace(/<.*>\n?/g, "")).toBe("Move the queue.\nBehind a flag?\nyes\n");
});

it("gathers the last text beside a call before an answer or a steering message, and a short one only while it is recent", () => {
  const writes = (text) => (session) => session.assistant({ text, calls: [["todo_write", {}]] });
  const steps = ["Draft it.", writes("Looking."), writes("Dear all."), works, says("Send it?"), "yes"];
  expect(itemsOf(...steps)).toEqual(["user Draft it.", "answer Dear all.", "answer* Send it?", "user yes"]);
  expect(itemsOf("Go.", writes("A plan."), queued("Do that."))).toEqual([
    "user Go.",
    "answer A plan.",
    "user Do that.",
  ]);
  expect(itemsOf(...steps, ...rounds(3))).not.toContain("answer Dear all.");
  const long = "Dear all.".repeat(50);
  expect(itemsOf("Draft it.", writes(long), says("Send it?"), ...rounds(9))).toContain(`answer ${long}`);
});
