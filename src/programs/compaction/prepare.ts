import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Branch from "../../domain/session/Branch.ts";
import * as CachedPrefix from "../../domain/context/CachedPrefix.ts";
import { keyOf, type Model } from "../../domain/session/Models.ts";
import * as SummaryPrompt from "../../domain/prompts/SummaryPrompt.ts";
import * as CutPoint from "../../domain/context/CutPoint.ts";
import { detailsIn } from "../../domain/session/Stored.ts";
import * as Summary from "../../domain/checkpoint/Summary.ts";
import { outgoing } from "../../domain/context/Tokens.ts";
import { Memory, type State } from "../../services/Memory.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Progress } from "../../services/Progress.ts";
import { measureContext, type ObserverServices, type Situation } from "./observe.ts";

/** Everything that the summary chain needs in order to summarize up to `cut`. */
export const taskFor = Effect.fnUntraced(function* (
  { snapshot, size, config, budget }: Situation,
  { limits, live }: State,
  cut: string,
  instructions: string | undefined,
): Effect.fn.Return<Summary.Task, never, PiSession> {
  const session = yield* PiSession;
  const progress = yield* Progress;
  const writer = (model: Model): Summary.Writer => ({
    model,
    window: limits[keyOf(model)]?.window ?? model.contextWindow,
  });

  const preferred: Array<Summary.Writer> = [];
  for (const key of new Set(config.summaryModels)) {
    const model = yield* session.findModel(key);
    if (model) preferred.push(writer(model));
    else yield* progress.warn(`summaryModels names ${key}, which Pi does not know.`);
  }

  const branch = snapshot.branch();
  const lines = Branch.visible(branch).filter((line) => !Branch.isBookkeeping(line));
  const uncoveredFrom = detailsIn(size.previous)?.uncoveredFrom;
  const [beforeCut] = Branch.splitAt(branch, lines, cut);
  const [, span] = Branch.splitAt(branch, beforeCut, uncoveredFrom ?? size.previous?.firstKeptEntryId);
  const request = Branch.latestRequest(lines);
  const isSplit = beforeCut.some(({ id }) => id === request?.id);

  const own = writer(snapshot.model);
  const brief = {
    request: request?.text,
    instructions: instructions?.trim() || undefined,
    maxTokens: budget.narrative,
  };
  const room =
    Summary.inputTokens({ brief }, own, snapshot.thinking) - outgoing(size.scale)(SummaryPrompt.shared(brief, true));
  // The live request lacks whatever an offline checkpoint passed over.
  const reusable =
    live &&
    !uncoveredFrom &&
    CachedPrefix.reusable(live, snapshot, size, { cut, room, now: yield* Clock.currentTimeMillis });
  return {
    config,
    brief,
    preferred,
    own,
    thinking: snapshot.thinking,
    scale: size.scale,
    previous: Summary.previousNarrative(size.previous),
    span,
    cut,
    turnPrefix: isSplit ? span.slice(span.findIndex(({ id }) => id === request?.id) + 1) : [],
    live: reusable ? yield* session.asSent(reusable, live.systemPrompt) : undefined,
  };
});

/** The task for compacting the session as it stands, or none if there is nothing to cut. */
export const prepare = Effect.fnUntraced(function* (
  instructions?: string,
): Effect.fn.Return<Option.Option<Summary.Task>, NoModel, ObserverServices> {
  const situation = yield* measureContext();
  const plan = CutPoint.plan(situation.size, situation.budget, situation.config.keepRecentMessages);
  return Option.isNone(plan)
    ? Option.none()
    : Option.some(yield* taskFor(situation, yield* (yield* Memory).get, plan.value.cut, instructions));
});
