// On a 128k window, where Pi compacts past 111.6k and leaves 22k. A thousand tokens cost 0.03 cents warm and 0.3 cold.
import { expect, it } from "vitest";
import { trimmedTo } from "../../../src/domain/session/Edits.ts";
import * as Savings from "../../../src/domain/views/Savings.ts";
import { memorySession } from "../../../src/testing.ts";
import { ownDetails } from "../../support/details.ts";
import { situationOf } from "../../support/fixtures.ts";

const request = (kind) => (thousands) => (session) =>
  session.assistant({ text: "Done.", usage: { input: 0, output: 1, [kind]: thousands * 1000 } });
const [warm, cold] = [request("cacheRead"), request("input")];
const by = (details) => (session) =>
  session.apply([{ type: "compaction", summary: "Notes.", firstKeptEntryId: session.user("Go on."), details }]);
const compaction = by(ownDetails());
const trim = (session) => {
  const targetId = session.tool("read", { path: "a.ts" }, "Old output.");
  const content = [{ type: "text", text: trimmedTo(targetId) }];
  session.apply([{ type: "context_edit", targetId, replacement: { content } }]);
};

const savingsOf = (steps) => {
  const session = memorySession();
  for (const step of steps) step(session);
  return Savings.of(situationOf(session).snapshot, 0);
};

/** Pi's summary of 115k: reading 65% of the 93k that go, writing 2k, and caching the 22k that are left. */
const PI_COMPACTION = 93 * 0.65 * 0.003 + 2 * 0.015 + 22 * 0.0027;

// prettier-ignore
it.each([
  ["nothing is saved before anything shrinks, however the cache fared", [cold(20), warm(60), cold(90)], 0],
  ["a compaction first loses what it costs to fill the cache again", [warm(90), compaction, cold(20)], 0.027 - 0.06],
  ["each later request saves reading what was freed", [warm(90), compaction, cold(20), warm(25), warm(30)], -0.033 + 2 * 0.021],
  ["a later cold request saves writing it", [warm(90), compaction, cold(20), cold(25)], -0.033 + 0.21],
  ["Pi's own compaction saves nothing against Pi", [warm(90), by(undefined), warm(20), warm(25)], 0],
["a trim counts as a compaction does", [warm(90), trim, cold(20), warm(25)], -0.033 + 0.021],
  ["Pi pays for its own compaction, and is then the smaller", [warm(90), compaction, cold(20), warm(45)], -0.033 + PI_COMPACTION + (22 - 45) * 0.0003],
])("%s", (_, steps, dollars) => {
  expect(savingsOf(steps).gross).toBeCloseTo(dollars, 6);
});

it("lists the size of each request, compacted ones too, but not one that the provider did not count", () => {
  expect(savingsOf([cold(50), warm(0), warm(90), compaction, cold(20)]).sizes).toEqual([50_000, 90_000, 20_000]);
});
