import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as CurrentTask from "../../domain/checkpoint/CurrentTask.ts";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import * as Summary from "../../domain/checkpoint/Summary.ts";
import * as CachedPrefix from "../../domain/context/CachedPrefix.ts";
import * as CutPoint from "../../domain/context/CutPoint.ts";
import { outgoing } from "../../domain/context/Tokens.ts";
import * as Branch from "../../domain/session/Branch.ts";
import type { Model } from "../../domain/session/Models.ts";
import { paragraphs } from "../../domain/Text.ts";
import { History } from "../../services/History.ts";
import { ModelLimits } from "../../services/ModelLimits.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Progress } from "../../services/Progress.ts";
import { RunState } from "../../services/RunState.ts";
import { measureContext, type ObserverServices, type Situation } from "./measureContext.ts";

/** Everything that the summary chain needs in order to summarize up to `cut`. */
export const taskFor = Effect.fn("prepare")(function* (
  { snapshot, size, config, budget }: Situation,
  live: CachedPrefix.CachedPrefix | undefined,
  cut: string,
  instructions: string | undefined,
): Effect.fn.Return<Summary.Task, never, PiSession | ModelLimits> {
  const session = yield* PiSession;
  const progress = yield* Progress;
  const limits = yield* ModelLimits;
  const writer = (model: Model): Effect.Effect<Summary.Writer> =>
    Effect.map(limits.of(model), ({ window }) => ({ model, window }));

  const preferred: Array<Summary.Writer> = [];
  for (const key of new Set(config.summaryModels)) {
    const model = yield* session.findModel(key);
    if (model) preferred.push(yield* writer(model));
    else yield* progress.warn(`summaryModels names ${key}, which Pi does not know.`);
  }

  const branch = snapshot.branch();
  const lines = (yield* (yield* History).read(branch)).filter((line) => !Branch.isBookkeeping(line));
  const previous = Notes.writtenIn(branch, size.previous);
  const uncoveredFrom = previous?.uncoveredFrom;
  const [beforeCut, tail] = Branch.splitAt(branch, lines, cut);
  const [, span] = Branch.splitAt(branch, beforeCut, uncoveredFrom ?? size.previous?.firstKeptEntryId);

  const own = yield* writer(snapshot.model);
  const brief = {
    request: paragraphs(...CurrentTask.of(branch, lines).map(({ text }) => text)) || undefined,
    instructions: instructions?.trim() || undefined,
    maxTokens: budget.narrative,
  };
  const room =
    Summary.inputTokens({ brief }, own, snapshot.thinking) -
    outgoing(size.scale)(Summary.sharedPrompt({ span, tail }, brief));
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
    previous: previous?.narrative ? { text: previous.narrative } : undefined,
    span,
    cut,
    tail,
    turnPrefix: [],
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
    : Option.some(
        yield* taskFor(situation, (yield* (yield* RunState).current).lastRequest, plan.value.cut, instructions),
      );
});
