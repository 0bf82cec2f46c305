import type { ContextEditEntryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Budget from "../../domain/context/Budget.ts";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Fitting from "../../domain/context/shorten/Fitting.ts";
import type { Shortening } from "../../domain/context/shorten/Shortening.ts";
import * as Trim from "../../domain/context/shorten/Trim.ts";
import { COMPACT_TOOL, RECALL_TOOL } from "../../domain/Names.ts";
import { type JobStage, type Measurement, type Pressure, pressureOf } from "../../domain/policy/Observation.ts";
import * as Payback from "../../domain/policy/Payback.ts";
import * as ReplyOutcome from "../../domain/policy/ReplyOutcome.ts";
import { keyOf } from "../../domain/session/Models.ts";
import type { Snapshot } from "../../domain/session/Snapshot.ts";
import { Instruction, instructionIn } from "../../domain/session/Stored.ts";
import * as Usage from "../../domain/session/Usage.ts";
import * as Config from "../../domain/settings/Config.ts";
import { activeJob, CompactionJob, type JobState } from "../../services/CompactionJob.ts";
import { ModelLimits } from "../../services/ModelLimits.ts";
import { PiSession, type Upcoming } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import { Settings } from "../../services/Settings.ts";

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
  outcome: ReplyOutcome.ReplyOutcome,
  state: JobState,
): Pressure => {
  const { size, budget, config, since } = facts;
  // A summary that was begun for the money is already paid for, whatever the figures say now.
  const pays =
    facts.mayBeEarly &&
    (activeJob(state)?.isEarly || Payback.pays(facts, outcome === "finished" ? "finished" : "working"));
  // In a series of short scripted runs, each one past the start point would begin a summary and exit before its use.
  const isInherited = size.items.some(
    ({ message, carried }) =>
      !carried &&
      message.role === "assistant" &&
      message.timestamp < since &&
      Usage.context(message.usage) >= budget.start,
  );
  return pressureOf(
    size,
    isInherited && config.compactAt === "auto" ? { ...budget, start: budget.hard } : budget,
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
  // The default follows Pi's switch for automatic compaction. A threshold that the user set does not.
  const isTimedByPi = config.compactAt === "auto" ? !snapshot.pi.autoCompact : false;
  const canAct = snapshot.canCommit || config.summarizer === "pi";
  const timing = isTimedByPi || !canAct ? { ...config, compactAt: false as const } : config;
  const canRecall = yield* session.hasTool(RECALL_TOOL);
  const budget = Budget.withinMessages(Budget.make(snapshot, timing, mode, limits, size.fixed), size, limits);
  const outcome = ReplyOutcome.of(snapshot, size, budget, limits);
  const shortening = Fitting.plan({ snapshot, size, config, limits, canRecall });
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
    // What leaves the context could not be had again without the recall tool.
    mayBeEarly: timing.compactAt === "auto" && canRecall,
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
