// On a 1M window, at $3 for a million tokens of input, $0.30 from the cache and $15 for output.
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { expect, it } from "vitest";
import { text } from "../../../harness/content.ts";
import * as CutPoint from "../../../src/domain/context/CutPoint.ts";
import { EntryType } from "../../../src/domain/Names.ts";
import * as Payback from "../../../src/domain/policy/Payback.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { memorySession } from "../../../src/testing.ts";
import { ownDetails } from "../../support/details.ts";
import { situationOf } from "../../support/fixtures.ts";

const { cost } = testModel();
const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const fresh = (model, options) =>
  memorySession({ model: testModel({ contextWindow: 1_000_000, ...model }), ...options });

/** Reads of about 2,500 tokens each, until `tokens` more are in context. Each `seed` gives other files. */
const reading = (session, tokens, seed = 0) => {
  const goal = situationOf(session).used + tokens;
  for (let n = 0; situationOf(session).used < goal; n++)
    session.tool("read", { path: `${seed}-${n}.log` }, text("log", 6000, seed * 1000 + n));
  return session;
};

/** `count` more requests with that context. The last one is answered, unless the agent is `working`. */
const requests = (session, count, { kind = "cacheRead", working = false } = {}) => {
  const usage = { input: 0, output: 1, [kind]: situationOf(session).used };
  for (let n = 0; n < count; n++)
    session.assistant(working ? { calls: [["ls", {}]], usage } : { text: "Done.", usage });
  return session;
};

const compacted = (session, dollars) => {
  const usage = { ...FREE, output: dollars / 15e-6, totalTokens: 0, cost: { ...FREE, total: dollars } };
  const firstKeptEntryId = session.user("Go on.");
  session.apply([{ type: "compaction", summary: "Notes.", firstKeptEntryId, details: ownDetails(), usage }]);
  return session;
};

const pressure = (session, config) => situationOf(session, config).pressure;
/** What an early compaction would free and leave, in thousands of tokens. */
const sizes = (situation) => {
  const { size } = situation;
  const { saving } = CutPoint.early(situation).value;
  const estimated = size.items.reduce((all, { tokens }) => all + tokens, size.fixed + size.checkpoint);
  const freed = (size.used * saving) / estimated;
  return { freed: freed / 1000, left: (size.used - freed) / 1000 };
};

it.each([
  ["a few warm requests do not pay for a compaction", 100_000, 5, {}, "low"],
  ["many do", 100_000, 60, {}, "early"],
  ["a few cold ones do", 100_000, 8, { kind: "input" }, "early"],
  ["no number of them does below 55k", 50_000, 100, { kind: "input" }, "low"],
  ["but it does above, once the request is finished", 56_000, 100, { kind: "input" }, "early"],
  ["in mid-run it takes 80k", 75_000, 100, { kind: "input", working: true }, "low"],
  ["and above that it begins", 81_000, 100, { kind: "input", working: true }, "early"],
])("%s", (_, tokens, count, options, expected) => {
  expect(pressure(requests(reading(fresh(), tokens), count, options))).toBe(expected);
});

it.each([
  [false, 1],
  [true, 4],
])("with working %s, begins when carrying has cost %i times the price", (working, times) => {
  const session = reading(compacted(requests(reading(fresh(), 90_000), 100), 0.1), 90_000, 1);
  const ratio = () => ((each) => each.carrying / each.price)(Payback.of(situationOf(session)));
  do {
    expect(pressure(session)).toBe("low");
    requests(session, 1, { working });
  } while (ratio() < times);
  expect(pressure(session)).toBe("early");
});

it("waits until the price is a small share of the bill, although carrying has cost more than it", () => {
  const situation = situationOf(requests(reading(fresh(), 100_000), 20));
  const { carrying, price } = Payback.of(situation);
  expect([carrying > 2 * price, situation.pressure]).toEqual([true, "low"]);
});

it.each([
  ["a self-hosted model", { cost: FREE, baseUrl: "http://localhost:8080/v1" }, { mode: "background" }],
  ["blocking mode", {}, { mode: "blocking" }],
  ["Pi's own summarizer", {}, { summarizer: "pi" }],
  ["a threshold that the user set", {}, { compactAt: "80%" }],
  ["Pi's own timing", {}, { compactAt: false }],
])("is never early with %s", (_, model, config) => {
  expect(pressure(requests(reading(fresh(model), 100_000), 100), config)).toBe("low");
});

it("weighs a hosted model with no prices at the usual ratios, in tokens", () => {
  const [plan, priced] = [FREE, { ...cost, cacheWrite: 3.75 }].map((prices) =>
    situationOf(requests(reading(fresh({ cost: prices }), 100_000), 100)),
  );
  const { carrying, price } = Payback.of(priced);
  expect(plan.pressure).toBe("early");
  expect(Payback.of(plan)).toEqual({ carrying: expect.closeTo(carrying / 3e-6), price: expect.closeTo(price / 3e-6) });
});

const dearer = { inputTokensAbove: 50_000, input: 6, output: 30, cacheRead: 0.6, cacheWrite: 0 };

it.each([
  ["the read price when warm", cost, "cacheRead", 0.3, 0.3],
  ["the write price when cold", { ...cost, cacheWrite: 3.75 }, "cacheWrite", 3.75, 3.75],
  ["a tier that a compaction would leave", { ...cost, tiers: [dearer] }, "cacheRead", 0.6, 0.3],
])("charges what a compaction would free at %s, from its second request on", (_, prices, kind, now, after) => {
  const situation = situationOf(requests(reading(fresh({ cost: prices }), 100_000), 2, { kind }));
  const { freed, left } = sizes(situation);
  expect(Payback.of(situation).carrying).toBeCloseTo(((freed + left) * now - left * after) / 1000, 4);
});

it.each([
  ["a shared cache", { summarizer: "one-pass" }, 0, (used) => used * 0.0003],
  ["verification", {}, 0, (used) => used * 0.0003 + 14 * 0.003 + 0.03],
  ["a cache that is known to miss", { summarizer: "one-pass" }, 2, (_, freed) => freed * 0.7 * 0.003],
])("prices a first compaction with %s", (_, config, cacheMisses, toRead) => {
  const situation = situationOf(requests(reading(fresh(), 100_000), 1), config);
  const { freed, left } = sizes(situation);
  const { price } = Payback.of({ ...situation, limits: { ...situation.limits, cacheMisses } });
  expect(price).toBeCloseTo(toRead(freed + left, freed) + 0.03 + left * 0.0027, 4);
});

it("starts again after a compaction, and prices the next at what that one cost", () => {
  const situation = situationOf(reading(compacted(requests(reading(fresh(), 60_000), 60), 0.05), 60_000, 1));
  expect(Payback.of(situation)).toEqual({
    carrying: 0,
    price: expect.closeTo(0.05 + sizes(situation).left * 0.0027, 4),
  });
});

it("prices the next compaction at the prices of the model that was switched to", () => {
  const session = reading(compacted(requests(reading(fresh(), 60_000), 60), 0.5), 60_000, 1);
  const before = Payback.of(situationOf(session)).price;
  session.model = { ...session.model, cost: { input: 0.3, output: 1.5, cacheRead: 0.03, cacheWrite: 0 } };
  expect(Payback.of(situationOf(session)).price).toBeCloseTo(before / 10, 6);
});

it("counts none of the kept requests again when Pi has saved a pending compaction straight away", () => {
  const session = reading(fresh(), 60_000);
  const firstKeptEntryId = session.user("Go on.");
  requests(reading(session, 30_000, 1), 20);
  const draft = { summary: "Notes.", firstKeptEntryId, details: ownDetails() };
  const saves = session.manager.appendCustomEntry(EntryType.pending, draft);
  session.apply([{ type: "compaction", ...draft, details: { ...draft.details, saves } }]);
  expect(Payback.of(situationOf(session)).carrying).toBe(0);
  expect(Payback.of(situationOf(requests(session, 2))).carrying).toBeGreaterThan(0);
});

it.each([
  ["other files", 1, "early"],
  ["the files that the last compaction took away", 0, "low"],
])("counts as old context only what is new since the last compaction: %s", (_, seed, expected) => {
  const session = compacted(requests(reading(fresh(), 90_000), 100), 0.1);
  expect(pressure(requests(reading(session, 90_000, seed), 100))).toBe(expected);
});

it("counts nothing that a scripted run did not carry itself", () => {
  expect(pressure(requests(reading(fresh({}, { headless: true }), 100_000), 100))).toBe("low");
});

it("leaves a scripted run that began past the start point to the hard limit, unless the user set that point", () => {
  const session = requests(reading(fresh({ contextWindow: 128_000 }, { headless: true }), 95_000), 1);
  expect([pressure(session), pressure(session, { compactAt: "80%" })]).toEqual(["low", "due"]);
});

it("is not blocked by a huge result that later turns have followed", () => {
  const session = reading(fresh(), 5000);
  session.tool("bash", { command: "make" }, text("log", 250_000, 7));
  expect(pressure(requests(session, 100))).toBe("early");
});

it("is folded from the branch, so it holds after a resume and falls on going back", () => {
  const before = requests(reading(fresh(), 100_000), 100);
  const file = structuredClone([before.manager.getHeader(), ...before.manager.getEntries()]);
  const resumed = memorySession({ model: before.model, manager: SessionManager.inMemory("/", undefined, file) });
  expect(pressure(resumed)).toBe("early");
  resumed.manager.branch(resumed.manager.getBranch().at(-95).id);
  expect(pressure(resumed)).toBe("low");
});

it("compacts early on Copilot, which bills by the token", () => {
  const [copilot, other] = [{ provider: "github-copilot" }, {}].map((model) =>
    pressure(requests(reading(fresh(model), 100_000), 100)),
  );
  expect(copilot).toBe(other);
  expect(copilot).not.toBe("low");
});
