import { assert, describe, it } from "@effect/vitest";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { text } from "../../../harness/content.ts";
import { tokensIn } from "../../../harness/provider.ts";
import { split } from "../../../src/domain/checkpoint/Narrative.ts";
import { MAX_PARTS, sharedPrompt } from "../../../src/domain/prompts/Summary.ts";
import { textOf, userMessage } from "../../../src/domain/session/Messages.ts";
import { UNSAVED } from "../../../src/domain/session/Snapshot.ts";
import {
  ModelOverflow,
  ModelRefused,
  ModelUnavailable,
  prepare,
  Progress,
  SubagentFailed,
  summarize,
} from "../../../src/index.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { obliging } from "../../../src/layers/testing/scriptedModel.ts";
import { memorySession, scriptedSubagent, usableSummary } from "../../../src/testing.ts";
import { fastForward, withTurns, world } from "../../support/fixtures.ts";

const said = ({ conversation }) => conversation.messages.map(textOf).join("\n");

/** Runs the chain to its end on the test clock. */
const chain = Effect.fnUntraced(function* ({ script = obliging, instructions, ...options }) {
  const times = [];
  const warnings = [];
  const started = yield* Clock.currentTimeMillis;
  const timed = (...args) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => (times.push(now - started), script(...args)));
  const w = world({ ...options, script: timed });
  const listener = { ...(yield* Progress), warn: (warning) => Effect.sync(() => warnings.push(warning)) };
  const result = yield* prepare(instructions).pipe(
    Effect.flatMap((task) => Effect.result(summarize(Option.getOrThrow(task)))),
    Effect.provideService(Progress, listener),
    w.provide,
    fastForward,
  );
  return { ...w, times, warnings: warnings.join("\n"), summary: result.success, failure: result.failure };
});

const onePass = (config) => ({ summarizer: "one-pass", ...config });
const verifier = (script) => (request, attempt, onOutput) =>
  request.purpose === "verify" ? script(request, attempt, onOutput) : obliging(request);

describe("schedules", () => {
  it.effect("backs off as the settings say, and then gives up as refused", () =>
    Effect.gen(function* () {
      const retry = { maxRetries: 4, baseDelayMs: 1000, factor: 3, maxDelayMs: 5000, jitter: false };
      const { times, failure } = yield* chain({
        config: onePass({ retry }),
        script: () => Effect.fail(new ModelUnavailable({ message: "503" })),
      });
      assert.deepStrictEqual(times, [0, 1000, 4000, 9000, 14_000]);
      assert.strictEqual(failure.kind, "refused");
    }),
  );

  it.effect("waits out a Retry-After, but not one of an hour", () =>
    Effect.gen(function* () {
      const limited = (retryAfterMs) => (request, attempt) =>
        attempt === 0 ? Effect.fail(new ModelUnavailable({ message: "429", retryAfterMs })) : obliging(request);
      assert.deepStrictEqual(
        (yield* chain({ config: onePass({ retry: { maxDelayMs: 10 } }), script: limited(30_000) })).times,
        [0, 30_000],
      );
      assert.deepStrictEqual((yield* chain({ config: onePass(), script: limited(3_600_000) })).times, [0]);
    }),
  );

  it.effect("retries a stall, and then fails as unusable so that Pi is not asked to hang too", () =>
    Effect.gen(function* () {
      const config = onePass({ stallTimeoutMs: 5000, retry: { maxRetries: 1, baseDelayMs: 0 } });
      const { times, failure } = yield* chain({ config, script: () => Effect.never });
      assert.deepStrictEqual(times, [0, 5000]);
      assert.deepStrictEqual([failure.kind, failure.message], ["unusable", "the model gave no output for 5s"]);
    }),
  );

  it.effect("lets a slow stream run past the stall limit, up to the request and total limits", () =>
    Effect.gen(function* () {
      const script = (request, _, onOutput) =>
        Effect.sync(onOutput).pipe(Effect.delay(4000), Effect.repeat({ times: 9 }), Effect.andThen(obliging(request)));
      const limited = (limits) =>
        chain({ script, config: onePass({ stallTimeoutMs: 5000, retry: { maxRetries: 0 }, ...limits }) });
      assert.strictEqual((yield* limited({})).summary.rung, "one-pass");
      assert.include((yield* limited({ requestTimeoutMs: 20_000 })).failure.message, "request took over 20s");
      assert.include((yield* limited({ totalTimeoutMs: 20_000 })).failure.message, "compaction took over 20s");
    }),
  );

  it.effect(
    "by default waits for hours while the model writes, and three times Pi's idle limit while it does not",
    () =>
      Effect.gen(function* () {
        const steady = (request, _, onOutput) =>
          Effect.sync(onOutput).pipe(
            Effect.delay("10 minutes"),
            Effect.repeat({ times: 17 }),
            Effect.andThen(obliging(request)),
          );
        assert.strictEqual((yield* chain({ script: steady, config: onePass() })).summary.rung, "one-pass");
        const { times } = yield* chain({
          script: () => Effect.never,
          config: onePass({ retry: { maxRetries: 1, baseDelayMs: 0 } }),
        });
        assert.deepStrictEqual(times, [0, 900_000]);
      }),
  );

  for (const [label, hang, limits, nextAt] of [
    ["stalls", Effect.never, {}, 900_000],
    [
      "is cut off by Pi's idle limit",
      Effect.delay(Effect.fail(new ModelUnavailable({ message: "terminated" })), 300_000),
      {},
      300_000,
    ],
    ["hangs under a total limit", Effect.never, { totalTimeoutMs: 120_000 }, 60_000],
  ])
    it.effect(`goes on to the next model at once when a summary model ${label}`, () =>
      Effect.gen(function* () {
        const { times, summary } = yield* chain({
          session: withTurns(memorySession({ models: [testModel({ id: "a" })] }), 15),
          script: (request) => (request.model.id === "a" ? hang : obliging(request)),
          config: onePass({ summaryModels: ["test/a"], redactSecrets: false, ...limits }),
        });
        assert.deepStrictEqual([times, summary.rung], [[0, nextAt], "one-pass"]);
      }),
    );
});

describe("the one-pass summary", () => {
  for (const [label, isRefused, misses] of [
    ["is no miss if the transcript is refused too", () => true, []],
    ["is one miss if the transcript is served", ({ purpose }) => purpose === "shared", [[1, Infinity]]],
  ])
    it.effect(`that was refused while it shared the cache ${label}`, () =>
      Effect.gen(function* () {
        const counted = [];
        const script = (request) =>
          isRefused(request) ? Effect.fail(new ModelRefused({ message: "401 Token expired" })) : obliging(request);
        const learnt = ({ cacheMisses, window }) => Effect.sync(() => counted.push([cacheMisses, window]));
        yield* prepare().pipe(
          Effect.flatMap((task) =>
            Effect.result(summarize({ ...Option.getOrThrow(task), live: [userMessage("Go.")] })),
          ),
          Effect.provideService(Progress, { ...(yield* Progress), learnt }),
          world({ script, config: onePass() }).provide,
        );
        assert.deepStrictEqual(counted, misses);
      }),
    );

  it.effect("is not cut down to get past a content filter", () =>
    Effect.gen(function* () {
      const filtered = Effect.fail(new ModelRefused({ message: "400 Blocked by the content filter" }));
      const script = (request) => (said(request).length > 30_000 ? filtered : obliging(request));
      const { requests, failure } = yield* chain({ script, config: onePass() });
      assert.deepStrictEqual([requests.length, failure.kind], [1, "refused"]);
    }),
  );

  for (const [label, refusal] of [
    ["a refusal", Effect.fail(new ModelRefused({ message: "400 No." }))],
    ["an empty reply", Effect.succeed("")],
  ])
    it.effect(`is written in parts if ${label} turns out to be for size`, () =>
      Effect.gen(function* () {
        const script = (request) => (said(request).length > 50_000 ? refusal : obliging(request));
        const { summary, warnings } = yield* chain({ script, config: { summarizer: "one-pass" } });
        assert.deepStrictEqual([summary.rung, warnings], ["one-pass", ""]);
      }),
    );

  it.effect("tries summaryModels in order before the session's model", () =>
    Effect.gen(function* () {
      const session = withTurns(memorySession({ models: [testModel({ id: "a" }), testModel({ id: "b" })] }), 15);
      const script = (request) =>
        request.model.id === "a" ? Effect.fail(new ModelRefused({ message: "no API key" })) : obliging(request);
      const { requests, warnings } = yield* chain({
        session,
        script,
        config: { summaryModels: ["test/a", "test/typo", "test/b"], summaryThinking: "low" },
      });
      assert.deepStrictEqual(
        requests.map(({ model, purpose, thinking }) => `${model.id} ${purpose} ${thinking}`),
        ["a standalone low", "b standalone low", "b verify low"],
      );
      assert.match(warnings, /test\/typo[^]*test\/a failed: no API key/);
    }),
  );

  it.effect("asks once more after an unusable reply, naming the fault", () =>
    Effect.gen(function* () {
      const { requests, failure } = yield* chain({
        script: () => Effect.succeed({ text: usableSummary("x"), stopReason: "length" }),
      });
      assert.strictEqual(failure.kind, "unusable");
      assert.lengthOf(requests, 2);
      assert.include(said(requests[1]), "cut off at the output limit");
    }),
  );

  it.effect("is given the previous summary, the instructions, and the head, tail and status of each result", () =>
    Effect.gen(function* () {
      const session = memorySession();
      session.apply([{ type: "compaction", summary: "EARLIER", firstKeptEntryId: session.user("Go.") }]);
      session.tool(
        "bash",
        { command: "make" },
        `HEAD ${text("log", 5000)} MIDDLE ${text("log", 5000)} TAIL</entry>`,
        true,
      );
      const { requests } = yield* chain({ session: withTurns(session, 15), instructions: "FOCUS", config: onePass() });
      assert.match(said(requests[0]), /EARLIER[^]*bash result, failed">\nHEAD[^]*TAIL<\\\/entry>[^]*FOCUS/);
      assert.notInclude(said(requests[0]), "MIDDLE");
    }),
  );

  const marked = (count) => {
    const session = memorySession();
    session.user(Array.from({ length: count }, (_, n) => `MARK-${n}- ${text("prose", 5000, n)}`).join("\n"));
    return withTurns(session, 7);
  };
  const server = (window, accepted) => (request, attempt) => {
    if (tokensIn(said(request)) > window) return Effect.fail(new ModelOverflow({ message: "too long" }));
    accepted.push(said(request));
    return Effect.succeed(usableSummary(`fold ${attempt}`));
  };

  it.effect("folds in every part of a message larger than the real window, oldest first", () =>
    Effect.gen(function* () {
      const accepted = [];
      const { summary, warnings } = yield* chain({
        session: marked(80),
        script: server(20_000, accepted),
        config: onePass(),
      });
      assert.deepStrictEqual(
        accepted
          .join()
          .replace(/<task>[^]*?<\/task>/g, "")
          .match(/MARK-\d+/g),
        Array.from({ length: 80 }, (_, n) => `MARK-${n}`),
      );
      assert.isTrue(accepted.slice(1).every((prompt) => prompt.includes("<earlier-notes>")));
      assert.deepStrictEqual([summary.rung, warnings], ["one-pass", ""]);
      const { state, episode } = split(summary.narrative.text);
      assert.deepStrictEqual(
        [state, episode].map((notes) => new Set(notes.match(/fold \d+/g)).size),
        [1, accepted.length],
      );
    }),
  );

  it.effect("drops the oldest only when the retries run out, and says so", () =>
    Effect.gen(function* () {
      const accepted = [];
      const { warnings } = yield* chain({
        session: marked(80),
        script: server(50_000, accepted),
        config: onePass({ overflowRetry: { maxRetries: 0 } }),
      });
      assert.isBelow(accepted.join().match(/MARK-\d+/g).length, 80);
      assert.include(accepted.at(-1), "MARK-79-");
      assert.include(warnings, "left out of the summary");
    }),
  );

  it.effect("stops at the limit on requests, and says so", () =>
    Effect.gen(function* () {
      const session = marked(400);
      session.model = testModel({ contextWindow: 16_384 });
      const firstKeptEntryId = session.manager.getBranch()[0].id;
      session.apply([{ type: "compaction", summary: `EARLIER\n${text("prose", 40_000)}`, firstKeptEntryId }]);
      const { requests, warnings } = yield* chain({ session, config: onePass() });
      assert.lengthOf(
        requests.filter(({ purpose }) => purpose === "standalone"),
        MAX_PARTS,
      );
      assert.include(said(requests[0]), "EARLIER");
      assert.include(warnings, `limited to ${MAX_PARTS} requests`);
    }),
  );
});

describe("the saved notes", () => {
  it.effect("have a mark on an invented quotation, also on one that the verifier adds", () =>
    Effect.gen(function* () {
      const session = memorySession();
      session.user("Keep the old column.");
      const add = [{ section: "Goal", bullet: 'The user said "drop it all".' }];
      const script = ({ purpose }) =>
        Effect.succeed(
          purpose === "verify" ? { calls: [["write_summary", { add }]] } : usableSummary('User: "keep the old column"'),
        );
      const { summary } = yield* chain({ session: withTurns(session, 15), script });
      assert.deepStrictEqual(summary.narrative.text.match(/"[^"]*"\. \[unconfirmed/g), ['"drop it all". [unconfirmed']);
    }),
  );

  it.effect("hold neither Pi's own key nor one of a known shape, with no scanner layer", () =>
    Effect.gen(function* () {
      const [own, shaped] = ["plain-looking-passphrase", `xai-${"q7Zr2Kw".repeat(9)}`];
      const session = memorySession({ keys: [own, "ollama"] });
      const id = session.user(`Log in with ${own}, or else ${shaped}.`);
      const { summary } = yield* chain({
        session: withTurns(session, 15),
        config: onePass(),
        script: () => Effect.succeed(usableSummary(`${own} ${shaped} ollama`)),
      });
      assert.strictEqual(
        summary.narrative.text,
        usableSummary(`[API key, in entry ${id}] [API key, in entry ${id}] ollama`),
      );
    }),
  );
});

describe("verification", () => {
  const look = Effect.succeed({ calls: [["read", { path: "compaction-previous.md" }]] });
  const whenTold = (request) => (said(request).includes("Finish now") ? obliging(request) : Effect.delay(look, 1000));

  for (const [name, options, reason] of [
    [
      "hangs",
      { script: verifier(() => Effect.never), config: { maxRuntimeMs: 2000, graceTimeMs: 1000 } },
      "did not finish in 3s",
    ],
    ["never ends", { script: verifier(() => look), config: { maxTurns: 3 } }, "did not finish in 3 turns"],
    [
      "submits junk",
      { script: verifier(() => Effect.succeed({ calls: [["write_summary", { summary: "ok" }]] })) },
      "none of its 3 submissions",
    ],
    ["only chats", { script: verifier(() => Effect.succeed("Looks fine.")) }, "stopped without"],
    [
      "outlasts the compaction",
      { script: verifier(() => Effect.never), config: { totalTimeoutMs: 9000 } },
      "took over 9s",
    ],
    [
      "is replaced by one that fails",
      { layers: [scriptedSubagent(() => Effect.fail(new SubagentFailed({ message: "nope" })))] },
      "nope",
    ],
    ["is replaced by one that returns junk", { layers: [scriptedSubagent(() => Effect.succeed("ok"))] }, "unusable"],
    ["is replaced by one that throws", { layers: [scriptedSubagent(() => Effect.die("bug"))] }, "bug"],
  ]) {
    it.effect(`falls back to the draft, says why and writes no file when the verifier ${name}`, () =>
      Effect.gen(function* () {
        const { summary, warnings, disk } = yield* chain(options);
        assert.strictEqual(summary.rung, "one-pass");
        assert.include(warnings, reason);
        assert.strictEqual(disk.entries.size, 0);
      }),
    );
  }

  const draft = usableSummary("draft").replace("## Progress\n", "$&- Set retryLimit to 47 in src/made/up.ts.\n");
  const withDraft = (reply) => (request) => Effect.succeed(request.purpose === "verify" ? reply : draft);
  const verdict = (args) => ({ calls: [["write_summary", args]] });

  for (const [name, reply, expected] of [
    ["an approval", verdict({}), draft],
    ["a replacement", verdict({ replace: [{ find: "47", with: "$& 5" }] }), draft.replace("47", "$$& 5")],
    [
      "a deletion",
      verdict({ replace: [{ find: "Set retryLimit to 47 in src/made/up.ts.", with: "" }] }),
      usableSummary("draft"),
    ],
    ["an addition", verdict({ add: [{ section: "## Critical Context", bullet: "Port 1." }] }), `${draft}\n- Port 1.`],
    ["notes in plain text", usableSummary("plain"), usableSummary("plain")],
  ]) {
    it.effect(`takes ${name} in one turn`, () =>
      Effect.map(chain({ script: withDraft(reply) }), ({ summary, requests }) => {
        assert.deepStrictEqual([summary.rung, summary.narrative.text, requests.length], ["verified", expected, 2]);
      }),
    );
  }

  it.effect("hands the verifier what the draft made up and what it left out", () =>
    Effect.gen(function* () {
      const session = memorySession();
      session.tool("write", { path: "src/tax.ts", content: "x" }, "Written.");
      session.tool("bash", { command: "make" }, "TypeError: rate is undefined", true);
      const { requests } = yield* chain({ session: withTurns(session, 15), script: withDraft(verdict({})) });
      assert.match(
        said(requests[1]),
        /<doubts>[^]*retryLimit\n47\nsrc\/made\/up\.ts[^]*src\/tax\.ts[^]*rate is undefined[^]*<\/doubts>/,
      );
    }),
  );

  it.effect("tells the verifier to finish at maxRuntimeMs, and near maxTurns", () =>
    Effect.gen(function* () {
      const late = yield* chain({ script: verifier(whenTold), config: { maxRuntimeMs: 2500 } });
      assert.deepStrictEqual([late.summary.rung, late.times.at(-1)], ["verified", 3000]);
      const long = yield* chain({ script: verifier(whenTold), config: { maxTurns: 6 } });
      assert.deepStrictEqual([long.summary.rung, long.requests.length], ["verified", 1 + 5]);
    }),
  );

  it.effect("keeps its requests inside a small window, each a prefix of the next", () =>
    Effect.gen(function* () {
      const read = ["read", { path: "compaction-history.md" }];
      const script = verifier((request) =>
        said(request).includes("Finish now") ? obliging(request) : Effect.succeed({ calls: [read, read, read] }),
      );
      const { summary, requests } = yield* chain({
        script,
        session: withTurns(memorySession({ model: testModel({ contextWindow: 16_384 }) }), 5),
      });
      const turns = requests.filter(({ purpose }) => purpose === "verify");
      assert.strictEqual(summary.rung, "verified");
      assert.isAbove(turns.length, 2);
      assert.isBelow(tokensIn(said(turns.at(-1))) + turns.at(-1).maxTokens, 16_384 - 4096);
      assert.isTrue(turns.slice(1).every((turn, n) => said(turn).startsWith(said(turns[n]))));
    }),
  );

  it.effect("shows the verifier the turns that arrived while the draft was written", () =>
    Effect.gen(function* () {
      const session = withTurns(memorySession(), 15);
      const script = (request) => (
        request.purpose === "standalone" && session.tool("bash", { command: "deploy" }, "STEP-FINISHED"),
        obliging(request)
      );
      assert.include(said((yield* chain({ session, script })).requests.at(-1)), "STEP-FINISHED");
    }),
  );

  it.effect("speaks of no later turns when none are kept, as for a handoff, an export or /tree", () =>
    Effect.gen(function* () {
      const { provide, requests } = world({ script: obliging });
      const task = Option.getOrThrow(yield* provide(prepare()));
      const keepsTurns = (each) =>
        Effect.map(provide(summarize(each)), () =>
          requests.slice(-2).map((request) => [request.purpose, said(request).includes("The agent keeps")]),
        );
      assert.deepStrictEqual(yield* keepsTurns(task), [
        ["standalone", true],
        ["verify", true],
      ]);
      for (const cut of ["", `${UNSAVED}7`])
        assert.deepStrictEqual(yield* keepsTurns({ ...task, cut, tail: [] }), [
          ["standalone", false],
          ["verify", false],
        ]);
      assert.notInclude(sharedPrompt({ ...task, tail: [] }, task.brief), "older part");
    }),
  );
});
