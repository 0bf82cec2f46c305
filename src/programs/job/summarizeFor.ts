/** The job, run for a summary that is no new compaction. */
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type { Urgency } from "../../domain/policy/Fallback.ts";
import type * as Summary from "../../domain/prompts/Summary.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { CompactionJob, IDLE, jobIn, type SummaryCommand } from "../../services/CompactionJob.ts";
import { Reporter } from "../../services/Reporter.ts";
import type { Situation } from "../decide/measureContext.ts";
import { dropJob } from "./abandon.ts";
import { awaitJob, startJob } from "./job.ts";

export class NoSummary extends Data.TaggedError("NoSummary")<{ readonly message: string }> {}

/**
 * Runs the job in place of any other, and waits for it. Whatever drops a job stops this one too, such as Escape or a
 * forget. The caller must record the cost of the job that is returned.
 */
export const summarizeFor = Effect.fn("summarizeFor")(function* (
  command: SummaryCommand,
  situation: Situation,
  urgency: Urgency,
  prepare: Effect.Effect<Summary.Task, never, AllServices>,
) {
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  yield* dropJob(`${command} took its place`);
  const order = { waiter: command, urgency, cut: "", trigger: "manual", why: "", isEarly: false } as const;
  const job = yield* startJob(situation, order, prepare);
  if (!job) return yield* new NoSummary({ message: "a compaction is under way" });

  const result = yield* Effect.onInterrupt(awaitJob(job.id, "final"), () => dropJob("it was stopped"));
  if ("failure" in result) return yield* new NoSummary({ message: result.failure.message });
  const taken = yield* jobs.move((state) => (jobIn(state)?.id === job.id ? IDLE : undefined));
  if (taken?._tag !== "Ready") return yield* new NoSummary({ message: "it was stopped" });
  yield* reporter.status(undefined);
  return { summary: taken.summary, job: taken.job };
});
