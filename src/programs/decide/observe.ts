/** Gathers what `Policy.decide` needs to know. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as CutPoint from "../../domain/context/CutPoint.ts";
import { COMPACT_TOOL, MessageType } from "../../domain/Names.ts";
import * as Attempts from "../../domain/policy/Attempts.ts";
import { waitsForPi } from "../../domain/policy/Compacting.ts";
import { isStopping, type Moment, type Observation } from "../../domain/policy/Observation.ts";
import { dropIn } from "../../domain/session/Stored.ts";
import { PiSession } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import type { Situation } from "./measureContext.ts";

export type Observed = Situation & Observation;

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
  if (isAutomatic && o.pressure === "early") return CutPoint.early(size, budget, config);
  return isAutomatic && o.mode === "background" && !isStopping(o) && waitsForPi(o)
    ? CutPoint.held(size, budget)
    : CutPoint.plan(size, budget, config.keepRecentMessages);
};

const whenPiAsks = ({ snapshot: { pi, model }, size, budget }: Situation): Observation["piAsks"] => {
  if (!CutPoint.piCanCut(size, pi)) return "never";
  const threshold = pi.autoCompact ? model.contextWindow - pi.reserveTokens : Infinity;
  return size.byPi > threshold ? "now" : threshold <= budget.hard ? "in time" : "too late";
};

export const observe = Effect.fnUntraced(function* (situation: Situation, occasion: Occasion) {
  const run = yield* RunState;
  const session = yield* PiSession;
  const { isRunning } = yield* run.current;
  const { snapshot, size, budget } = situation;

  const attempts = Attempts.fold(snapshot.branch(), budget.start);
  const isInput = (message: AgentMessage): boolean =>
    message.role !== "custom" || message.customType !== MessageType.pin;
  const pendingInput = occasion.pending ? occasion.pending.some(isInput) : yield* session.hasQueuedInput;
  const last = size.items.findLast(({ message }) => message.role !== "custom")?.message;
  const hasCalled = attempts.call !== undefined && last?.role === "toolResult" && last.toolName === COMPACT_TOOL;
  const isEnding = isRunning && (situation.outcome === "finished" || hasCalled);
  const end = snapshot.headless && situation.config.resume !== "always" ? "exit" : "idle";

  const observed: Omit<Observed, "plan"> = {
    ...situation,
    moment: occasion.moment,
    attempts,
    canWaitForPi: isRunning && size.reported > 0,
    hasJustDropped: size.reported === 0 && snapshot.context.some(({ sourceEntry }) => dropIn(sourceEntry)),
    attempted: occasion.attempted ?? false,
    next: pendingInput ? "input" : isEnding ? end : "work",
    piAsks: whenPiAsks(situation),
  };
  return { ...observed, plan: Option.getOrUndefined(planFor(observed)) };
});
