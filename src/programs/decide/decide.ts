import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import type { DecisionOf } from "../../domain/policy/Decision.ts";
import * as Policy from "../../domain/policy/Policy.ts";
import { CompactionJob, IDLE } from "../../services/CompactionJob.ts";
import { syncJob } from "../job/abandon.ts";
import { recordFailedAttempt } from "../report.ts";
import { measureContext } from "./measureContext.ts";
import { observe, type Observed, type Occasion } from "./observe.ts";

/** Asks the policy, once the job is up to date. `drafts` are about to join the branch. */
export const decideNow = Effect.fnUntraced(function* (drafts: ReadonlyArray<SessionBoundaryDraft>, occasion: Occasion) {
  const situation = yield* measureContext(drafts);
  const hasChanged = yield* syncJob(situation);
  const observed = yield* observe(hasChanged ? yield* measureContext(drafts) : situation, occasion);
  return [observed, Policy.decide(observed)] as const;
});

/** Tells the user why the policy waits, if they should hear of it. */
export const explainWait = Effect.fnUntraced(function* (
  { plan, used, requested, moment }: Observed,
  decision: DecisionOf<"Wait">,
) {
  if (!decision.tell) return;
  const { kind, text } = decision.tell;
  const jobs = yield* CompactionJob;
  yield* jobs.move(({ _tag }) => (_tag === "Requested" ? IDLE : undefined));
  yield* recordFailedAttempt(
    { kind, reason: text, cut: plan?.cut ?? "", tokens: used },
    requested || moment === "manual",
  );
});
