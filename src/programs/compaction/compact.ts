import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type { DecisionOf } from "../../domain/policy/Decision.ts";
import type { ChainResult } from "../../domain/policy/Fallback.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { activeJob, CompactionJob } from "../../services/CompactionJob.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import { commit, type Compaction } from "./commit.ts";
import { startJob } from "./job.ts";
import type { Observed } from "./observe.ts";

export type Compacted =
  | { readonly _tag: "Drafted"; readonly compaction: Compaction }
  | Exclude<ChainResult, { readonly _tag: "Commit" }>
  /** The job is still running, or was dropped. */
  | { readonly _tag: "NotYet" };

/**
 * Carries out the policy's decision to compact, for every hook: starts the fallback chain or joins the running one,
 * waits as long as the decision says, and drafts the entry that is to follow `drafts`.
 */
export const compact = Effect.fn("compact")(function* (
  observed: Observed,
  decision: DecisionOf<"Compact">,
  drafts: ReadonlyArray<SessionBoundaryDraft>,
  instructions: string | undefined = observed.attempts.call?.instructions,
): Effect.fn.Return<Compacted, NoModel, AllServices> {
  const jobs = yield* CompactionJob;
  const waitingSince = yield* Clock.currentTimeMillis;
  yield* (yield* RunState).requestAnswered;
  const job = activeJob(yield* jobs.state) ?? (yield* startJob(observed, decision, instructions));
  yield* jobs.update(job, () => ({ urgency: decision.urgency }));

  const result = decision.waitFor === "nothing" ? undefined : yield* Deferred.await(job[decision.waitFor]);
  if (result?._tag !== "Commit") return result ?? { _tag: "NotYet" };
  const compaction = yield* commit(observed, drafts, waitingSince);
  return compaction ? { _tag: "Drafted", compaction } : { _tag: "NotYet" };
});
