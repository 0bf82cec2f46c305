// The fixture was written by the first release, and must never be regenerated.
import { readFileSync } from "node:fs";
import { parseSessionEntries, SessionManager } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { expect, it } from "vitest";
import { textOf } from "../../../src/domain/session/Messages.ts";
import * as Stored from "../../../src/domain/session/Stored.ts";
import { beforeCompact, prepare, recall } from "../../../src/index.ts";
import { memorySession, usableSummary } from "../../../src/testing.ts";
import { withTurns, world } from "../../support/fixtures.ts";

const entries = parseSessionEntries(readFileSync(new URL("../../fixtures/format-1.jsonl", import.meta.url), "utf8"));
const session = memorySession({ manager: SessionManager.inMemory("/", undefined, entries) });
const run = (program) => Effect.runSync(world({ session }).provide(program));

it("reads every kind of entry in format 1", () => {
  const readers = [
    Stored.detailsIn,
    Stored.receiptIn,
    Stored.failedAttemptIn,
    Stored.rescueIn,
    Stored.instructionIn,
    Stored.pinIn,
  ];
  expect(readers.map((read) => entries.filter(read).length)).toEqual([2, 2, 1, 1, 1, 1]);
});

it("goes on from a session in format 1", () => {
  const task = Option.getOrThrow(run(prepare()));
  expect(task.previous.text).toBe(usableSummary("verified"));
  expect(task.span.map(({ message }) => textOf(message))).toContain("Read.");
  expect(Stored.pinsOn(session.manager.getBranch())).toEqual(["Staging is read-only."]);
  expect(run(recall({ query: "ORIGINAL" }))).toContain("head ORIGINAL tail");
});

const compacted = (older, mark) => {
  withTurns(older, 10);
  const { provide } = world({
    session: older,
    config: { summarizer: "one-pass" },
    script: () => Effect.succeed(usableSummary(mark)),
  });
  return Effect.runPromise(provide(beforeCompact({ reason: "manual" }))).then(
    ({ compaction }) => (older.apply([compaction]), compaction),
  );
};

it("compacts a format 1 session further, with its narrative as the first episode", async () => {
  const older = memorySession({ manager: SessionManager.inMemory("/", undefined, structuredClone(entries)) });
  await compacted(older, "second");
  const { summary, details } = await compacted(older, "third");
  expect(details.version).toBe(2);
  expect(summary.match(/(?<=## Progress\n- ).*/g)).toEqual(["verified", "second", "third"]);
  expect(summary.match(/(?<=## Goal\n- ).*/g)).toEqual(["third"]);
  expect(summary).toContain("Staging is read-only.");
  expect(Effect.runSync(world({ session: older }).provide(recall({ id: "episode-1" })))).toContain("verified");
});

it("keeps its episodes across a summary by Pi", async () => {
  const mixed = memorySession();
  await compacted(mixed, "first");
  for (const summary of ["Pi, once", "Pi, again"])
    mixed.apply([{ type: "compaction", summary, firstKeptEntryId: mixed.user("On.") }]);
  const { summary } = await compacted(mixed, "last");
  expect(summary.match(/(?<=<episode .*\n(?:## Progress\n- )?)\w.*/g)).toEqual(["first", "Pi, again", "last"]);
});
