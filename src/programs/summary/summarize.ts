/** The rungs of the fallback chain that need a model. `Policy` chooses among the rest when these fail. */
import * as Cause from "effect/Cause";
import * as Data from "effect/Data";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type { FileSystem } from "effect/FileSystem";
import * as Format from "../../domain/views/Format.ts";
import * as Summary from "../../domain/checkpoint/Summary.ts";
import { type ModelClient, ModelStalled } from "../../services/ModelClient.ts";
import type { PiSession } from "../../services/PiSession.ts";
import { Progress } from "../../services/Progress.ts";
import type { Subagent } from "../../services/Subagent.ts";
import { explain } from "./ask.ts";
import { onePass } from "./onePass.ts";
import { verify } from "../verifier/verify.ts";

/** `refused`: Pi's own request may fare better. `unusable`: the model wrote junk or stalled, and would for Pi too. */
export class SummaryFailed extends Data.TaggedError("SummaryFailed")<{
  readonly kind: "refused" | "unusable";
  readonly message: string;
}> {}

export type ChainServices = PiSession | ModelClient | Subagent | FileSystem;

export const summarize = Effect.fnUntraced(function* (
  task: Summary.Task,
): Effect.fn.Return<Summary.Summary, SummaryFailed, ChainServices> {
  const progress = yield* Progress;
  const { summarizer, totalTimeoutMs } = task.config;
  if (summarizer === "offline") return Summary.offline(task);
  const overdue = (): Effect.Effect<never, ModelStalled> =>
    Effect.fail(new ModelStalled({ message: `the compaction took over ${Format.seconds(totalTimeoutMs)}` }));

  yield* progress.stage("summarizing");
  const [spent, written] = yield* onePass(task).pipe(
    Effect.timeoutOrElse({ duration: totalTimeoutMs, orElse: overdue }),
    Effect.mapError((error) => {
      const kind = error._tag === "UnusableReply" || error._tag === "ModelStalled" ? "unusable" : "refused";
      return new SummaryFailed({ kind, message: explain(error) });
    }),
    Effect.timed,
  );
  const draft: Summary.Summary = { rung: "one-pass", narrative: written.narrative };
  if (summarizer !== "verified") return draft;

  yield* progress.stage("verifying");
  yield* progress.drafted(draft);
  const keepDraft = (reason: string): Effect.Effect<Summary.Summary> =>
    Effect.as(
      progress.warn(
        `Verification failed, so the one-pass summary was used: ${Format.brief(reason, 300).replace(/\.$/, "")}.`,
      ),
      draft,
    );
  return yield* verify(task, written).pipe(
    Effect.timeoutOrElse({ duration: totalTimeoutMs - Duration.toMillis(spent), orElse: overdue }),
    Effect.map((narrative): Summary.Summary => ({ rung: "verified", narrative })),
    Effect.catch((error) => keepDraft(explain(error))),
    Effect.catchDefect((defect) => keepDraft(Cause.pretty(Cause.die(defect)))),
  );
});
