// The fixtures stand for sessions that users already have, so they must never be regenerated. The first began with a
// handoff from a session that is gone, where "swordfish" was forgotten. It forgot "Ottoline" and took that back, dropped
// an order from its checkpoint, and ended with a summary that waits. The second was compacted early.
import { readFileSync } from "node:fs";
import { parseSessionEntries, SessionManager } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { expect, it } from "vitest";
import * as Stored from "../../../src/domain/session/Stored.ts";
import { beforeCompact, recall } from "../../../src/index.ts";
import { onInput } from "../../../src/programs/hooks/run.ts";
import { memorySession } from "../../../src/testing.ts";
import { world } from "../../support/fixtures.ts";

const open = (name = "format-4.jsonl") => {
  const entries = parseSessionEntries(readFileSync(new URL(`../../fixtures/${name}`, import.meta.url), "utf8"));
  return memorySession({ manager: SessionManager.inMemory("/", undefined, entries) });
};
const all = (session, read) => session.manager.getBranch().flatMap((entry) => read(entry) ?? []);

it("reads what is new in format 4", () => {
  const session = open();
  expect(all(session, Stored.handoffIn)[0].conversation).toContainEqual(expect.objectContaining({ type: "answer" }));
  expect(all(session, Stored.detailsIn).map(({ revision }) => revision)).toEqual([undefined, undefined, "drop"]);
  expect([all(session, Stored.dropIn).length, all(session, Stored.readyIn).length]).toEqual([1, 1]);
  expect(all(open("format-4-early.jsonl"), Stored.detailsIn)).toMatchObject([{ whole: { from: expect.any(String) } }]);
});

it("knows a forgotten text by its fingerprint, and not one whose forget was taken back", async () => {
  const session = open();
  session.user("Tell Ottoline the word swordfish.");
  expect(await Effect.runPromise(world({ session }).provide(recall({ query: "Tell word" })))).toContain(
    "Tell Ottoline the word [forgotten].",
  );
});

it("commits the summary that waits, with what was handed over and without what was dropped", async () => {
  const session = open();
  const { provide, requests } = world({ session });
  await Effect.runPromise(provide(onInput));
  const compactions = session.manager.getBranch().filter(({ type }) => type === "compaction");
  expect([compactions.length, requests.length]).toEqual([4, 0]);
  expect(compactions[3].summary).toMatch(/Prices are whole cents[^]*Shall I round the total[^]*Call Ottoline first/);
  expect(compactions[3].summary).not.toMatch(/swordfish|Fridays/);
});

it("compacts further after an early compaction", async () => {
  const session = open("format-4-early.jsonl");
  for (const n of [1, 2, 3]) session.tool("read", { path: `${n}.txt` }, "7 ".repeat(20_000));
  const { provide } = world({ session, config: { summarizer: "one-pass" } });
  const { compaction } = await Effect.runPromise(provide(beforeCompact({ reason: "manual" })));
  expect(compaction.summary).toContain("Keep this paste whole: PASTE-7731.");
});
