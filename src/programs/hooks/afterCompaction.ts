import * as Effect from "effect/Effect";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { restorePins } from "../carryOver.ts";
import { concludeCommit, takeCommit } from "../commit/confirm.ts";
import { measureContext } from "../decide/measureContext.ts";
import { compactWhileIdle } from "../job/compact.ts";
import { sync } from "../refresh.ts";

/** Pi's `session_compact` or `session_compact_failed`. With `redraws`, the receipt waits until Pi has drawn its own box. */
export const afterCompaction = Effect.fn("afterCompaction")(function* (isSaved: boolean, redraws: boolean) {
  const run = yield* RunState;
  const commit = yield* takeCommit;
  if (commit) yield* redraws ? run.fork(Effect.delay(concludeCommit(commit), 1)) : concludeCommit(commit);
  const situation = yield* sync();
  if (isSaved) yield* restorePins(situation);
});

/** `session_compact_failed`, when `/compact` found nothing to cut by Pi's rule although the context is full. */
export const afterNothingToCompact = Effect.gen(function* () {
  const reporter = yield* Reporter;
  const { config, worst, budget, snapshot } = yield* measureContext();
  if (!config.enabled || !snapshot.canCommit || worst < budget.hard) return;
  yield* reporter.notify(
    "Pi found nothing to compact by its own rule, but the context is full, so it is compacted now.",
    "info",
  );
  yield* compactWhileIdle();
});
