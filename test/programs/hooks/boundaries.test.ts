import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as TestClock from "effect/testing/TestClock";
import { text } from "../../../harness/content.ts";
import { textOf, userMessage } from "../../../src/domain/session/Messages.ts";
import { afterTurn, beforeCompact, beforeSettling, ModelRefused } from "../../../src/index.ts";
import { obliging } from "../../../src/layers/testing/scriptedModel.ts";
import { confirmCommit } from "../../../src/programs/commit.ts";
import { beforeRun, beforeTools, needsBoundary } from "../../../src/programs/hooks/run.ts";
import { beforeRequest } from "../../../src/programs/request/beforeRequest.ts";
import { memorySession, usableSummary } from "../../../src/testing.ts";
import { fastForward, withTurns, world } from "../../support/fixtures.ts";

const nothing = { entries: [], pending: [] };

/** A test inside a run, on a session of about 56,000 tokens that is due at 50,000. */
const during = (name, options, body) =>
  it.effect(name, () => {
    const w = world({ ...options, config: { compactAt: 50_000, ...options.config } });
    const { session } = w;
    const boundary = Effect.fnUntraced(function* () {
      session.apply((yield* afterTurn(nothing)).entries);
      yield* confirmCommit;
    });
    const turn = (chars = 400) =>
      Effect.suspend(() => (session.tool("read", { path: "next" }, text("prose", chars)), boundary()));
    const compactions = () => session.manager.getBranch().filter(({ type }) => type === "compaction");
    return Effect.andThen(
      beforeRun(userMessage("Go.")),
      Effect.gen(() => body({ ...w, turn, boundary, compactions })),
    ).pipe(w.provide);
  });

const slow = (request) => Effect.delay(obliging(request), "10 seconds");
const junk = () => Effect.succeed("No.");

during(
  "works in the background, shows its stage, and commits at the first boundary after it",
  { script: slow },
  function* ({ turn, compactions, statuses, events, session }) {
    yield* turn();
    yield* TestClock.adjust("15 seconds");
    session.user("STEER");
    yield* turn();
    assert.isEmpty(compactions());
    yield* TestClock.adjust("15 seconds");
    yield* turn();
    const [{ summary, details }] = compactions();
    assert.match(summary, /^# The latest request[^#]*STEER/);
    assert.deepInclude(details.receipt, { rung: "verified", waitedMs: 0, requests: 2 });
    assert.includeMembers(statuses, [
      "compaction: summarizing 3s",
      "compaction: verifying 12s",
      "compaction: summary ready",
    ]);
    assert.isUndefined(statuses.at(-1));
    assert.deepStrictEqual(
      events.map(({ type }) => type),
      ["start", "end"],
    );
  },
);

during(
  "commits the draft at the hard limit rather than wait for the verifier",
  { script: slow },
  function* ({ turn, compactions, disk, notices }) {
    yield* turn();
    yield* TestClock.adjust("15 seconds");
    yield* turn(220_000);
    assert.deepInclude(compactions()[0].details.receipt, { rung: "one-pass", waitedMs: 0 });
    assert.include(notices.join(), "full before the summary had been checked");
    assert.strictEqual(disk.entries.size, 0);
  },
);

during("gives Pi the running job rather than pay twice", { script: slow }, function* ({ turn, requests }) {
  yield* turn();
  yield* TestClock.adjust("1 second");
  assert.include((yield* fastForward(beforeCompact({ reason: "manual" }))).compaction.summary, "verified");
  assert.lengthOf(requests, 2);
});

during(
  "starts again for /compact with instructions, and records what the dropped job cost",
  {
    script: (request) => Effect.succeed({ text: usableSummary(request.purpose), usage: { input: 7 } }),
    config: { summarizer: "one-pass" },
  },
  function* ({ turn, requests, session }) {
    yield* turn();
    yield* TestClock.adjust("1 second");
    yield* fastForward(beforeCompact({ reason: "manual", instructions: "FOCUS" }));
    assert.include(textOf(requests[1].conversation.messages[0]), "FOCUS");
    assert.deepStrictEqual(
      session.unattributed.map(({ input }) => input),
      [7],
    );
  },
);

during("drops a job whose span was edited meanwhile", {}, function* ({ turn, compactions, session, events }) {
  yield* turn();
  yield* TestClock.adjust("1 second");
  session.apply([
    { type: "context_edit", targetId: session.manager.getBranch()[0].id, replacement: { content: "redacted" } },
  ]);
  yield* turn();
  assert.isEmpty(compactions());
  assert.deepStrictEqual(
    events.map(({ type }) => type),
    ["start", "failure", "start"],
  );
});

during(
  "backs off after a failure, goes offline at the hard limit, and covers the gap next time",
  {
    config: { mode: "blocking" },
    script: (request, attempt) => (attempt < 4 && request.purpose === "standalone" ? junk() : obliging(request)),
  },
  function* ({ turn, compactions, requests }) {
    for (let n = 0; n < 5; n++) yield* turn(4000);
    assert.lengthOf(requests, 2);
    yield* turn(220_000);
    assert.deepInclude(compactions()[0].details, { narrative: "" });
    assert.match(compactions()[0].summary, /Request 14[^]*No model could summarize[^]*Request 1\./);
    yield* turn(100_000);
    assert.include(textOf(requests[4].conversation.messages[0]), "file0-0.ts");
    assert.notProperty(compactions()[1].details, "uncoveredFrom");
  },
);

during(
  "leaves a refused summary to Pi once, and then goes offline",
  {
    session: withTurns(memorySession(), 22),
    config: { compactAt: false },
    script: () => Effect.fail(new ModelRefused({ message: "400" })),
  },
  function* ({ session, requests }) {
    session.assistant({ calls: [], stopReason: "toolUse", usage: { input: 112_000 } });
    session.tool("read", {}, "x");
    assert.isUndefined(yield* beforeCompact({ reason: "threshold" }));
    assert.strictEqual((yield* beforeCompact({ reason: "threshold" })).compaction.details.receipt.rung, "offline");
    // The summary request, and the small one that shows that size was not the reason.
    assert.lengthOf(requests, 2);
  },
);

during(
  "skips, with one notice, a compaction that would free too little",
  { session: memorySession() },
  function* ({ turn, session, requests, notices }) {
    session.user("Read it.");
    yield* turn(330_000);
    yield* afterTurn(nothing);
    assert.isEmpty(requests);
    assert.lengthOf(notices, 1);
    assert.include(notices[0], "Compaction skipped");
  },
);

during(
  "pauses after maxConsecutive compactions that leave usage high, until the user writes",
  { config: { mode: "blocking", maxConsecutive: 2 } },
  function* ({ session, boundary, compactions, notices, statuses }) {
    const inflated = Effect.suspend(() => {
      for (let n = 0; n < 2; n++)
        session.manager.getEntry(
          session.manager.getEntry(session.tool("read", {}, text("prose", 60_000))).parentId,
        ).message.usage.input = 51_000;
      return boundary();
    });
    for (let n = 0; n < 5; n++) yield* inflated;
    assert.lengthOf(compactions(), 2);
    assert.lengthOf(
      notices.filter((notice) => notice.startsWith("Compaction paused")),
      1,
    );
    assert.include(statuses.at(-1), "paused");
    session.user("Keep going.");
    yield* inflated;
    assert.lengthOf(compactions(), 3);
  },
);

during(
  "continues after an output cap, but not while input is pending",
  { config: { compactAt: false } },
  function* ({ session }) {
    session.assistant({ text: "Half", stopReason: "length" });
    assert.notOk((yield* beforeSettling({ entries: [], pending: [userMessage("Wait.")] })).continue);
    const { entries, continue: continues } = yield* beforeSettling(nothing);
    assert.isTrue(continues);
    assert.include(entries[0].content, "not a new request");
    assert.isFalse(entries[0].display);
  },
);

during(
  "reads no compacted history on an ordinary turn",
  { config: { mode: "blocking" } },
  function* ({ turn, session }) {
    for (let n = 0; n < 3; n++) yield* turn();
    const { manager } = session;
    const [getEntry, visited] = [manager.getEntry.bind(manager), new Set()];
    const oldest = manager.getBranch()[0].id;
    manager.getBranch = () => assert.fail("read the whole branch");
    manager.getEntry = (id) => (visited.add(id), getEntry(id));
    yield* beforeRequest([]);
    assert.isFalse(yield* needsBoundary(result));
    assert.isFalse(visited.has(oldest));
  },
);

const result = { role: "toolResult", content: [], timestamp: 0 };
/** A turn whose reply reports `tokens`. On the 128k window, work starts at about 92k and Pi asks at about 112k. */
const reporting = (session, tokens) => {
  const { parentId } = session.manager.getEntry(session.tool("read", { path: "next" }, "Read."));
  Object.assign(session.manager.getEntry(parentId).message.usage, { input: tokens, totalTokens: tokens });
};

during(
  "needs no boundary to begin a summary or to hold it for Pi, until the history under it changes",
  { session: withTurns(memorySession(), 25), config: { compactAt: "auto" } },
  function* ({ session, statuses }) {
    reporting(session, 95_000);
    assert.isFalse(yield* needsBoundary(result));
    yield* beforeTools;
    yield* TestClock.adjust("1 second");
    assert.strictEqual(statuses.at(-1), "compaction: summary ready");
    assert.isFalse(yield* needsBoundary(result));

    session.apply([{ type: "context_edit", targetId: session.manager.getBranch()[0].id, replacement: null }]);
    reporting(session, 95_000);
    assert.isTrue(yield* needsBoundary(result));
  },
);

during(
  "needs no boundary when Pi is about to ask for a summary that is still being written",
  { session: withTurns(memorySession(), 25), config: { compactAt: "auto" }, script: slow },
  function* ({ session, compactions }) {
    reporting(session, 95_000);
    yield* beforeTools;
    yield* TestClock.adjust("1 second");
    reporting(session, 113_000);
    assert.isFalse(yield* needsBoundary(result));
    assert.isEmpty(compactions());

    const { compaction } = yield* fastForward(beforeCompact({ reason: "threshold", instructions: undefined }));
    assert.deepInclude(compaction.details.receipt, { rung: "one-pass", trigger: "threshold" });
  },
);

during(
  "needs one boundary after a compaction that it wrote, so that Pi updates its messages, and none after Pi's",
  { config: { mode: "blocking" } },
  function* ({ turn, session, compactions }) {
    yield* turn();
    assert.lengthOf(compactions(), 1);
    assert.isTrue(yield* needsBoundary(result));
    yield* turn();
    assert.isFalse(yield* needsBoundary(result));

    withTurns(session, 8);
    session.apply([(yield* beforeCompact({ reason: "manual" })).compaction]);
    yield* confirmCommit;
    assert.isFalse(yield* needsBoundary(result));
  },
);

during("tries once for /compact, even when the failure is immediate", { script: junk }, function* ({ events }) {
  assert.deepStrictEqual(yield* beforeCompact({ reason: "manual" }), { cancel: true });
  assert.deepStrictEqual(
    events.map(({ type }) => type),
    ["start", "failure"],
  );
});
