import type { SessionBeforeCompactResult } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Pending from "../../domain/session/Pending.ts";
import { total } from "../../domain/session/Stored.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { activeJob, CompactionJob } from "../../services/CompactionJob.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { confirmCommit, offerFrom } from "../commit/confirm.ts";
import { decideNow, explainWait } from "../decide/decide.ts";
import { dropJob } from "../job/abandon.ts";
import { compact } from "../job/compact.ts";
import { updateJob } from "../job/job.ts";
import { loadSettings, sync } from "../refresh.ts";
import { recordFailedAttempt } from "../report.ts";
import { learnMasks } from "../request/masks.ts";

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
      // `/compact` has just aborted the run, which drops the job unless it is claimed before anything slow is done.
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
      yield* jobs.move(({ _tag }) =>
        _tag === "Idle" || _tag === "Requested" ? { _tag: "Committing", offer } : undefined,
      );
      return undefined;
    },
    Effect.onInterrupt(() => dropJob("it was aborted")),
  );
