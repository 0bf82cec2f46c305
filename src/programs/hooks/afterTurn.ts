import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { BoundaryResult, SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import type { AllServices } from "../../services/AllServices.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import { compact } from "../compaction/compact.ts";
import { decideNow, explainWait } from "../compaction/decide.ts";
import { delegate } from "../compaction/delegate.ts";
import { confirmCommit } from "../compaction/pendingCommit.ts";
import { notifyOnce } from "../compaction/report.ts";
import { rescue } from "../overflow/rescue.ts";
import { answerTo } from "../tools/compact.ts";
import { declareTools } from "../tools/declareTools.ts";

/** Each rescue must shrink the request, so a few are enough: images, the retry, long messages, and again after a cut. */
const MAX_RESCUES = 8;

export interface Boundary {
  /** What earlier extensions drafted. */
  readonly entries: ReadonlyArray<SessionBoundaryDraft>;
  /** Messages that wait in Pi's queues. */
  readonly pending: ReadonlyArray<AgentMessage>;
}

interface Step extends Boundary {
  readonly attempted: boolean;
  readonly rescues: number;
}

/** Carries out one decision, and asks again until the answer is to wait or to continue. */
const step = Effect.fnUntraced(function* (at: Step): Effect.fn.Return<BoundaryResult, NoModel, AllServices> {
  const { entries, pending, attempted } = at;
  const [observed, decision] = yield* decideNow(entries, { moment: "turn", pending, attempted });

  if (decision._tag === "Rescue" && at.rescues < MAX_RESCUES) {
    const edits = yield* rescue(observed, decision.retry);
    return yield* step({ ...at, entries: [...entries, ...edits], rescues: at.rescues + 1 });
  }
  if (decision._tag === "Compact") {
    const result = yield* compact(observed, decision, entries);
    const drafted = result._tag === "Drafted" ? [result.compaction] : [];
    return yield* step({ ...at, entries: [...entries, ...drafted], attempted: true });
  }
  if (decision._tag === "Wait" && decision.tell) {
    yield* explainWait(observed, decision);
    if (!attempted) return yield* step({ ...at, attempted: true });
  }
  if (decision._tag === "Delegate") yield* delegate(observed, decision.trigger);
  if (decision._tag === "Rescue")
    yield* notifyOnce(
      `The request is still too large after ${MAX_RESCUES} rounds of shortening. It goes as it is.`,
      "warning",
    );

  yield* declareTools(observed);
  const { call } = observed.attempts;
  return decision._tag === "Continue" && call
    ? { entries: [...entries, { type: "custom_message", ...answerTo(call) }], continue: true }
    : { entries: [...entries] };
});

/** `turn_end`: between two tool batches, with the run still going. */
export const afterTurn = Effect.fnUntraced(function* ({
  entries,
  pending,
}: Boundary): Effect.fn.Return<BoundaryResult, NoModel, AllServices> {
  yield* confirmCommit;
  const unsaved = yield* (yield* RunState).takeEdits;
  // Earlier extensions' edits come last, so that they outrank a rescue which did not know of them.
  return yield* step({ entries: [...unsaved, ...entries], pending, attempted: false, rescues: 0 });
});
