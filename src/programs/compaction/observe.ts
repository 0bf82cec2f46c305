/** Gathers what `Policy.decide` needs to know. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Budget from "../../domain/context/Budget.ts";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Config from "../../domain/settings/Config.ts";
import * as Attempts from "../../domain/policy/Attempts.ts";
import * as ReplyOutcome from "../../domain/policy/ReplyOutcome.ts";
import * as Limits from "../../domain/context/Limits.ts";
import { keyOf } from "../../domain/session/Models.ts";
import { COMPACT_TOOL, MessageType } from "../../domain/Names.ts";
import type { Measurement, Moment, Observation } from "../../domain/policy/Observation.ts";
import * as CutPoint from "../../domain/context/CutPoint.ts";
import * as Shorten from "../../domain/context/Shorten.ts";
import type { Snapshot } from "../../domain/session/Snapshot.ts";
import { type Instruction, instructionIn } from "../../domain/session/Stored.ts";
import { sum } from "../../domain/context/Tokens.ts";
import { Memory, type State } from "../../services/Memory.ts";
import { type NoModel, PiSession, type Upcoming } from "../../services/PiSession.ts";
import { Settings } from "../../services/Settings.ts";

/** A measureContext, with what it was worked out from. */
export interface Situation extends Measurement {
  readonly snapshot: Snapshot;
  readonly size: ContextSize.ContextSize;
  readonly limits: Limits.Limits;
  readonly shortening: Shorten.Shortening;
  /** The instruction of this cycle, and the index in `snapshot.context` of its entry. */
  readonly instruction: (Instruction & { readonly at: number }) | undefined;
}

export type Observed = Situation & Observation;

export type ObserverServices = PiSession | Settings | Memory;

const jobOf = ({ job, delegation }: State): Measurement["job"] => {
  if (!job) return delegation ? "delegated" : "none";
  return job.finishedAt !== undefined ? "ready" : job.summary ? "verifying" : "drafting";
};

/** An instruction that the last compaction kept among its entries belongs to the cycle before. */
const instructionOf = ({ context }: Snapshot, { previous }: ContextSize.ContextSize): Situation["instruction"] => {
  const at = context.findLastIndex(
    ({ sourceEntry }) => sourceEntry.id === previous?.parentId || instructionIn(sourceEntry),
  );
  const entry = context[at]?.sourceEntry;
  const instruction = entry && entry.id !== previous?.parentId ? instructionIn(entry) : undefined;
  return instruction && { ...instruction, at };
};

/** Its cost does not grow with compacted history. */
export const measureContext = Effect.fnUntraced(function* (
  upcoming: ReadonlyArray<Upcoming> = [],
): Effect.fn.Return<Situation, NoModel, ObserverServices> {
  const session = yield* PiSession;
  const { file } = yield* (yield* Settings).current;
  const state = yield* (yield* Memory).get;

  const snapshot = yield* session.snapshot([...state.unsaved, ...upcoming]);
  const { model } = snapshot;
  const config = Config.resolve(file, keyOf(model));
  const mode = Budget.modeFor(config, model, config.mode === "model-led" && (yield* session.hasTool(COMPACT_TOOL)));
  const limits = state.limits[keyOf(model)] ?? Limits.declared(model);
  const size = ContextSize.take(snapshot);
  const budget = Budget.make(snapshot, config, mode, limits, size.fixed);
  const outcome = ReplyOutcome.of(snapshot, size, budget, session.isOverflow);
  const shortening =
    outcome === "stale thinking" ? Shorten.withoutThinking(size) : Shorten.plan(size, budget, limits.bytes);
  const instruction = mode === "model-led" ? instructionOf(snapshot, size) : undefined;
  return {
    snapshot,
    size,
    limits,
    shortening,
    instruction,
    config,
    mode,
    budget,
    used: size.used,
    worst: size.worst,
    outcome,
    job: jobOf(state),
    requested: state.requested,
    mustShorten: shortening.edits.length > 0,
    instructed: instruction !== undefined,
  };
});

export interface Occasion {
  readonly moment: Moment;
  /** Messages that wait in Pi's queues. */
  readonly pending?: ReadonlyArray<AgentMessage>;
  readonly attempted?: boolean;
  readonly toolDeclared?: boolean;
}

export const observe = Effect.fnUntraced(function* (
  situation: Situation,
  occasion: Occasion,
): Effect.fn.Return<Observed, never, PiSession | Memory> {
  const session = yield* PiSession;
  const state = yield* (yield* Memory).get;
  const { snapshot, size, budget, config } = situation;
  const { pi, model } = snapshot;

  const attempts = Attempts.fold(snapshot.branch(), budget.start);
  const isInput = (message: AgentMessage): boolean =>
    message.role !== "custom" || message.customType !== MessageType.pin;
  const pendingInput = occasion.pending ? occasion.pending.some(isInput) : yield* session.hasQueuedInput;
  const last = size.items.findLast(({ message }) => message.role !== "custom")?.message;
  const hasCalled = attempts.call !== undefined && last?.role === "toolResult" && last.toolName === COMPACT_TOOL;
  const piCanCut = sum(size.items.slice(1), (item) => item.chars / 4) > pi.keepRecentTokens;
  const piThreshold = pi.autoCompact && piCanCut ? model.contextWindow - pi.reserveTokens : Infinity;
  return {
    ...situation,
    moment: occasion.moment,
    attempts,
    plan: Option.getOrUndefined(CutPoint.plan(size, budget, config.keepRecentMessages)),
    awaited: state.job?.awaited ?? false,
    attempted: occasion.attempted ?? false,
    toolDeclared: occasion.toolDeclared ?? false,
    isNarrowed: budget.window < model.contextWindow,
    pendingInput,
    stopping: state.running && !pendingInput && (situation.outcome === "finished" || hasCalled),
    headless: snapshot.headless,
    piCanCut,
    piAsks: size.reported > piThreshold ? "now" : piThreshold < budget.ceiling ? "in time" : "too late",
  };
});
