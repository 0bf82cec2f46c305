import { expect, it } from "vitest";
import { asFile, emptySession } from "../../harness/content.ts";
import { recordingOf } from "../../harness/recording.ts";

const outline = (file) =>
  recordingOf(file).runs.map(({ prompt, steps }) => [
    prompt,
    ...steps.map(({ text, calls }) => text || calls.map(({ name, result }) => `${name}: ${result}`).join()),
  ]);

it("follows the active branch, without failed replies or the session's own compactions", () => {
  const session = emptySession();
  const first = session.user("One.");
  session.assistant("Abandoned.");
  session.manager.branch(first);
  session.assistant({ text: "Cut short.", stopReason: "aborted" });
  const kept = session.user("Two.");
  session.apply([{ type: "compaction", summary: "Old summary.", firstKeptEntryId: kept }]);
  session.tool("read", { path: "a.ts" }, "A");
  session.assistant("Done.");
  session.user("Never answered.");
  expect(outline(asFile(session))).toEqual([["One.\n\nTwo.", "read: A", "Done."]]);
  expect(recordingOf(asFile(session)).compactions).toBe(1);
});

it("closes an interrupted run, and renames the extension's own tools", () => {
  const session = emptySession();
  session.user("One.");
  session.tool("recall_history", { query: "x" }, "Found.");
  session.user("Two.");
  session.assistant("First answer.");
  session.assistant("Second answer.");
  expect(outline(asFile(session))).toEqual([
    ["One.", "recorded_recall_history: Found.", "Stopped."],
    ["Two.", "First answer."],
    ["Continue.", "Second answer."],
  ]);
});

it("pairs each call with its own result when a provider repeats ids", () => {
  const session = emptySession();
  session.user("Go.");
  session.tool("bash", { command: "a" }, "A");
  session.tool("bash", { command: "b" }, "B");
  const file = asFile(session).replace(/call-\d+/g, "call-0");
  expect(outline(file)).toEqual([["Go.", "bash: A", "bash: B", "Stopped."]]);
});

it("reads a file with no ids, and takes the pauses from its requests", () => {
  const message = (role, timestamp) => ({
    type: "message",
    message: { role, content: [{ type: "text", text: role }], timestamp },
  });
  const entries = [message("user", 0), message("assistant", 5), message("user", 900), message("assistant", 905)];
  const file = [{ type: "session", id: "old" }, ...entries].map((entry) => JSON.stringify(entry)).join("\n");
  expect(recordingOf(file).runs.map(({ steps }) => steps[0].afterMs)).toEqual([0, 900]);
});
