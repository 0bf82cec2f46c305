/**
 * The hooks of a compaction that Pi starts: for `/compact`, at its threshold, or after an overflow. `beforeCompact`
 * answers with this extension's compaction, Pi saves it, and `afterCompaction` writes the receipt.
 *
 * A background summary that was begun because the window is filling usually ends here too: it is held until Pi starts
 * its own compaction, so that other extensions hear of it in the usual way.
 */
import type { SessionBeforeCompactResult } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Pending from "../../domain/session/Pending.ts";
import { total } from "../../domain/session/Stored.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { activeJob, CompactionJob } from "../../services/CompactionJob.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { restorePins } from "../carryOver.ts";
import { confirmCommit, offerFrom, recordOutcome, takeCommit } from "../commit.ts";
import { compact, compactWhileIdle, decideNow, explainWait } from "../compact.ts";
import { dropJob, updateJob } from "../job.ts";
import { recordFailedAttempt } from "../notices.ts";
import { learnMasks, loadSettings, sync } from "../refresh.ts";
import { measureContext } from "../situation.ts";

export interface Ask {
  readonly reason: "manual" | "threshold" | "overflow";
  readonly instructions: string | undefined;
}

/** `session_before_compact`: answers with a compaction, a cancel, or nothing, which lets Pi write its own. */
export const beforeCompact: (ask: Ask) => Effect.Effect<SessionBeforeCompactResult | undefined, NoModel, AllServices> =
  Effect.fn("beforeCompact")(
    function* ({ reason, instructions }) {
      const jobs = yield* CompactionJob;
      const session = yield* PiSession;
      // Pi's compaction takes the place of one that is still waiting for other extensions' answers.
      yield* confirmCommit;
      // `/compact` has just aborted the run, and `afterRun` will soon drop a job that nobody waits for. So the job is
      // claimed before anything slow is done.
      const running = activeJob(yield* jobs.state);
      if (running && reason === "manual") yield* updateJob(running.id, () => ({ waiter: "agent" }));
      const pending = reason === "manual" ? undefined : Pending.draftOf(yield* session.snapshot());
      if (pending) return { compaction: { ...pending, tokensBefore: total(pending.details.receipt.before) } };

      yield* loadSettings();
      yield* learnMasks;
      if (instructions?.trim()) yield* Effect.andThen(sync(), dropJob("/compact brought its own instructions"));
      const [observed, decision] = yield* decideNow([], { moment: reason });

      if (decision._tag === "Compact") {
        const result = yield* compact(observed, decision, [], instructions);
        if (result._tag === "Drafted")
          return { compaction: { ...result.compaction, tokensBefore: ContextSize.shown(observed.size) } };
        if (result._tag !== "LeaveToPi") return { cancel: true };
        const attempt = { reason: result.failure.message, cut: observed.plan?.cut ?? "", tokens: observed.used };
        yield* recordFailedAttempt({ kind: "declined", ...attempt }, reason === "manual");
      } else if (decision._tag === "Wait") {
        yield* explainWait(observed, decision);
        if (decision.reason !== "declined") return decision.reason === "disabled" ? undefined : { cancel: true };
      }
      const offer = yield* offerFrom(observed, reason);
      yield* jobs.begin({ _tag: "Committing", offer });
      return undefined;
    },
    Effect.onInterrupt(() => dropJob("it was aborted")),
  );

/**
 * Pi's `session_compact` or `session_compact_failed`. With `redraws`, the receipt waits until Pi has drawn its own box.
 */
export const afterCompaction = Effect.fn("afterCompaction")(function* (isSaved: boolean, redraws: boolean) {
  const run = yield* RunState;
  const commit = yield* takeCommit;
  if (commit) yield* redraws ? run.fork(Effect.delay(recordOutcome(commit), 1)) : recordOutcome(commit);
  const situation = yield* sync();
  if (isSaved) yield* restorePins(situation);
});

/** `session_compact_failed`, when `/compact` found nothing to cut by Pi's rule although the context is full. */
export const afterNothingToCompact = Effect.gen(function* () {
  const reporter = yield* Reporter;
  const { config, worst, budget, snapshot } = yield* measureContext();
  if (!config.enabled || !snapshot.canCommit || worst < budget.hardLimit) return;
  yield* reporter.notify(
    "Pi found nothing to compact by its own rule, but the context is full, so it is compacted now.",
    "info",
  );
  yield* compactWhileIdle();
});
