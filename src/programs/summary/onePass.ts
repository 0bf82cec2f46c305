/**
 * The first draft of a summary. Each of `summaryModels` is asked in turn, and then the session's own model. That model
 * is asked at the end of the agent's last request, so that the provider's cache serves nearly all of the prompt. When
 * the cache cannot be shared, a model reads a transcript instead, which `standalone.ts` does.
 */
import type { Message } from "@earendil-works/pi-ai";
import * as Effect from "effect/Effect";
import * as Summary from "../../domain/prompts/Summary.ts";
import * as SummaryReply from "../../domain/prompts/SummaryReply.ts";
import { sharesCache } from "../../domain/provider/Limits.ts";
import { followedBy } from "../../domain/provider/Payload.ts";
import * as Prices from "../../domain/provider/Prices.ts";
import { keyOf } from "../../domain/session/Models.ts";
import { outgoing } from "../../domain/Tokens.ts";
import type { ModelClient, ModelError } from "../../services/ModelClient.ts";
import { Progress } from "../../services/Progress.ts";
import { taskSeenBy } from "../secrets.ts";
import { accept, ask, explain, type UnusableReply } from "./ask.ts";
import { standalone } from "./standalone.ts";

type Attempt = Effect.Effect<Summary.Written, ModelError | UnusableReply, ModelClient>;

/**
 * Records how many requests in a row the cache has not served. The writer's window is not reported. It may come from a
 * wall that has lapsed since the summary began, and `learnFrom` would then record it as a new limit.
 */
const noteMisses = ({ own }: Summary.Task, cacheMisses: number): Effect.Effect<void> =>
  Progress.use((progress) => progress.learnt({ ...own, window: Infinity, cacheMisses }));

const oneMoreMiss = ({ own }: Summary.Task): number => (own.cacheMisses ?? 0) + 1;

/**
 * Asks for the summary at the end of the agent's last request, `live`. Thinking stays at that request's level, since
 * providers key their cache on it.
 */
const shared = Effect.fn("shared")(function* (task: Summary.Task, live: ReadonlyArray<Message>) {
  const progress = yield* Progress;
  const { own, thinking } = task;
  const brief = Summary.briefFor(task, own);
  const instruction = Summary.sharedPrompt(task, brief);
  const tokens = (task.liveTokens ?? Infinity) + outgoing(task.scale)(instruction);
  const reply = yield* ask(task.config, {
    purpose: "shared",
    model: own.model,
    conversation: { messages: followedBy(live, instruction, own.model) },
    maxTokens: Summary.outputLimit(task, own, thinking, tokens),
    thinking,
    alternates: own.alternates ?? false,
  });
  const cacheMisses = Prices.wasWarm(reply.usage) ? 0 : oneMoreMiss(task);
  if (task.reportsCache) yield* noteMisses(task, cacheMisses);
  // A miss is paid for at full price, so the user is told.
  if (task.reportsCache && cacheMisses > 0) {
    yield* progress.warn(
      `The summary request missed the prompt cache, perhaps because another extension changes the agent's requests. ${sharesCache({ cacheMisses }) ? "If that happens again, summaries will use" : "Summaries will now use"} a shorter transcript instead.`,
    );
  }
  return { narrative: yield* accept(reply, (text) => SummaryReply.parse(text, brief.maxTokens)), writer: own };
});

/**
 * Asks the session's own model: with the shared cache if possible, and otherwise from a transcript. If the provider is
 * down or stalls, the transcript is not tried, since it would fare no better.
 */
const withOwnModel = (task: Summary.Task): Attempt => {
  const fromTranscript = (): Attempt => standalone(task, task.own);
  if (!task.live) return fromTranscript();
  return Effect.catchTags(shared(task, task.live), {
    UnusableReply: fromTranscript,
    ModelOverflow: fromTranscript,
    // A refusal counts against sharing only if the transcript is then served. An expired key refuses both.
    ModelRefused: () => Effect.tap(fromTranscript(), () => noteMisses(task, oneMoreMiss(task))),
  });
};

/** Under a limit on the whole compaction, a summary model may be silent only for its share of that time. */
const leavingTime = (task: Summary.Task): Summary.Task => {
  const { stallTimeoutMs, totalTimeoutMs = Infinity } = task.config;
  const share = totalTimeoutMs / (task.preferred.length + 1);
  return { ...task, config: { ...task.config, stallTimeoutMs: Math.min(stallTimeoutMs, share) } };
};

/** The first usable narrative: from each of `summaryModels` in turn, then from the session's model. */
export const onePass = Effect.fn("onePass")(function* (task: Summary.Task) {
  const progress = yield* Progress;
  const preferred = task.preferred.map((writer) =>
    taskSeenBy(leavingTime(task), writer).pipe(
      Effect.flatMap((seen) => standalone(seen, writer)),
      Effect.tapError((error) => progress.warn(`Summary model ${keyOf(writer.model)} failed: ${explain(error)}.`)),
    ),
  );
  return yield* Effect.firstSuccessOf([...preferred, withOwnModel(task)]);
});
