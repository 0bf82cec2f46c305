/** Gathers what `Policy.decide` needs to know. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as CutPoint from "../../domain/context/CutPoint.ts";
import { sum } from "../../domain/context/Tokens.ts";
import { COMPACT_TOOL, MessageType } from "../../domain/Names.ts";
import * as Attempts from "../../domain/policy/Attempts.ts";
import type { Moment, Observation } from "../../domain/policy/Observation.ts";
import { activeJob, CompactionJob } from "../../services/CompactionJob.ts";
import { PiSession } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import type { ObserverServices, Situation } from "./measureContext.ts";

export type Observed = Situation & Observation;

/** What only the hook knows. */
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
): Effect.fn.Return<Observed, never, ObserverServices> {
  const session = yield* PiSession;
  const { running } = yield* (yield* RunState).current;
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
    awaited: activeJob(yield* (yield* CompactionJob).state)?.awaited ?? false,
    attempted: occasion.attempted ?? false,
    toolDeclared: occasion.toolDeclared ?? false,
    isNarrowed: budget.window < model.contextWindow,
    pendingInput,
    stopping: running && !pendingInput && (situation.outcome === "finished" || hasCalled),
    headless: snapshot.headless,
    piCanCut,
    piAsks: size.reported > piThreshold ? "now" : piThreshold < budget.ceiling ? "in time" : "too late",
  };
});
