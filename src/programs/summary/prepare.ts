/**
 * Builds the task for the fallback chain: the messages to summarize, the earlier summary, the instructions, and the
 * models that may write. If the provider still has the agent's last request cached, the task carries that request too.
 */
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Conversation from "../../domain/checkpoint/Conversation.ts";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import * as CachedPrefix from "../../domain/context/CachedPrefix.ts";
import * as CutPoint from "../../domain/context/CutPoint.ts";
import { lastReply } from "../../domain/policy/Observation.ts";
import * as Summary from "../../domain/prompts/Summary.ts";
import * as SummaryPrompt from "../../domain/prompts/SummaryPrompt.ts";
import * as Limits from "../../domain/provider/Limits.ts";
import { sharesCache, windowOf } from "../../domain/provider/Limits.ts";
import * as Branch from "../../domain/session/Branch.ts";
import type { HistoryMessage } from "../../domain/session/Branch.ts";
import type { Model } from "../../domain/session/Models.ts";
import { paragraphs } from "../../domain/Text.ts";
import { outgoing } from "../../domain/Tokens.ts";
import * as Forgotten from "../../domain/visibility/Forgotten.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { historyOf } from "../../services/History.ts";
import { ModelLimits } from "../../services/ModelClient.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Progress } from "../../services/Progress.ts";
import { RunState } from "../../services/RunState.ts";
import { measureContext, type Situation } from "../situation.ts";

/** Records what a summary request has shown of its model. */
export const learnFrom = (
  limits: ModelLimits["Service"],
  { model, window, cacheMisses = 0 }: Summary.Writer,
): Effect.Effect<void> =>
  Effect.flatMap(limits.of(model), (known) =>
    // A writer starts with the known window, so only a smaller window is new. In that case its count of cache misses is
    // old, and is ignored. The smaller window has not been checked against the requests that were served, so it is
    // recorded as a wall, which the agent's later requests will test.
    limits.learn(
      model,
      window < windowOf(known)
        ? { walls: Limits.withWall(known.walls, "tokens", { served: window, refused: window }) }
        : { cacheMisses },
    ),
  );

/** The part of a branch that is to be summarized. */
export interface Subject {
  /** All the visible messages, from which the user's current request is read. `span` is the part to summarize. */
  readonly lines: ReadonlyArray<HistoryMessage>;
  readonly span: ReadonlyArray<HistoryMessage>;
  readonly tail: ReadonlyArray<HistoryMessage>;
  readonly cut: string;
  readonly previous: string | undefined;
  readonly instructions: string | undefined;
}

/** A task whose writer reads a transcript, and shares no cache with the agent. */
export const taskOn = Effect.fnUntraced(function* (
  { snapshot, size, config, budget }: Situation,
  { lines, span, tail, cut, previous, instructions }: Subject,
) {
  const session = yield* PiSession;
  const progress = yield* Progress;
  const limits = yield* ModelLimits;
  const writer = (model: Model): Effect.Effect<Summary.Writer> =>
    Effect.map(limits.of(model), (known) => ({
      model,
      window: windowOf(known),
      alternates: known.alternates,
      cacheMisses: known.cacheMisses,
    }));

  const forget = Forgotten.filterOn(snapshot.branch());
  const preferred: Array<Summary.Writer> = [];
  for (const key of new Set(config.summaryModels)) {
    const model = yield* session.findModel(key);
    if (model) preferred.push(yield* writer(model));
    else yield* progress.warn(`summaryModels names ${key}, which Pi does not know. Check it against /model.`);
  }
  return {
    config,
    brief: {
      request: SummaryPrompt.requestOf(forget(Conversation.messagesIn(snapshot.branch(), lines))),
      instructions: forget(paragraphs(config.instructions?.trim(), instructions?.trim())) || undefined,
      maxTokens: budget.narrative,
    },
    preferred,
    own: yield* writer(snapshot.model),
    thinking: snapshot.thinking,
    scale: size.scale,
    previous: previous ? { text: previous } : undefined,
    span,
    cut,
    tail,
    live: undefined,
  };
});

/** The task for a compaction up to `cut`. It shares the cache of `live`, the agent's last request, if it can. */
export const taskFor = Effect.fn("prepare")(function* (
  situation: Situation,
  live: CachedPrefix.CachedPrefix | undefined,
  cut: string,
  instructions: string | undefined,
) {
  const session = yield* PiSession;
  const { snapshot, size, limits } = situation;
  const branch = snapshot.branch();
  const lines = yield* historyOf(branch);
  const previous = Notes.writtenIn(branch, size.previous);
  const [beforeCut, kept] = Branch.splitAt(branch, lines, cut);
  const [, span] = Branch.splitAt(branch, beforeCut, previous?.uncoveredFrom ?? size.previous?.firstKeptEntryId);
  const tail = live ? Branch.withoutUnsent(kept) : kept;
  const task = yield* taskOn(situation, { lines, span, tail, cut, previous: previous?.narrative, instructions });
  if (!live) return task;

  const reply = lastReply(snapshot)?.reply;
  // A virtual model chooses the level after the request has been recorded, so only the reply knows it.
  const thinking = reply?.thinkingLevel ?? live.thinking;
  const room =
    Summary.inputTokens(task, task.own, thinking) - outgoing(size.scale)(Summary.sharedPrompt(task, task.brief));
  // The agent's request cannot be reused after an offline checkpoint, since it lacks the messages that were left
  // unsummarized. Nor can it after a later forget, which changes the text that was cached.
  const reusable =
    sharesCache(limits) &&
    !previous?.uncoveredFrom &&
    !Forgotten.since(branch, live.sentAt) &&
    CachedPrefix.reusable(live, snapshot, size, { cut, room, now: yield* Clock.currentTimeMillis });
  const sent = reusable ? yield* session.asSent(reusable) : undefined;
  return {
    ...task,
    withholdsUnsent: true,
    ...(sent && {
      live: sent,
      liveTokens: size.worst,
      thinking,
      reportsCache: reply !== undefined && reply.usage.cacheRead + reply.usage.cacheWrite > 0,
    }),
  };
});

/** The task for compacting the session as it stands, or none if there is nothing to cut. */
export const prepare = Effect.fnUntraced(function* (
  instructions?: string,
): Effect.fn.Return<Option.Option<Summary.Task>, NoModel, AllServices> {
  const run = yield* RunState;
  const situation = yield* measureContext();
  const { lastRequest } = yield* run.current;
  const plan = CutPoint.plan(situation.size, situation.budget, situation.config.keepRecentMessages);
  return Option.isNone(plan)
    ? Option.none()
    : Option.some(yield* taskFor(situation, lastRequest, plan.value.cut, instructions));
});
