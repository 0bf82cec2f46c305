// Runs /compaction commands on a session in memory, with a scripted user at the editor.
import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { runCommand } from "pi-effect-compact";
import { memorySession, recordingReporter, scriptedEditor, testLayer, usableSummary } from "pi-effect-compact/testing";

const session = memorySession();
session.user("Move the queue to another port.");
session.assistant("Moved.");
const firstKeptEntryId = session.user("Now update the docs.");
session.apply([{ type: "compaction", summary: usableSummary("The queue is on port 8080."), firstKeptEntryId }]);

const reporter = recordingReporter();
const editor = scriptedEditor((notes) => notes.replaceAll("8080", "9090"));

it.effect("shows the notes as the user corrected them", () =>
  Effect.gen(function* () {
    yield* runCommand("compaction", "edit");
    yield* runCommand("compaction", "show");

    assert.include(reporter.notices.at(-1), "port 9090");
    assert.notInclude(reporter.notices.at(-1), "8080");
  }).pipe(Effect.provide(testLayer(session.layer, reporter.layer, editor))),
);
