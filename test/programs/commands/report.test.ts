// At $3 for a million tokens of input and $0.30 from the cache.
import { it } from "@effect/vitest";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { expect } from "vitest";
import { EntryType } from "../../../src/domain/Names.ts";
import * as SessionFile from "../../../src/domain/session/SessionFile.ts";
import * as Usage from "../../../src/domain/session/Usage.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { report } from "../../../src/programs/commands/report.ts";
import { SessionFiles, SessionUnreadable } from "../../../src/services/History.ts";
import { memorySession } from "../../../src/testing.ts";
import { ownDetails } from "../../support/details.ts";
import { world } from "../../support/fixtures.ts";

const usageOf = (input, cacheRead) => {
  const cost = { ...Usage.none.cost, input: input * 3e-6, cacheRead: cacheRead * 0.3e-6 };
  return { ...Usage.none, input, cacheRead, cost: { ...cost, total: cost.input + cost.cacheRead } };
};
const reply = (input, cacheRead, model = "main") => ({
  type: "message",
  message: { role: "assistant", provider: "test", model, content: [], usage: usageOf(input, cacheRead) },
});
const compaction = {
  type: "compaction",
  summary: "Notes.",
  usage: usageOf(10_000, 90_000),
  details: ownDetails({ cost: 0.057, waitedMs: 1500 }),
};

/** Entries of one day of March 2026, each the child of the one before it in its file. */
const on = (day, ...entries) =>
  entries.map((entry, at) => ({
    id: `${day}-${at}`,
    timestamp: new Date(2026, 2, day, 12, at).toISOString(),
    ...entry,
  }));

/** It costs 0.027 + 0.057 + 0.06 + 0.0075, and saves 0.021 after the summary's 0.057 and the refill's 0.033. */
const compacted = (model) =>
  on(1, reply(0, 90_000, model), compaction, reply(20_000, 0, model), reply(0, 25_000, model));
const [SPENT, SAVED] = [0.1515, -0.069];

const project = (files, read, user) => {
  const header = { type: "session", id: "id", timestamp: "", cwd: "" };
  const saved = (file) =>
    files[file]
      ? Effect.succeed(SessionFile.of(file, [header, ...files[file]]))
      : Effect.fail(new SessionUnreadable({ file }));
  const list = Effect.succeed(Object.keys(files).map((file) => ({ ...header, file })));
  const plan = testModel({ id: "plan", cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } });
  const layers = [Layer.succeed(SessionFiles, { list, read: read ?? saved })];
  return world({ user, session: memorySession({ models: [plan] }), layers });
};
const figuresOf = (files) => Effect.map(project(files).provide(report("json")), ({ json }) => JSON.parse(json));
const linesOf = (files) => Effect.map(project(files).provide(report(undefined)), (text) => text.split("\n"));

it.effect("counts what a fork copied once, and what it went on to do on its own day", () =>
  Effect.gen(function* () {
    const figures = yield* figuresOf({ first: compacted(), fork: [...compacted(), ...on(2, reply(0, 25_000))] });
    expect(figures).toMatchObject({ sessions: 2, compactions: 1, waitedMs: 1500, spentUsd: 0.159, savedUsd: -0.048 });
    expect(figures.days).toMatchObject([
      { day: "2026-03-01", spentUsd: SPENT, savedUsd: SAVED, summaryInputTokens: 100_000, summaryCachedTokens: 90_000 },
      { day: "2026-03-02", spentUsd: 0.0075, savedUsd: 0.021 },
    ]);
  }),
);

it.effect("counts the cost of branches that were left, and no compaction for a handoff's checkpoint", () =>
  Effect.gen(function* () {
    const origin = { type: "custom", customType: EntryType.origin, data: { version: 1, leaf: "", words: [] } };
    const figures = yield* figuresOf({
      branched: on(1, reply(1000, 0), reply(1000, 0), { ...reply(1000, 0), parentId: "1-0" }),
      handedOff: on(2, origin, { ...compaction, usage: undefined }, reply(1000, 0)),
    });
    expect(figures).toMatchObject({ spentUsd: 0.012, savedUsd: 0, compactions: 0 });
  }),
);

it.effect("charges a summary that was never used, and one that was only once", () =>
  Effect.gen(function* () {
    const facts = { version: 1, cut: "", basis: "", trigger: "threshold", why: "", early: true, rung: "one-pass" };
    const data = { ...facts, narrative: "", usages: [compaction.usage], retries: [], warnings: [], elapsedMs: 0 };
    const ready = { type: "custom", customType: EntryType.ready, data };
    const { days } = yield* figuresOf({
      left: on(1, reply(1000, 0), ready),
      used: on(2, reply(1000, 0), ready, compaction),
    });
    const each = { spentUsd: 0.06, savedUsd: -0.057 };
    expect(days).toMatchObject([each, each]);
  }),
);

it.effect("prices a model that Pi no longer lists as its replies were charged", () =>
  Effect.gen(function* () {
    const entries = on(1, reply(0, 90_000, "gone"), compaction, reply(20_000, 0, "gone"), reply(0, 20_000, "gone"));
    expect(yield* figuresOf({ entries })).toMatchObject({ savedUsd: SAVED });
  }),
);

it.effect("reads around damage, and names a file that it cannot read", () =>
  Effect.gen(function* () {
    const odd = (usage) => ({ type: "message", message: { role: "assistant", content: [], usage } });
    const damaged = on(2, odd(null), odd("none"), odd({ cost: { total: "1" } }), { ...reply(1000, 0), timestamp: "?" });
    const figures = yield* figuresOf({ good: compacted(), damaged: [null, 7, ...damaged], gone: undefined });
    expect(figures).toMatchObject({ spentUsd: 0.1545, savedUsd: SAVED, unreadable: ["gone"] });
    expect(figures.days.map(({ day }) => day)).toEqual([null, "2026-03-01"]);
  }),
);

it.effect("draws a month on one screen", () =>
  Effect.gen(function* () {
    const days = Array.from({ length: 29 }, (_, n) => on(n + 2, reply(0, 25_000)));
    const lines = yield* linesOf({ month: [...compacted(), ...days.flat()] });
    expect(lines).toHaveLength(15);
    expect(Math.max(...lines.map(({ length }) => length))).toBeLessThanOrEqual(78);
    expect(lines[1]).toBe("$0.37 spent · about $0.54 saved, against Pi alone");
    expect(lines[4]).toMatch(/^Earlier +23 days +\$0\.32 +\$0\.39$/);
    expect(lines[11]).toMatch(/^2026-03-30 +█{9}░{27} +\$0\.007 +\$0\.021$/);
    expect(lines.at(-1)).toBe("The provider served 90% of the summaries' 100k input tokens from its cache.");
  }),
);

it.effect("counts in tokens on a plan that lists no prices", () =>
  Effect.gen(function* () {
    const { message } = reply(10_000, 50_000, "plan");
    const free = { type: "message", message: { ...message, usage: { ...message.usage, cost: Usage.none.cost } } };
    expect((yield* linesOf({ plan: on(1, free) }))[1]).toBe("Without prices: 15k tokens spent");
  }),
);

it.effect("says so when there is nothing to add up", () =>
  Effect.gen(function* () {
    expect(yield* linesOf({})).toContain("No request has a recorded cost.");
  }),
);

it.effect("shows its progress until Escape cancels it", () =>
  Effect.gen(function* () {
    const reading = yield* Deferred.make();
    const { provide, statuses } = project(
      { slow: [] },
      () => Effect.andThen(Deferred.succeed(reading, undefined), Effect.never),
      { escape: Deferred.await(reading) },
    );
    const answer = yield* provide(report(undefined));
    expect(answer).toBe("The report was cancelled.");
    expect(statuses.slice(-2)).toEqual(["reading the project's sessions: 0% (Esc cancels)", undefined]);
  }),
);
