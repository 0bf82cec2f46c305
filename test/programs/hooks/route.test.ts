// The route of a compaction that Pi did not ask for: ask the other extensions, write it, and tell them.
import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as TestClock from "effect/testing/TestClock";
import { text } from "../../../harness/content.ts";
import { EntryType } from "../../../src/domain/Names.ts";
import { userMessage } from "../../../src/domain/session/Messages.ts";
import { afterTurn, beforeCompact, runCommand } from "../../../src/index.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { obliging } from "../../../src/layers/testing/scriptedModel.ts";
import { afterRun, beforeRun, onInput } from "../../../src/programs/hooks/run.ts";
import { memorySession } from "../../../src/testing.ts";
import { fastForward, withTurns, world } from "../../support/fixtures.ts";

const boundary = afterTurn({ entries: [], pending: [] });
const start = beforeRun(userMessage("Go on."));
const ASKED = "session_before_compact";
const compactionsIn = (session) => session.manager.getBranch().filter(({ type }) => type === "compaction");
const rival = ({ preparation: { firstKeptEntryId, tokensBefore } }) =>
  Effect.succeed({ compaction: { summary: "RIVAL", firstKeptEntryId, tokensBefore } });

/** A session on a 1M window that has carried 150,000 tokens through enough requests for an early compaction to pay. */
const carrying = (options) => {
  const session = withTurns(memorySession({ model: testModel({ contextWindow: 1_000_000 }), ...options }), 40);
  for (let n = 0; n < 60; n++) {
    session.user(`Question ${n}?`);
    session.assistant({ text: "Yes.", usage: { cacheRead: 150_000, output: 5 } });
  }
  return session;
};

/** A run ends, and the summary that it began finishes while Pi is idle. */
const rest = Effect.all([start, boundary, afterRun(false), TestClock.adjust("1 minute")]);

const early = (name, options, body) =>
  it.effect(name, () => {
    const w = world({ session: carrying(options), config: options.config });
    return w.provide(
      Effect.andThen(
        rest,
        Effect.gen(() => body(w)),
      ),
    );
  });

early(
  "keeps a summary on the branch while Pi is idle, and commits it as the next run begins",
  {},
  function* ({ session, events }) {
    assert.strictEqual(session.manager.getLeafEntry().customType, EntryType.ready);
    assert.isEmpty(session.announced);
    yield* start;
    assert.deepStrictEqual(session.announced, [ASKED, "session_compact"]);
    assert.isTrue(compactionsIn(session)[0].details.receipt.early);
    assert.deepStrictEqual(
      events.map(({ type }) => type),
      ["start", "end"],
    );
  },
);

it.effect("commits a stored summary in another process and on another model, with no new request", () =>
  Effect.gen(function* () {
    const session = carrying();
    yield* world({ session }).provide(rest);
    session.model = testModel({ id: "other", contextWindow: 400_000 });
    const later = world({ session });
    yield* later.provide(start);
    assert.deepInclude(compactionsIn(session)[0].details.receipt, { rung: "verified", requests: 2 });
    assert.isEmpty(later.requests);
  }),
);

it.effect("drops a stored summary once Pi's automatic compaction is off", () =>
  Effect.gen(function* () {
    const { manager } = carrying();
    const model = testModel({ contextWindow: 1_000_000 });
    yield* world({ session: memorySession({ manager, model }) }).provide(rest);
    const session = memorySession({ manager, model, pi: { autoCompact: false } });
    yield* world({ session }).provide(start);
    assert.isEmpty(compactionsIn(session));
  }),
);

for (const [what, answer, reason] of [
  ["cancels", () => Effect.succeed({ cancel: true }), "another extension cancelled it"],
  ["brings its own summary", rival, "wants to write the summary itself"],
  ["never answers", () => Effect.never, "no answer in 10s"],
])
  early(
    `gives up an early compaction, and backs off, when another extension ${what}`,
    { beforeCompact: answer },
    function* ({ session, notices, requests }) {
      yield* fastForward(start);
      session.assistant({ text: "Yes.", usage: { cacheRead: 151_000, output: 5 } });
      yield* rest;
      assert.isEmpty(compactionsIn(session));
      assert.deepStrictEqual(session.announced, [ASKED, "session_compact_failed"]);
      assert.include(notices.join(), reason);
      assert.lengthOf(requests, 2);
    },
  );

early(
  "begins nothing by default while Pi's automatic compaction is off",
  { pi: { autoCompact: false } },
  function* ({ requests }) {
    yield* rest;
    assert.isEmpty(requests);
  },
);

early(
  "keeps to a threshold that the user set while it is off",
  { pi: { autoCompact: false }, config: { compactAt: "100k" } },
  function* ({ session }) {
    yield* start;
    assert.lengthOf(compactionsIn(session), 1);
  },
);

it.effect("takes another extension's summary when the compaction is not early, as Pi would", () => {
  const session = withTurns(memorySession({ beforeCompact: rival }), 15);
  return world({ session, config: { compactAt: 50_000, mode: "blocking" } }).provide(
    Effect.gen(function* () {
      yield* start;
      session.tool("read", {}, "x");
      yield* boundary;
      assert.deepStrictEqual(
        compactionsIn(session).map(({ summary }) => summary),
        ["RIVAL"],
      );
      yield* runCommand("compaction", "undo");
      assert.strictEqual(compactionsIn(session)[1].details.revision, "undo");
      assert.deepStrictEqual(session.announced, [ASKED, "session_compact", ASKED, "session_compact"]);
    }),
  );
});

it.effect("pays for no second summary after a cancellation at the hard limit", () => {
  const session = withTurns(memorySession({ beforeCompact: () => Effect.succeed({ cancel: true }) }), 25);
  const { provide, requests } = world({ session, config: { compactAt: "80%" } });
  return provide(
    Effect.gen(function* () {
      yield* start;
      session.tool("read", {}, text("prose", 30_000));
      yield* fastForward(boundary);
      const paid = requests.length;
      session.tool("read", {}, "x");
      yield* fastForward(boundary);
      assert.isUndefined(yield* beforeCompact({ reason: "threshold" }));
      assert.deepStrictEqual([paid > 0, requests.length], [true, paid]);
    }),
  );
});

it.effect("holds the first prompt after a resume until /compaction now has finished", () => {
  const { provide, session } = world({ script: (request) => Effect.delay(obliging(request), "10 seconds") });
  return provide(
    Effect.gen(function* () {
      yield* runCommand("compaction", "now");
      const prompt = yield* Effect.forkChild(onInput);
      yield* TestClock.adjust("15 seconds");
      assert.isUndefined(prompt.pollUnsafe());
      yield* fastForward(Fiber.join(prompt));
      assert.lengthOf(compactionsIn(session), 1);
    }),
  );
});

it.effect("saves a compaction that an earlier version left pending, once", () =>
  Effect.gen(function* () {
    const { provide, session } = world();
    const { compaction } = yield* provide(beforeCompact({ reason: "manual" }));
    const id = session.manager.appendCustomEntry(EntryType.pending, compaction);
    yield* world({ session }).provide(Effect.all([start, start]));
    assert.deepStrictEqual(
      compactionsIn(session).map(({ details }) => details.saves),
      [id],
    );
    assert.deepStrictEqual(session.announced, ["session_compact"]);
  }),
);
