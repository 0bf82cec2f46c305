/**
 * What the programs know of the session at one moment. `measureContext` reads only what is in context, and is cheap
 * enough for every turn. `observe` adds what `Policy.decide` needs from the whole branch and from the hook.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ContextEditEntryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Budget from "../domain/context/Budget.ts";
import * as ContextSize from "../domain/context/ContextSize.ts";
import * as CutPoint from "../domain/context/CutPoint.ts";
import * as Shorten from "../domain/context/Shorten.ts";
import type { Shortening } from "../domain/context/Shorten.ts";
import * as Trim from "../domain/context/Trim.ts";
import { COMPACT_TOOL, MessageType, RECALL_TOOL } from "../domain/Names.ts";
import * as Attempts from "../domain/policy/Attempts.ts";
import * as Observation from "../domain/policy/Observation.ts";
import {
  isStopping,
  type JobStage,
  type Measurement,
  type Moment,
  type Pressure,
  pressureOf,
} from "../domain/policy/Observation.ts";
import * as Payback from "../domain/policy/Payback.ts";
import { waitsForPi } from "../domain/policy/Policy.ts";
import { keyOf } from "../domain/session/Models.ts";
import type { Snapshot } from "../domain/session/Snapshot.ts";
import { dropIn, Instruction, instructionIn } from "../domain/session/Stored.ts";
import * as Usage from "../domain/session/Usage.ts";
import * as Config from "../domain/settings/Config.ts";
import { activeJob, CompactionJob, type JobState } from "../services/CompactionJob.ts";
import { ModelLimits } from "../services/ModelClient.ts";
import { PiSession, type Upcoming } from "../services/PiSession.ts";
import { RunState } from "../services/RunState.ts";
import { Settings } from "../services/Settings.ts";

/** A measurement, and the session that it was taken from. */
export interface Situation extends Measurement, Payback.Facts {
  /** Whether the settings and the tools allow a compaction that only saves money. */
  readonly mayBeEarly: boolean;
  /** The model can be given the recall tool. */
  readonly canRecall: boolean;
  readonly mayTrim: boolean;
  /** The batch of old tool results that is due. */
  readonly trims: ReadonlyArray<ContextEditEntryDraft>;
  /** The edits that the next request needs in order to fit. */
  readonly shortening: Shortening;
  /** The instruction to compact that the model has been given, and the index in `snapshot.context` of its entry. */
  readonly instruction: (Instruction & { readonly at: number }) | undefined;
}

const stageOf = (state: JobState): JobStage => {
  const job = activeJob(state);
  if (!job) return state._tag === "Delegated" || state._tag === "Committing" ? "delegated" : "none";
  if (job.waiter === "agent") return "awaited";
  return state._tag !== "Running" ? "ready" : job.draft ? "verifying" : "drafting";
};

const pressureIn = (
  facts: Payback.Facts & Pick<Situation, "mayBeEarly">,
  outcome: Observation.ReplyOutcome,
  state: JobState,
): Pressure => {
  const { size, budget, config, since } = facts;
  // An early summary that is under way has been paid for, so it counts as worthwhile whatever the figures say now.
  const pays =
    facts.mayBeEarly &&
    (activeJob(state)?.isEarly || Payback.pays(facts, outcome === "finished" ? "finished" : "working"));
  // Whether an earlier process had already passed the point at which background work starts. If so, the work waits for
  // the hard limit. Otherwise each of a series of short scripted runs would begin a summary and exit before using it.
  const isInherited = size.items.some(
    ({ message, predatesCompaction }) =>
      !predatesCompaction &&
      message.role === "assistant" &&
      message.timestamp < since &&
      Usage.context(message.usage) >= budget.startAt,
  );
  return pressureOf(
    size,
    isInherited && config.compactAt === "auto" ? { ...budget, startAt: budget.hardLimit } : budget,
    pays,
  );
};

/** An instruction from before the last compaction has been carried out, even if that compaction kept its entry. */
const instructionOf = ({ context }: Snapshot, { previous }: ContextSize.ContextSize): Situation["instruction"] => {
  const at = context.findLastIndex(
    ({ sourceEntry }) => sourceEntry.id === previous?.parentId || instructionIn(sourceEntry),
  );
  const entry = context[at]?.sourceEntry;
  const instruction = entry && entry.id !== previous?.parentId ? instructionIn(entry) : undefined;
  return instruction && { ...instruction, at };
};

/** The context's size and limits, as they would be with `upcoming` appended. Cheap enough to compute on every turn. */
export const measureContext = Effect.fnUntraced(function* (upcoming: ReadonlyArray<Upcoming> = []) {
  const settings = yield* Settings;
  const run = yield* RunState;
  const jobs = yield* CompactionJob;
  const modelLimits = yield* ModelLimits;
  const session = yield* PiSession;
  const { file } = yield* settings.current;
  const { unsaved } = yield* run.current;
  const state = yield* jobs.state;

  const snapshot = yield* session.snapshot([...unsaved, ...upcoming]);
  const { model } = snapshot;
  const config = Config.resolve(file, keyOf(model), Config.timeoutsFor(snapshot.pi.idleTimeoutMs));
  const limits = yield* modelLimits.of(model);
  const canAskModel = config.mode === "model-led" && (yield* session.hasTool(COMPACT_TOOL));
  const mode = Budget.modeFor(config, model, limits, canAskModel);
  const size = ContextSize.measure(snapshot, session.weigh);
  // With `compactAt: "auto"`, turning off Pi's automatic compaction turns off ours too. A threshold that the user set
  // applies either way.
  const isTimedByPi = config.compactAt === "auto" ? !snapshot.pi.autoCompact : false;
  const canAct = snapshot.canCommit || config.summarizer === "pi";
  const timing = isTimedByPi || !canAct ? { ...config, compactAt: false as const } : config;
  const canRecall = yield* session.hasTool(RECALL_TOOL);
  const budget = Budget.withinMessages(Budget.make(snapshot, timing, mode, limits, size.fixed), size, limits);
  const outcome = Observation.outcomeOf(snapshot, size, budget, limits);
  const shortening = Shorten.plan({ snapshot, size, config, limits, canRecall });
  const instruction = mode === "model-led" ? instructionOf(snapshot, size) : undefined;
  const [preferred] = config.summaryModels;
  const writer = (preferred === undefined ? undefined : yield* session.findModel(preferred)) ?? model;
  const facts = {
    snapshot,
    size,
    budget,
    config,
    mode,
    limits,
    writer,
    isKeepSet: Config.sets(file, keyOf(model), "keepRecentMessages"),
    // An early compaction needs the recall tool, or the model could not get back what leaves the context.
    // A checkpoint clips text and quotes it in another role, where a hook that redacts payloads may no longer find it.
    mayBeEarly: timing.compactAt === "auto" && canRecall && !snapshot.isRedacted,
    since: snapshot.headless ? performance.timeOrigin : 0,
  };
  const mayTrim = config.trimOldResults && canRecall;
  const trims = mayTrim ? Trim.plan(size, model, false) : [];
  return {
    ...facts,
    pressure: pressureIn(facts, outcome, state),
    canRecall,
    mayTrim,
    trims,
    mustTrim: trims.length > 0,
    canCommit: snapshot.canCommit,
    turnedAwayAt: limits.turnedAway?.checkpoint === size.previous?.id ? limits.turnedAway?.tokens : undefined,
    shortening,
    instruction,
    used: size.used,
    worst: size.worst,
    outcome,
    job: stageOf(state),
    requested: state._tag === "Requested" || activeJob(state)?.trigger === "manual",
    mustShorten: shortening.edits.length > 0,
    instructed: instruction !== undefined,
  };
});

// Gathers what `Policy.decide` needs to know.

export type Observed = Situation & Observation.Observation;

/** What only the hook knows. */
export interface Occasion {
  readonly moment: Moment;
  /** Messages that wait in Pi's queues. */
  readonly pending?: ReadonlyArray<AgentMessage>;
  readonly attempted?: boolean;
}

const planFor = (o: Omit<Observed, "plan">): Option.Option<CutPoint.Plan> => {
  const { size, budget, config } = o;
  const isAutomatic = o.moment === "turn" && !o.requested;
  if (isAutomatic && o.pressure === "early") return CutPoint.early(o);
  return isAutomatic && o.mode === "background" && !isStopping(o) && waitsForPi(o)
    ? CutPoint.held(size, budget)
    : CutPoint.plan(size, budget, config.keepRecentMessages);
};

const whenPiAsks = ({ snapshot: { pi, model }, size, budget }: Situation): Observation.Observation["piAsks"] => {
  if (!CutPoint.piCanCut(size, pi)) return "never";
  const threshold = pi.autoCompact ? model.contextWindow - pi.reserveTokens : Infinity;
  return size.byPi > threshold ? "now" : threshold <= budget.hardLimit ? "in time" : "too late";
};

export const observe = Effect.fnUntraced(function* (situation: Situation, occasion: Occasion) {
  const run = yield* RunState;
  const session = yield* PiSession;
  const { isRunning } = yield* run.current;
  const { snapshot, size, budget } = situation;

  const attempts = Attempts.fold(snapshot.branch(), budget.startAt);
  const isInput = (message: AgentMessage): boolean =>
    message.role !== "custom" || message.customType !== MessageType.pin;
  const pendingInput = occasion.pending ? occasion.pending.some(isInput) : yield* session.hasQueuedInput;
  const last = size.items.findLast(({ message }) => message.role !== "custom")?.message;
  const hasCalled = attempts.call !== undefined && last?.role === "toolResult" && last.toolName === COMPACT_TOOL;
  const isEnding = isRunning && (situation.outcome === "finished" || hasCalled);
  const reply = Observation.lastReply(snapshot)?.reply;
  const end = snapshot.headless && situation.config.resume !== "always" ? "exit" : "idle";

  const observed: Omit<Observed, "plan"> = {
    ...situation,
    moment: occasion.moment,
    error: reply?.errorMessage ?? "",
    piRecovers: snapshot.pi.autoCompact && reply !== undefined && session.isOverflow(reply),
    attempts,
    canWaitForPi: isRunning && size.reported > 0,
    hasJustDropped: size.reported === 0 && snapshot.context.some(({ sourceEntry }) => dropIn(sourceEntry)),
    attempted: occasion.attempted ?? false,
    next: pendingInput ? "input" : isEnding ? end : "work",
    piAsks: whenPiAsks(situation),
  };
  return { ...observed, plan: Option.getOrUndefined(planFor(observed)) };
});
