// Plays a scenario on test layers, through a small model of Pi's run loop.
import { isRetryableAssistantError } from "@earendil-works/pi-ai";
import { buildSessionProjection, convertToLlm } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { FINAL, text } from "../../harness/content.ts";
import { obstacles } from "../../harness/obstacles.ts";
import { asksForSummary } from "../../harness/provider.ts";
import { CHARS_PER_TOKEN, JUNK, miscounter, paddingOf } from "../../harness/scenario.ts";
import { ACCEPTED } from "../../src/domain/policy/Attempts.ts";
import { callsOf, isSent, textOf, userMessage } from "../../src/domain/session/Messages.ts";
import { ModelOverflow, ModelRefused, ModelUnavailable } from "../../src/index.ts";
import { testModel } from "../../src/layers/testing/memorySession.ts";
import { assistantMessage, obliging } from "../../src/layers/testing/scriptedModel.ts";
import { compactNow } from "../../src/programs/commands/now.ts";
import { afterCompaction, beforeCompact } from "../../src/programs/hooks/piCompaction.ts";
import {
  afterRun,
  afterTurn,
  beforeRun,
  beforeSettling,
  beforeTools,
  needsBoundary,
  shutDown,
} from "../../src/programs/hooks/run.ts";
import { refresh } from "../../src/programs/refresh.ts";
import { beforeRequest, fitPayload } from "../../src/programs/request/beforeRequest.ts";
import { correctUsage, noteServed } from "../../src/programs/request/checkUsage.ts";
import { callCompact } from "../../src/programs/tools.ts";
import { CompactionJob } from "../../src/services/CompactionJob.ts";
import * as Testing from "../../src/testing.ts";

const PI_RETRIES = 3;
const pools = {};
const sample = (kind, chars) => (pools[kind] ??= text(kind, 1_000_000)).slice(0, chars);

const isCheckpoint = (message) => textOf(message).slice(0, 200).includes("<summary>");

const isPaired = (messages) => {
  const calls = messages.flatMap(callsOf).map(({ id }) => id);
  return calls.join() === messages.flatMap((message) => message.toolCallId ?? []).join();
};

/** A refusal as the agent meets it. */
const replyFor = (refusal) =>
  Array.isArray(refusal)
    ? { stopReason: "error", errorMessage: refusal.join(" ") }
    : { stopReason: refusal === "starved" ? "length" : "stop" };

/** A refusal as the extension's own requests meet it. */
const answerFor = (refusal) => {
  if (!Array.isArray(refusal)) return Effect.succeed(replyFor(refusal));
  const failure = { message: refusal.join(" ") };
  if (/too large|exceeds/i.test(failure.message)) return Effect.fail(new ModelOverflow(failure));
  return Effect.fail(
    isRetryableAssistantError(replyFor(refusal)) ? new ModelUnavailable(failure) : new ModelRefused(failure),
  );
};

export const simulate = (plan) => {
  const model = (id, contextWindow) =>
    testModel({
      id,
      contextWindow,
      maxTokens: Math.min(8192, contextWindow / 4),
      compat: { supportsMidConvoSystemMessages: true },
    });
  const session = Testing.memorySession({
    model: model("main", plan.window),
    pi: { autoCompact: plan.piAutoCompact, retries: PI_RETRIES },
  });
  const { manager } = session;
  const reporter = Testing.recordingReporter();
  const disk = Testing.memoryFileSystem({}, { readOnly: plan.tempIsUnwritable });
  const windowOf = ({ id }) => (id === "main" ? plan.realWindow : plan.otherWindow);
  // Only the generated text is dense. Prompts and checkpoints are ordinary English.
  const sizeOf = (messages) =>
    Math.ceil(
      messages.reduce((tokens, message) => {
        const isGenerated =
          message.role === "toolResult" ||
          (message.role === "user" && textOf(message).length > 3000 && !isCheckpoint(message));
        return (
          tokens +
          10 +
          JSON.stringify(callsOf(message)).length / 3 +
          textOf(message).length / (isGenerated ? CHARS_PER_TOKEN[plan.kind] : 4)
        );
      }, 0),
    );
  const requests = { agent: 0, trial: 0, summarizer: 0, verifier: 0 };
  const provider = obstacles(plan.wall, plan.outage);
  const refusalOf = ({ id }, messages) =>
    provider.refusalOf(
      id,
      {
        tokens: sizeOf(messages),
        messages: messages.length,
        get bytes() {
          return Buffer.byteLength(JSON.stringify(messages.map(({ content }) => content)));
        },
      },
      step,
    );
  const outcome = { marks: [], requests, misconduct: [], lastRequest: "" };
  let open = 0;

  const FAULTS = {
    429: Effect.fail(new ModelUnavailable({ message: "429", retryAfterMs: 100 })),
    500: Effect.fail(new ModelUnavailable({ message: "500" })),
    cut: Effect.succeed({ text: `${Testing.usableSummary(JUNK)}`, stopReason: "length" }),
    "keep-alive": Effect.never,
    junk: Effect.succeed(JUNK),
    refusal: Effect.fail(new ModelRefused({ message: "Blocked by policy" })),
    overflow: Effect.fail(new ModelOverflow({ message: "prompt is too long" })),
  };
  const summarizer = Testing.scriptedModel((request, attempt) => {
    const messages = request.conversation.messages.filter(isSent);
    const isTrial = request.purpose === "shared" && !asksForSummary(textOf(messages.at(-1)));
    const role = isTrial ? "trial" : request.purpose === "verify" ? "verifier" : "summarizer";
    const index = requests[role]++;
    const window = windowOf(request.model);
    const refusal =
      sizeOf(messages) + request.maxTokens > window
        ? [413, `Too large. ${plan.overflowText(window)}`]
        : refusalOf(request.model, messages);
    const fault = isTrial ? undefined : FAULTS[plan.fault(role, index)];
    const reply = refusal ? answerFor(refusal) : (fault ?? obliging(request, attempt));
    return Effect.acquireUseRelease(
      Effect.sync(() => open++),
      () => Effect.delay(reply, 300),
      () => Effect.sync(() => open--),
    );
  });

  const context = () => buildSessionProjection(manager.getBranch()).messages.filter(isSent);
  for (let n = 0, tokens = 0; tokens < plan.historyTokens; n++) {
    if (n % 6 === 0) session.user(`Review part ${n}.`);
    const output = sample(plan.kind, Math.min(48_000, plan.realWindow / 10));
    session.tool("read", { path: `part${n}` }, output);
    tokens += output.length / CHARS_PER_TOKEN[plan.kind];
  }

  let [step, calledAt, clock, retries, isArmed] = [0, -1, 1e6, 0, false];
  const queue = [];
  const miscount = miscounter(plan);
  const marked = (label, rest = "") => {
    outcome.marks.push(`MARK-${label}.`);
    return userMessage(`Go on. MARK-${label}.\n${rest}`, clock++);
  };
  const add = Effect.fnUntraced(function* (message) {
    isArmed = yield* needsBoundary(message);
    return manager.appendMessage(message);
  });

  const agent = Effect.fnUntraced(function* (messages) {
    const { contextWindow, maxTokens } = session.model;
    const prompt = sizeOf(messages);
    const payload = { max_tokens: Math.max(1, Math.min(maxTokens, contextWindow - prompt - 4096)) };
    const limit = ((yield* fitPayload(payload)) ?? payload).max_tokens;
    const fault = plan.fault("agent", requests.agent++);
    const usage = plan.hideUsage
      ? {}
      : { input: 1, cacheRead: miscount(prompt, requests.agent), output: Math.min(limit, 20) };
    if (!isPaired(messages)) outcome.misconduct.push("a request had a tool call or result without its partner");
    outcome.lastRequest = messages.map((message) => textOf(message).slice(0, 200_000)).join("\n");
    yield* Effect.sleep(100);
    if (prompt + limit > windowOf(session.model))
      return { stopReason: "error", errorMessage: `400 ${plan.overflowText(windowOf(session.model))}` };
    const refusal = refusalOf(session.model, messages);
    if (refusal) return replyFor(refusal);
    if (fault) return { stopReason: "error", errorMessage: "503 overloaded" };
    if (limit < 200) return { text: "I", stopReason: "length", usage };
    if (plan.obeys && session.declaredTools.has("compact") && calledAt !== step) {
      calledAt = step;
      return { calls: [["compact", { message: "Read on." }]], usage };
    }
    const next = plan.steps[step++];
    if (!next) return { text: FINAL, usage };
    if (next.action === "steer") queue.push(marked(`steer-${step}`));
    if (next.action === "now") yield* compactNow();
    if (next.action === "abort") return { stopReason: "aborted" };
    const calls = next.reads.map((chars, at) => ["read", { path: `${step}`, chars, ...(at === 0 && paddingOf(next)) }]);
    const output = Math.ceil(JSON.stringify(calls).length / 3);
    return { calls, usage: plan.hideUsage ? usage : { ...usage, output }, switches: next.action === "switch" };
  });

  const runTool = Effect.fnUntraced(function* ({ id, name, arguments: args }) {
    const isError = name === "compact" && (yield* Effect.isFailure(callCompact(args.message)));
    const content = [{ type: "text", text: sample(plan.kind, args.chars ?? 10) }];
    yield* add({
      role: "toolResult",
      toolCallId: id,
      toolName: name,
      content,
      isError,
      details: name === "compact" ? ACCEPTED : undefined,
      timestamp: clock++,
    });
    return name === "compact" && !isError;
  });

  // Pi's own summary never succeeds here, so a decline changes nothing.
  const checkThreshold = Effect.gen(function* () {
    const chars = context().reduce((total, message) => total + textOf(message).length, 0);
    if (!plan.piAutoCompact || chars < 90_000 || sizeOf(context()) <= session.model.contextWindow - 16_384) return;
    isArmed = true;
    const result = yield* beforeCompact({ reason: "threshold", instructions: undefined });
    if (result?.compaction) session.apply([result.compaction]);
    yield* afterCompaction(result?.compaction !== undefined, false);
  });

  const boundary = Effect.fnUntraced(function* (program) {
    const result = isArmed ? yield* program({ entries: [], pending: queue }) : {};
    session.apply(result.entries ?? []);
    return result.continue;
  });

  /** One request and its tool batch. Returns "more", "stop" or "aborted". */
  const turn = Effect.gen(function* () {
    for (const message of queue.splice(0)) manager.appendMessage(message);
    const declared = {
      role: "system",
      content: "",
      toolsAdded: [...session.declaredTools].map((name) => ({ name })),
      timestamp: 0,
    };
    const messages = [declared, ...context()];
    const scripted = yield* agent(convertToLlm((yield* beforeRequest(messages)) ?? messages));
    const reported = assistantMessage(session.model, scripted, clock++);
    yield* noteServed(reported);
    const reply = (yield* correctUsage(reported)) ?? reported;
    if (scripted.switches) {
      session.model = model("other", plan.otherWindow);
      yield* refresh;
    }
    const id = yield* add(reply);
    if (reply.stopReason === "aborted") return "aborted";
    if (callsOf(reply).length > 0) yield* beforeTools;
    const terminates = yield* Effect.forEach(callsOf(reply), runTool);
    const continues = yield* boundary(afterTurn);
    retries = isRetryableAssistantError(reply) && retries < PI_RETRIES ? retries + 1 : 0;
    if (retries > 0) session.apply([{ type: "context_edit", targetId: id, replacement: null }]);
    else if (reply.stopReason === "error" || !(continues || terminates.includes(false) || queue.length > 0))
      return "stop";
    yield* checkThreshold;
    return "more";
  });

  const run = Effect.fnUntraced(function* (message) {
    yield* checkThreshold;
    yield* beforeRun(message);
    manager.appendMessage(message);
    let state;
    do state = yield* turn;
    while (requests.agent < 500 && (state === "more" || (state === "stop" && (yield* boundary(beforeSettling)))));
    yield* afterRun(state === "aborted");
    return state;
  });

  return Effect.gen(function* () {
    let state = yield* run(marked("opening", sample(plan.kind, plan.pasteChars)));
    const isFinished = () => textOf(context().at(-1)) === FINAL;
    for (let excused = 0; state === "aborted" || (!isFinished() && excused < provider.failed());) {
      excused = provider.failed();
      state = yield* run(marked(`resume-${step}-${excused}`));
    }
    yield* shutDown;
    const [starts, ends] = [true, false].map(
      (isStart) => reporter.events.filter(({ type }) => (type === "start") === isStart).length,
    );
    const leftovers = [
      ...disk.entries.keys(),
      ...(open > 0 ? ["a request"] : []),
      ...((yield* (yield* CompactionJob).state)._tag !== "Idle" ? ["a job"] : []),
      ...(starts === ends ? [] : ["a start event with no end"]),
    ];
    return {
      ...outcome,
      leftovers,
      finished: isFinished(),
      isHeldBack: provider.isHeldBack(),
      notices: reporter.notices,
      branch: manager.getBranch(),
    };
  }).pipe(
    Effect.provide(
      Testing.testLayer(
        session.layer,
        summarizer.layer,
        reporter.layer,
        disk.layer,
        Testing.memorySettings(plan.config),
      ),
    ),
  );
};
