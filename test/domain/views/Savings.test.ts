// On a 128k window, where Pi compacts past 111.6k and leaves 22k. A thousand tokens cost 0.03 cents warm and 0.3 cold.
import { expect, it } from "vitest";
import { text } from "../../../harness/content.ts";
import * as Rereads from "../../../src/domain/context/Rereads.ts";
import { trimmedTo } from "../../../src/domain/session/Edits.ts";
import { keyOf } from "../../../src/domain/session/Models.ts";
import { estimate } from "../../../src/domain/Tokens.ts";
import * as Savings from "../../../src/domain/views/Savings.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { memorySession } from "../../../src/testing.ts";
import { ownDetails } from "../../support/details.ts";

const request = (kind) => (thousands) => (session) =>
  session.assistant({ text: "Done.", usage: { input: 0, output: 1, [kind]: thousands * 1000 } });
const [warm, cold] = [request("cacheRead"), request("input")];
const forAnHour = (thousands) => (session) =>
  session.assistant({ text: "Done.", usage: { cacheWrite: thousands * 1000, cacheWrite1h: thousands * 1000 } });
const by = (details) => (session) =>
  session.apply([{ type: "compaction", summary: "Notes.", firstKeptEntryId: session.user("Go on."), details }]);
const compaction = by(ownDetails());
const trim = (session) => {
  const targetId = session.tool("read", { path: "a.ts" }, "Old output.");
  const content = [{ type: "text", text: trimmedTo(targetId) }];
  session.apply([{ type: "context_edit", targetId, replacement: { content } }]);
};

const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const dear = testModel({ id: "dear", cost: { input: 30, output: 150, cacheRead: 3, cacheWrite: 0 } });
const small = testModel({ id: "small", contextWindow: 48_000 });
const plan = testModel({ id: "plan", cost: FREE });
const local = testModel({ id: "local", cost: FREE, baseUrl: "http://localhost:8080/v1" });
const select = (model) => (session) => (session.model = model);
const terms = {
  pi: { reserveTokens: 16_384, keepRecentTokens: 20_000 },
  authors: new Map(
    [testModel(), dear, small, plan, local].map((model) => [keyOf(model), { model, window: model.contextWindow }]),
  ),
};

const amountOf = (steps) => {
  const session = memorySession();
  for (const step of steps) step(session);
  const branch = session.manager.getBranch();
  return Savings.total(Savings.on(branch, terms, Rereads.on(branch)).map(({ amount }) => amount));
};
const savingsOf = (steps) => amountOf(steps).usd;

/** Pi's summary of 115k: reading 65% of the 93k that go, writing 2k, and caching the 22k that are left. */
const PI_COMPACTION = 93 * 0.65 * 0.003 + 2 * 0.015 + 22 * 0.0027;

// prettier-ignore
it.each([
  ["a compaction first loses what it costs to fill the cache again", [warm(90), compaction, cold(20)], 0.027 - 0.06],
  ["each later request saves reading what was freed", [warm(90), compaction, cold(20), warm(25), warm(30)], -0.033 + 2 * 0.021],
  ["a later cold request saves writing it", [warm(90), compaction, cold(20), cold(25)], -0.033 + 0.21],
  ["after Pi's own compaction, both sides are alike again", [warm(90), compaction, cold(20), by(undefined), warm(20), warm(25)], -0.033],
  ["Pi would have compacted too when the user asked", [warm(90), by(ownDetails({ trigger: "manual" })), cold(22), warm(25)], 68 * 0.65 * 0.003 + 2 * 0.015],
  ["a trim counts as a compaction does", [warm(90), trim, cold(20), warm(25)], -0.033 + 0.021],
  ["Pi pays for its own compaction, and is then the smaller", [warm(90), compaction, cold(20), warm(45)], -0.033 + PI_COMPACTION + (22 - 45) * 0.0003],
  ["the summary's cost is taken off", [warm(90), by(ownDetails({ cost: 0.25 })), cold(20)], -0.033 - 0.25],
  ["selecting another model changes nothing", [warm(90), compaction, cold(20), warm(25), select(small)], -0.033 + 0.021],
  ["each request is priced on its own model", [warm(90), compaction, cold(20), warm(25), select(dear), warm(25)], -0.033 + 0.021 + 0.21],
  ["a self-hosted model saves nothing", [warm(90), compaction, cold(20), select(local), warm(25)], -0.033],
  ["a refill that is kept for an hour costs twice the input", [warm(90), compaction, forAnHour(20)], 0.027 - 0.12],
])("%s", (_, steps, dollars) => {
  expect(savingsOf(steps)).toBeCloseTo(dollars, 6);
});

it.each([
  ["however the cache fared", [cold(20), warm(60), cold(90)]],
  ["after Pi's own compaction", [warm(90), by(undefined), warm(20), warm(25)]],
  ["in a session that begins with a handoff", [compaction, cold(20), warm(25)]],
  [
    "when a forget has revised Pi's summary",
    [warm(90), by(undefined), warm(20), by({ ...ownDetails(), revision: "forget" }), cold(20)],
  ],
  ["for a history that is over Pi's limit", [warm(100), warm(115), warm(120)]],
])("claims nothing before this extension has shrunk anything, %s", (_, steps) => {
  expect(savingsOf(steps)).toBeUndefined();
});

it("takes off a request that was made to read a file again, and the carrying of that copy", () => {
  const file = text("log", 20_000);
  const copy = estimate(file) / 1000;
  const read = (session) => session.tool("read", { path: "a.log" }, file);
  const saved = savingsOf([read, warm(90), compaction, cold(20), read, warm(20 + copy), warm(20 + copy)]);
  expect(saved).toBeCloseTo(-0.033 - (20 * 0.0003 + copy * 0.003) + (70 - copy) * 0.0003, 4);
});

it("keeps dollars and the tokens of a plan apart", () => {
  const amount = amountOf([warm(90), compaction, cold(20), select(plan), warm(25)]);
  expect(Savings.describe(amount)).toBe("about $0.033 to earn back and about 7k tokens saved");
});
