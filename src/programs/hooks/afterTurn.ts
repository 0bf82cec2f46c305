import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { BoundaryResult, SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import type { AllServices } from "../../services/AllServices.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import { commit } from "../commit/commit.ts";
import { decideNow, explainWait } from "../decide/decide.ts";
import { compact } from "../job/compact.ts";
import { delegate } from "../job/delegate.ts";
import { notifyOnce } from "../report.ts";
import { afterFailure } from "../request/afterFailure.ts";
import { rescue } from "../request/rescue.ts";
import { answerTo } from "../tools/compact.ts";
import { declareTools } from "../tools/declareTools.ts";

/** The longest real path is shorter: rescue for images and for long messages, compact, and rescue again. */
const MAX_STEPS = 10;

export interface Boundary {
  /** What earlier extensions drafted. */
  readonly entries: ReadonlyArray<SessionBoundaryDraft>;
  /** Messages that wait in Pi's queues. */
  readonly pending: ReadonlyArray<AgentMessage>;
}

/** Carries out one decision, and asks again until the answer is to wait or to continue. */
const step: (boundary: Boundary, attempted: boolean, stepsLeft: number) => ReturnType<typeof afterTurn> =
  Effect.fnUntraced(function* ({ entries, pending }: Boundary, attempted: boolean, stepsLeft: number) {
    const [observed, decision] = yield* decideNow(entries, { moment: "turn", pending, attempted });
    const next = (drafts: ReadonlyArray<SessionBoundaryDraft>, isDone: boolean): ReturnType<typeof afterTurn> =>
      step({ entries: [...entries, ...drafts], pending }, attempted || isDone, stepsLeft - 1);

    if (stepsLeft === 0) {
      yield* notifyOnce(
        `The context still did not fit after ${MAX_STEPS} tries, so the request goes as it is. If it is refused, run /compact.`,
        "warning",
      );
    } else if (decision._tag === "Rescue") {
      return yield* next(yield* rescue(observed.shortening), false);
    } else if (decision._tag === "Trim") {
      return yield* next(observed.trims, true);
    } else if (decision._tag === "Compact") {
      const result = yield* compact(observed, decision, entries);
      if (result._tag === "Drafted") yield* commit(result.compaction, observed);
      return yield* next([], result._tag !== "Dropped");
    } else if (decision._tag === "Wait" && decision.tell) {
      yield* explainWait(observed, decision);
      return yield* next([], true);
    } else if (decision._tag === "Delegate") {
      yield* delegate(observed, decision.trigger);
    }

    yield* declareTools(observed);
    const { call } = observed.attempts;
    return decision._tag === "Continue" && call
      ? { entries: [...entries, { type: "custom_message", ...answerTo(call) }], continue: true }
      : { entries: [...entries] };
  });

/** `turn_end`: between two tool batches, with the run still going. */
export const afterTurn: (boundary: Boundary) => Effect.Effect<BoundaryResult, NoModel, AllServices> = Effect.fnUntraced(
  function* ({ entries, pending }) {
    const run = yield* RunState;
    const session = yield* PiSession;
    // Earlier extensions' edits come last, so that they outrank a rescue which did not know of them.
    const { unsaved } = yield* run.update(() => ({ unsaved: [] }));
    const drafts = [...unsaved, ...entries];
    // Where no compaction can be written, a trial could neither pass other extensions' hooks nor lead to a remedy.
    const { canCommit } = yield* session.snapshot();
    const retry = canCommit ? yield* afterFailure(drafts) : [];
    return yield* step({ entries: [...drafts, ...retry], pending }, false, MAX_STEPS);
  },
);
