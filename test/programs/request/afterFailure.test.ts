// A provider with a rule of its own serves the agent's requests and the trials alike.
import { isRetryableAssistantError } from "@earendil-works/pi-ai";
import { buildSessionProjection } from "@earendil-works/pi-coding-agent";
import { assert, describe, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import * as TestClock from "effect/testing/TestClock";
import { text } from "../../../harness/content.ts";
import { foreignEdits } from "../../../src/domain/session/Edits.ts";
import { callsOf, imagesOf, isSent, textOf, userMessage } from "../../../src/domain/session/Messages.ts";
import { estimate } from "../../../src/domain/Tokens.ts";
import {
  afterTurn,
  beforeSettling,
  ModelLimits,
  ModelRefused,
  ModelUnavailable,
  PiSession,
  runCommand,
} from "../../../src/index.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { assistantMessage, obliging } from "../../../src/layers/testing/scriptedModel.ts";
import { beforeRun } from "../../../src/programs/hooks/run.ts";
import { beforeRequest, fitPayload } from "../../../src/programs/request/beforeRequest.ts";
import { noteServed } from "../../../src/programs/request/checkUsage.ts";
import { measureContext } from "../../../src/programs/situation.ts";
import { CompactionJob } from "../../../src/services/CompactionJob.ts";
import { memoryLimits, memorySession } from "../../../src/testing.ts";
import { fastForward, withTurns, world } from "../../support/fixtures.ts";

const MUTE = "400 Bad gateway config.";
const EMPTY = Symbol("an empty reply");
const HANG = Symbol("no reply");
const nothing = { entries: [], pending: [] };
const free = { cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }, contextWindow: 256_000 };

const describeRequest = (all, alternates) => {
  const messages = all.filter(isSent);
  const images = messages.flatMap(imagesOf);
  const words = messages.map(textOf).join("\n");
  const bytes = images.reduce((total, { data }) => total + data.length, words.length);
  return { messages, images, words, bytes, alternates, tokens: estimate(words) };
};

const image = (bytes, letter = "A") => ({ type: "image", mimeType: "image/png", data: letter.repeat(bytes) });

/** A test on `turns` turns of 3,700 tokens, where `refuse` gives the error for a request, if it has one. */
const against = (name, { refuse, turns = 12, pi, model, summary = obliging, beforeCompact, ...options }, body) =>
  it.effect(name, () => {
    const session = withTurns(memorySession({ model: testModel({ ...free, ...model }), pi, beforeCompact }), turns);
    const log = [];
    const judge = (kind, messages, alternates) => {
      const request = describeRequest(messages, alternates);
      const error = refuse({ ...request, kind }, log.length);
      log.push({ ...request, kind, error });
      return error;
    };
    const script = (request, attempt) => {
      if (textOf(request.conversation.messages.at(-1)).includes("Key Decisions")) return summary(request, attempt);
      const error = judge("trial", request.conversation.messages, request.alternates);
      if (error === HANG) return Effect.never;
      if (error === EMPTY || !error) return Effect.succeed(error ? "" : "Ignored.");
      return Effect.fail(typeof error === "string" ? new ModelRefused({ message: error }) : error);
    };
    const w = world({
      session,
      script,
      ...options,
      config: { summarizer: "one-pass", mode: "blocking", ...options.config },
    });
    const context = () => buildSessionProjection(session.manager.getBranch()).messages;

    let retries = 0;
    /** One request of the agent's, with Pi's retry and the boundaries after it. Says whether the run goes on. */
    const request = Effect.gen(function* () {
      const { alternates } = yield* (yield* ModelLimits).of(session.model);
      const error = judge("agent", (yield* beforeRequest(context())) ?? context(), alternates);
      const errorMessage = error === HANG ? "Request timed out." : (error?.message ?? error);
      const failure = error === EMPTY ? {} : { stopReason: "error", errorMessage };
      const reply = assistantMessage(session.model, error ? failure : { text: "Done." }, 1e6 + log.length);
      yield* noteServed(reply);
      const targetId = session.manager.appendMessage(reply);
      session.apply((yield* afterTurn(nothing)).entries);
      retries = isRetryableAssistantError(reply) && retries < (pi?.retries ?? 3) ? retries + 1 : 0;
      if (retries > 0) {
        session.apply([{ type: "context_edit", targetId, replacement: null }]);
        return true;
      }
      const settled = yield* beforeSettling(nothing);
      session.apply(settled.entries);
      return settled.continue === true;
    });
    const run = Effect.fnUntraced(function* (prompt, ...images) {
      const message = userMessage(prompt, 1e6 + log.length);
      yield* beforeRun(message);
      session.manager.appendMessage({ ...message, content: [...message.content, ...images] });
      while (yield* request);
      return log.at(-1);
    });
    const helpers = {
      ...w,
      log,
      request,
      run,
      ask: (...args) => fastForward(run(...args)),
      story: () => log.map(({ kind, error }) => `${kind} ${error ? "failed" : "served"}`).join(", "),
      limits: ModelLimits.use((known) => known.of(session.model)),
      compactions: () => session.manager.getBranch().filter(({ type }) => type === "compaction"),
    };
    return w.provide(Effect.gen(() => body(helpers)));
  });

const over = (tokens, error = MUTE) => ({ refuse: (request) => request.tokens > tokens && error });

/** Runs `program` with a virtual model selected. */
const routed = (program) =>
  Effect.updateService(program, PiSession, (session) => ({
    ...session,
    snapshot: (upcoming) => Effect.map(session.snapshot(upcoming), (now) => ({ ...now, isRouted: true })),
  }));

describe("a wall", () => {
  for (const [label, error] of [
    ["a bare 400", MUTE],
    ["an empty reply", EMPTY],
    ["silence", HANG],
    ["a load balancer's error", new ModelUnavailable({ message: "502 The load balancer got no answer" })],
    ["an error code that looks like a window", "400 context window exceeds limit (2013)"],
  ])
    against(`is passed with a summary and one notice: ${label}`, over(30_000, error), function* (t) {
      const last = yield* t.ask("Never push.");
      assert.isFalse(last.error);
      assert.match(last.words, /Never push\.[^]*draft/);
      assert.lengthOf(t.compactions(), 1);
      const { served, refused } = (yield* t.limits).walls.tokens;
      assert.isTrue(served > 20_000 && served < 33_000 && refused > 40_000, `${served} to ${refused}`);
      assert.lengthOf(
        t.notices.filter((notice) => notice.includes("seems to have a limit")),
        1,
      );
      assert.notInclude(t.notices.join(), "models.json");
      yield* runCommand("compaction", "status");
      assert.match(t.notices.at(-1), /Limit: [\d.]+k tokens \([\d.]+k tokens failed\), tested again after 3 requests/);
    });

  against("lies under the smallest request that failed", over(9000), function* (t) {
    yield* t.ask("Go.");
    const { served, refused } = (yield* t.limits).walls.tokens;
    assert.closeTo(served / refused, 0.6, 0.02);
  });

  against(
    "is tried on the overflowRetry schedule",
    { ...over(9000), config: { overflowRetry: { shrinkFactor: 0.5 } } },
    function* (t) {
      yield* t.ask("Go.");
      const [whole, , ...trials] = t.log.slice(0, -1).map(({ tokens }) => tokens);
      // The control, the least, the whole request, three rounds of those two, and then the halves.
      assert.deepStrictEqual(
        trials.map((tokens) => Math.round((tokens / whole) * 8)),
        [8, 0, 8, 0, 8, 0, 8, 0, 8, 4, 2, 1],
      );
    },
  );

  against("is tested less often each time that it holds", over(30_000), function* (t) {
    const terms = [];
    for (let turn = 0; turn < 50; turn++) {
      const before = t.log.length;
      assert.isFalse((yield* t.ask(text("prose", 8000, turn))).error);
      if (t.log.length > before + 1) terms.push((yield* t.limits).walls.tokens.requestsLeft + 1);
    }
    assert.deepStrictEqual(terms, [4, 8, 16]);
    assert.lengthOf(
      t.notices.filter((notice) => notice.includes("models.json")),
      1,
    );
  });

  against(
    "is withdrawn once a larger request is served",
    { refuse: ({ tokens }, n) => n < 14 && tokens > 30_000 && MUTE },
    function* (t) {
      yield* t.ask("Go.");
      assert.isDefined((yield* t.limits).walls.tokens);
      for (let turn = 0; turn < 50; turn++) yield* t.ask(text("prose", 8000, turn));
      assert.deepStrictEqual((yield* t.limits).walls, {});
      assert.isAbove(t.log.at(-1).tokens, 60_000);
      assert.lengthOf(
        t.notices.filter((notice) => notice.includes("is lifted")),
        1,
      );
    },
  );

  against(
    "on messages is told from one on tokens",
    { turns: 0, refuse: ({ messages }) => messages.length > 30 && MUTE },
    function* (t) {
      for (let turn = 0; turn < 40; turn++) assert.isFalse((yield* t.ask(`Line ${turn}.`)).error);
      assert.hasAllKeys((yield* t.limits).walls, ["messages"]);
      assert.isBelow(t.log.filter(({ error }) => error).length, 8);
      const paste = text("prose", 200_000);
      assert.include((yield* t.ask(paste)).words, paste);
    },
  );

  against(
    "on messages narrows a batch that is over it by itself",
    { turns: 1, refuse: ({ messages }) => messages.length > 30 && MUTE },
    function* (t) {
      const batch = assistantMessage(t.session.model, { calls: Array.from({ length: 60 }, (_, n) => ["read", { n }]) });
      t.session.user("Read them all.");
      t.session.manager.appendMessage(batch);
      for (const { id } of batch.content)
        t.session.manager.appendMessage({
          role: "toolResult",
          toolCallId: id,
          toolName: "read",
          content: [],
          timestamp: 1,
        });
      const last = yield* t.ask("Go on.");
      assert.isFalse(last.error);
      assert.match(last.words, /more calls ran[^]*Go on/);
      // Google signs only the first call of a reply.
      for (const { messages } of t.log.filter(({ words }) => words.includes("Go on.")))
        assert.deepInclude(messages.flatMap(callsOf), batch.content[0]);
      for (const { messages } of t.log)
        assert.deepStrictEqual(
          messages.flatMap(callsOf).map(({ id }) => id),
          messages.flatMap(({ toolCallId }) => toolCallId ?? []),
        );
    },
  );

  against(
    "is found behind another that the error names",
    { refuse: ({ images, tokens }) => (images.length > 3 ? "400 Too many images" : tokens > 30_000 && MUTE) },
    function* (t) {
      const last = yield* t.ask("Look.", ...[..."ABCDE"].map((letter) => image(100, letter)));
      assert.deepStrictEqual([last.error, last.images.length], [false, 3]);
    },
  );

  against(
    "is believed of the agent's requests if they alone keep being called too large",
    { refuse: ({ kind, tokens }) => kind === "agent" && tokens > 30_000 && "400 prompt is too long" },
    function* (t) {
      assert.isFalse((yield* t.ask("Go.")).error);
    },
  );

  for (const [measure, refuse] of [
    ["images", ({ images }) => images.length > 5 && MUTE],
    ["bytes", ({ bytes }) => bytes > 550_000 && "413 Payload too large"],
  ])
    against(`on ${measure} takes the oldest images, and no text`, { turns: 2, refuse }, function* (t) {
      for (const letter of "ABCDEFGHIJ")
        assert.equal((yield* t.ask("Look.", image(100_000, letter))).images.at(-1).data[0], letter);
      assert.hasAllKeys((yield* t.limits).walls, [measure]);
      assert.isEmpty(t.compactions());
      assert.isAtMost(t.log.filter(({ error }) => error).length, 8);
    });

  against(
    "on bytes that says nothing is passed by images of any size",
    { turns: 2, refuse: ({ bytes }) => bytes > 550_000 && MUTE },
    function* (t) {
      for (const size of [50, 50, 300, 50, 200, 400, 20, 20, 450, 100, 300, 300]) {
        const last = yield* t.ask("Look.", image(size * 1000));
        assert.deepStrictEqual([last.error, last.images.at(-1)?.data.length], [false, size * 1000]);
      }
      assert.isEmpty(t.compactions());
    },
  );

  against(
    "that the error counts is never tested again",
    { turns: 0, refuse: ({ images }) => images.length > 2 && "400 At most 2 images" },
    function* (t) {
      for (let turn = 0; turn < 20; turn++) yield* t.ask("Look.", image(100));
      assert.lengthOf(
        t.log.filter(({ error }) => error),
        2,
      );
    },
  );
});

describe("a window that the error states", () => {
  const stating = (window) => `400 This model's maximum context length is ${window} tokens.`;

  against(
    "is believed with no trial if it lies between the sizes served and refused",
    over(40_000, stating(48_000)),
    function* (t) {
      yield* t.ask("Go.");
      assert.equal(t.story(), "agent failed, agent served");
      assert.equal((yield* t.limits).window, 48_000);
    },
  );

  against("is not if a larger request was served", { refuse: (_, n) => n === 0 && stating(8192) }, function* (t) {
    yield* t.ask("Go.");
    assert.deepStrictEqual(
      [(yield* t.limits).window, t.compactions(), t.log.at(-1).words],
      [256_000, [], t.log[0].words],
    );
  });
});

describe("a failure that size cannot explain", () => {
  const down = new ModelUnavailable({ message: "500 Internal error" });
  const byPi = "agent failed, agent failed, agent failed, agent failed";
  const large =
    (error) =>
    ({ tokens }) =>
      tokens > 8000 && error;
  /** Each failure begins after one request has been served. */
  const fromSecond = (refuse) => (request, n) => n > 0 && refuse(request, n - 1);
  const storyOf = Effect.fnUntraced(function* (t, prompt) {
    const before = t.log.length;
    yield* t.run(prompt).pipe(
      Effect.forkChild,
      Effect.tap(() => TestClock.adjust("1 minute")),
      Effect.flatMap(Fiber.join),
    );
    return t.story().split(", ").slice(before).join(", ");
  });

  for (const [label, refuse, story, pi] of [
    ["a bad key", () => "401 Bad API key", "agent failed"],
    ["a content filter", ({ words }) => words.includes("Go.") && "400 Blocked by the content filter", "agent failed"],
    ["a busy key", large("429 Rate limit exceeded"), byPi],
    ["a busy key that gives only its status", large("429 Resource exhausted."), byPi],
    ["a busy key that does not say so", large(down), `${byPi}, trial failed`],
    ["an outage with Pi's retries off", () => down, "agent failed", { retries: 0 }],
    ["a hiccup", (_, n) => n < 1 && MUTE, "agent failed, agent served"],
    ["one empty reply", (_, n) => n < 1 && EMPTY, "agent failed, agent served"],
    ["an outage that ends", (_, n) => n < 4 && down, `${byPi}, trial served, trial served, agent served`],
    [
      "a server that serves two requests by chance",
      (_, n) => n !== 4 && n !== 6 && down,
      `${byPi}, trial served, trial failed, trial served, trial failed`,
    ],
    [
      "a word in the prompt",
      ({ words }) => words.includes("Go.") && MUTE,
      "agent failed, agent failed, trial served, trial failed, trial failed, trial failed",
    ],
  ])
    against(`leaves everything as it was: ${label}`, { refuse: fromSecond(refuse), pi }, function* (t) {
      yield* t.run("Hello.");
      assert.equal(yield* storyOf(t, "Go."), story);
      const { size, limits } = yield* measureContext();
      assert.include(size.items.map(({ message }) => textOf(message)).join("\n"), t.log[0].words);
      assert.deepStrictEqual([limits.walls, t.compactions(), [...t.session.declaredTools]], [{}, [], []]);
    });

  against(
    "is not believed of the agent's requests alone if only their wording suggests size",
    { refuse: ({ kind }) => kind === "agent" && "400 Message buffer overflow" },
    function* (t) {
      assert.equal(yield* storyOf(t, "Go."), "agent failed, trial served, trial served, agent failed");
      assert.deepStrictEqual([(yield* t.limits).walls, t.compactions()], [{}, []]);
    },
  );

  for (const [label, turns] of [
    ["a long session", 12],
    ["a session that is smaller than the paste", 1],
  ])
    against(
      `is final if filler passes in place of a paste: ${label}`,
      { turns, refuse: ({ words }) => words.includes("FLAGGED") && MUTE },
      function* (t) {
        const paste = `${text("prose", 25_000, 1)} FLAGGED ${text("prose", 25_000, 2)}`;
        yield* t.ask(paste);
        assert.isAtMost(t.log.filter(({ error }) => error).length, 4);
        assert.equal(yield* storyOf(t, "Again."), "agent failed");
        assert.include(t.log.at(-1).words, paste);
        assert.deepStrictEqual([(yield* t.limits).walls, t.compactions()], [{}, []]);
      },
    );

  against(
    "is put on trial again only after five minutes, and the user is told how to go on",
    { refuse: ({ words }) => words.includes("Go.") && MUTE },
    function* (t) {
      yield* storyOf(t, "Go.");
      assert.match(t.notices.at(-1), /The task has stopped: the provider answers "400 Bad gateway config.*Write again/);
      assert.equal(yield* storyOf(t, "Again."), "agent failed");
      yield* TestClock.adjust("4 minutes");
      assert.include(yield* storyOf(t, "Again."), "trial");
    },
  );

  against(
    "is taken for a lowered limit once it has lasted five minutes",
    { refuse: fromSecond(over(30_000).refuse) },
    function* (t) {
      yield* t.run("Hello.");
      assert.equal(yield* storyOf(t, "Go."), "agent failed, agent failed, trial failed");
      assert.equal(yield* storyOf(t, "Again."), "agent failed, trial failed");
      yield* TestClock.adjust("4 minutes");
      assert.isFalse((yield* t.ask("Again.")).error);
      assert.lengthOf(t.compactions(), 1);
    },
  );

  against(
    "does not hide a wall if it meets a trial",
    { refuse: ({ tokens, kind }, n) => (kind === "trial" && n % 2 === 0 ? down : tokens > 30_000 && MUTE) },
    function* (t) {
      assert.isFalse((yield* t.ask("Go.")).error);
    },
  );

  against(
    "is no failure if the model ends its turns in silence",
    { refuse: ({ messages }) => messages.at(-1).role === "toolResult" && EMPTY },
    function* (t) {
      for (const story of ["agent failed, agent failed, trial served, trial failed", "agent failed"]) {
        t.log.length = 0;
        t.session.user("Write it.");
        t.session.tool("write", { path: "a.txt" }, "Written.");
        while (yield* t.request);
        assert.equal(t.story(), story);
      }
      assert.notInclude(t.notices.join(), "stopped");
    },
  );
});

against(
  "a guessed limit is no reason to compact without a summary",
  { ...over(30_000), summary: () => Effect.fail(new ModelRefused({ message: "401 No key" })) },
  function* (t) {
    yield* t.ask("Go.");
    assert.isEmpty(t.compactions());
    assert.match(t.notices.at(-1), /The task has stopped.*no summary could be written.*\/compact/);
    assert.match(t.story(), /trial \w+$/);
  },
);

against(
  "a wall that a smaller request meets again is narrowed without ruling out chance a second time",
  {
    ...over(30_000),
    layers: [
      memoryLimits({
        "test/main": { walls: { tokens: { served: 20_000, refused: 90_000, hits: 1, requestsLeft: 0 } } },
      }),
    ],
  },
  function* (t) {
    assert.isFalse((yield* t.ask("Go.")).error);
    assert.isAtMost(t.log.filter(({ kind }) => kind === "trial").length, 5);
  },
);

against(
  "a wall is not withdrawn on an estimate that the provider's own count contradicts",
  {
    refuse: () => false,
    layers: [
      memoryLimits({
        "test/main": { walls: { tokens: { served: 20_000, refused: 30_000, hits: 1, requestsLeft: 0 } } },
      }),
    ],
  },
  function* (t) {
    yield* noteServed(assistantMessage(t.session.model, { text: "Done.", usage: { input: 25_000, output: 3 } }));
    assert.include((yield* t.limits).walls.tokens, { served: 25_000, refused: 30_000 });
  },
);

against(
  "a limit on messages says how to go on when automatic compaction is off",
  { refuse: ({ messages }) => messages.length > 100 && MUTE, pi: { autoCompact: false } },
  function* (t) {
    yield* t.ask("Go.");
    assert.match(t.notices.at(-1), /automatic compaction is off\. Run \/compaction now/);
  },
);

against(
  "a summary that fails at a guessed limit is tried once more, and the refused request waits for it",
  {
    ...over(30_000),
    summary: (
      (isFirst) => (request) =>
        isFirst.pop() ? Effect.fail(new ModelRefused({ message: "401 No key" })) : obliging(request)
    )([true]),
  },
  function* (t) {
    yield* t.ask("Go.");
    assert.lengthOf(t.compactions(), 1);
    assert.match(t.story(), /trial \w+, agent served$/);
  },
);

against(
  "a refused request is not sent again if another extension cancels its compaction",
  {
    ...over(30_000, "400 This model's maximum context length is 32000 tokens."),
    beforeCompact: () => Effect.succeed({ cancel: true }),
  },
  function* (t) {
    yield* t.ask("Go.");
    assert.deepEqual(t.story().match(/agent \w+/g), ["agent failed"]);
    assert.match(t.notices.at(-1), /The task has stopped.*maximum context length.*not compacted.*\/compact/);
  },
);

against(
  "another extension's edit of a refusal stays when the refusal is left for Pi to see",
  { refuse: () => false, model: { contextWindow: 32_000 }, beforeCompact: () => Effect.succeed({ cancel: true }) },
  function* (t) {
    const targetId = t.session.assistant({ stopReason: "error", errorMessage: "400 prompt is too long" });
    const edit = { type: "context_edit", targetId, replacement: { content: [{ type: "text", text: "***" }] } };
    const { entries } = yield* fastForward(afterTurn({ entries: [edit], pending: [] }));
    assert.isTrue(entries.some(({ data }) => data?.needsCompaction));
    assert.deepEqual(
      entries.filter((draft) => draft.targetId === targetId),
      [edit],
    );
  },
);

describe("a provider with one slot", () => {
  /** A test that begins while a summary is being written. `refuse` is asked about each request that meets a summary. */
  const duringSummary = (name, refuse, body) => {
    let isTaken = false;
    const summary = (request) =>
      Effect.acquireUseRelease(
        Effect.sync(() => (isTaken = true)),
        () => Effect.delay(obliging(request), "10 minutes"),
        () => Effect.sync(() => (isTaken = false)),
      );
    const options = { turns: 44, summary, model: { contextWindow: 200_000 }, config: { mode: "background" } };
    against(name, { ...options, refuse: (_, n) => isTaken && refuse(n) }, function* (t) {
      /** Brings the context to `input` tokens, and says whether that has begun a summary. */
      const growTo = Effect.fnUntraced(function* (input) {
        t.session.user("How full is it?");
        t.session.assistant({ text: "Nearly.", usage: { input, output: 3 } });
        yield* t.run("Hello.");
        yield* TestClock.adjust("1 second");
        return isTaken;
      });
      assert.isTrue(yield* growTo(156_000));
      yield* body({ ...t, growTo });
    });
  };
  const markEarly = (isEarly) =>
    CompactionJob.use((jobs) => jobs.move((state) => ({ ...state, job: { ...state.job, isEarly } })));
  const mode = Effect.map(measureContext(), (now) => now.mode);
  const failures = (t) => t.events.filter(({ type }) => type === "failure");

  for (const [label, error, isEarly, expected] of [
    ["waits for a summary that the window needs", "429 Too many concurrent requests", false, "blocking"],
    ["does so too if the error is mute", "503 No", false, "background"],
    ["cancels an early summary", "429 Too many concurrent requests", true, "blocking"],
  ])
    duringSummary(
      label,
      () => error,
      function* (t) {
        yield* markEarly(isEarly);
        assert.isFalse((yield* t.ask("Go.")).error);
        assert.notInclude(t.story(), "trial");
        assert.lengthOf(failures(t), isEarly ? 1 : 0);
        assert.equal(yield* mode, expected);
      },
    );

  for (const error of ["429 Resource exhausted.", "503 No", "529 Overloaded"])
    duringSummary(
      `backs off, and is learnt the second time: ${error}`,
      () => error,
      function* (t) {
        yield* markEarly(true);
        assert.isFalse((yield* t.ask("Go.")).error);
        assert.equal(yield* mode, "background");
        assert.isFalse(yield* t.growTo(160_000));
        assert.isTrue(yield* t.growTo(178_000));
        yield* markEarly(true);
        assert.isFalse((yield* t.ask("Go.")).error);
        assert.equal(yield* mode, "blocking");
        yield* runCommand("compaction", "status --all");
        assert.include(t.notices.at(-1), "blocking mode, because its provider turned the agent away");
      },
    );

  duringSummary(
    "is not suspected of a rate limit that passes",
    (n) => n === 1 && "429 Rate limit exceeded: 50 requests per minute.",
    function* (t) {
      yield* markEarly(true);
      yield* t.run("Go.");
      assert.equal(t.story(), "agent served, agent failed, agent served");
      assert.deepStrictEqual([failures(t), yield* mode], [[], "background"]);
    },
  );
});

describe("the user's own content", () => {
  const paste = `START ${text("prose", 110_000, 9)} END`;

  against("arrives whole if it fits after a compaction", { ...over(30_000), turns: 5 }, function* (t) {
    const last = yield* t.ask(paste);
    assert.deepStrictEqual([last.error, last.words.includes(paste), last.words.includes("draft")], [false, true, true]);
  });

  against("is cut only after it has failed alone, more than once", { ...over(12_000), turns: 5 }, function* (t) {
    const last = yield* t.ask(paste);
    assert.isFalse(last.error);
    assert.match(last.words, /START[^]*shortened to fit[^]*END/);
    assert.isAbove(t.log.filter(({ words }) => words.includes(paste) && words.includes("draft")).length, 1);
  });

  against(
    "loses only the image that the provider cannot read",
    { turns: 1, refuse: ({ images }) => images.some(({ data }) => data[0] === "X") && MUTE },
    function* (t) {
      yield* t.ask("One.", image(100));
      const last = yield* t.ask("Two.", image(100, "X"));
      assert.deepStrictEqual([last.error, last.images, (yield* t.limits).walls], [false, [image(100)], {}]);
    },
  );

  against(
    "is cut under a virtual model only once the model that got it has refused",
    { ...over(16_000, "400 prompt is too long"), turns: 0, model: { contextWindow: 16_384 } },
    function* (t) {
      yield* routed(t.ask(paste));
      assert.equal(t.story(), "agent failed, agent served");
      assert.include(t.log[0].words, paste);
    },
  );
});

against(
  "a limit on one message shortens that message alone",
  { refuse: ({ messages }) => messages.some((message) => textOf(message).length > 30_000) && MUTE },
  function* (t) {
    const last = yield* t.ask(`START ${text("prose", 70_000)} END`);
    assert.match(textOf(last.messages.at(-1)), /^START[^]{10000,}shortened to fit[^]*END$/);
    assert.deepStrictEqual([last.error, t.compactions(), (yield* t.limits).walls], [false, [], {}]);
  },
);

against(
  "a limit on one message is found again by a message that is only a little over it",
  { refuse: ({ messages }) => messages.some((message) => textOf(message).length > 30_000) && MUTE },
  function* (t) {
    yield* t.ask(text("prose", 25_000));
    assert.isFalse((yield* t.ask(text("prose", 35_000, 1))).error);
  },
);

describe("under a virtual model", () => {
  against(
    "a known limit on images needs no second trial",
    { turns: 0, refuse: ({ images }) => images.length > 5 && MUTE },
    function* (t) {
      for (let turn = 0; turn < 6; turn++) yield* routed(t.ask("Look.", image(100)));
      t.log.length = 0;
      for (let turn = 0; turn < 6; turn++) assert.isFalse((yield* routed(t.ask("Look.", image(100)))).error);
      assert.include(t.story(), "agent failed");
      assert.notInclude(t.story(), "trial");
    },
  );

  against(
    "the last model's window does not lower the output limit of another",
    { turns: 0, refuse: () => false, model: { contextWindow: 16_384 } },
    function* (t) {
      yield* routed(t.ask("Hello."));
      assert.isUndefined(yield* fitPayload({ model: "large", max_tokens: 64_000 }));
      assert.isBelow((yield* fitPayload({ model: t.session.model.id, max_tokens: 64_000 })).max_tokens, 16_384);
    },
  );
});

describe("strict role order", () => {
  const isLoose = ({ messages, alternates }) =>
    !alternates && messages.some(({ role }, at) => role === "user" && messages[at - 1]?.role === "user");

  against(
    "is kept if it cures the failure",
    { turns: 0, refuse: (request) => isLoose(request) && MUTE },
    function* (t) {
      t.session.user("First.");
      assert.isFalse((yield* t.ask("Second.")).error);
      assert.isTrue((yield* t.limits).alternates);
    },
  );

  against(
    "is believed if the error names it and a busy key stops the trial, and the user then sees the key's error",
    { turns: 0, refuse: (request) => (isLoose(request) ? "400 Roles must alternate." : "429 Rate limit exceeded.") },
    function* (t) {
      t.session.user("First.");
      assert.equal((yield* t.ask("Second.")).error, "429 Rate limit exceeded.");
      assert.notInclude(t.notices.join(), "smaller request");
    },
  );

  const looseOnTheWire = ({ messages, alternates }) =>
    isLoose({ alternates, messages: messages.filter(({ content }) => content.length > 0) }) && MUTE;

  against(
    "is tried when an empty reply stands between two prompts",
    { turns: 0, refuse: looseOnTheWire },
    function* (t) {
      t.session.user("First.");
      t.session.manager.appendMessage(assistantMessage(t.session.model, {}));
      assert.isFalse((yield* t.ask("Second.")).error);
    },
  );

  against("is not kept if the request passes without it", { turns: 0, refuse: (_, n) => n < 2 && MUTE }, function* (t) {
    t.session.user("First.");
    assert.isFalse((yield* t.ask("Second.")).error);
    assert.isFalse((yield* t.limits).alternates);
  });
});

const fixedLimits = Layer.effect(
  ModelLimits,
  ModelLimits.use((known) => Effect.succeed({ ...known, learn: () => Effect.void })),
).pipe(Layer.provide(memoryLimits({ "test/main": { window: 20_000 } })));

against(
  "a shortened paste names no tool that the model lacks",
  { ...over(20_000), turns: 0, model: { contextWindow: 16_384 } },
  function* (t) {
    const withoutTools = (session) => ({ ...session, hasTool: () => Effect.succeed(false) });
    const { words } = yield* Effect.updateService(t.ask(text("prose", 200_000)), PiSession, withoutTools);
    assert.include(words, "shortened to fit");
    assert.notInclude(words, "recall_history");
    // The edit is recognised as this extension's own even without the entry that records it.
    assert.isEmpty(foreignEdits(t.session.manager.getBranch().filter(({ type }) => type !== "custom")));
  },
);

against("honours a user's own layer of limits", { ...over(20_000), turns: 0, layers: [fixedLimits] }, function* (t) {
  yield* t.ask(text("prose", 200_000));
  assert.equal(t.story(), "agent served");
});
