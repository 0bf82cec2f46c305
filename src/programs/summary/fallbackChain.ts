/**
 * How a summary is written: by the best of four methods that works. These are a verified summary, a one-pass summary,
 * Pi's own summary, and a checkpoint that needs no model. The policy says how far down the chain may go.
 */
import * as Clock from "effect/Clock";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type { FileSystem } from "effect/FileSystem";
import * as Conversation from "../../domain/checkpoint/Conversation.ts";
import type { Narrative } from "../../domain/checkpoint/Narrative.ts";
import * as Format from "../../domain/Format.ts";
import { type ChainResult, relaxed, type SummaryFailure, type Urgency } from "../../domain/policy/Decision.ts";
import * as Quotations from "../../domain/prompts/Quotations.ts";
import * as Summary from "../../domain/prompts/Summary.ts";
import * as Messages from "../../domain/session/Messages.ts";
import * as Stored from "../../domain/session/Stored.ts";
import { History } from "../../services/History.ts";
import type { ModelClient } from "../../services/ModelClient.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Progress } from "../../services/Progress.ts";
import type { SecretScanner } from "../../services/SecretScanner.ts";
import type { Subagent } from "../../services/Subagent.ts";
import { scanHistory } from "../secrets.ts";
import { explain, internalError, within } from "./ask.ts";
import { onePass } from "./onePass.ts";
import { verify } from "./verify.ts";

/**
 * `notes` with a mark on each quotation that the branch does not bear out. The whole branch is searched, and not only
 * the span, because the summary's state may quote any part of it.
 */
export const checkQuotations = Effect.fn("checkQuotations")(function* (
  { brief, previous }: Summary.Task,
  notes: string,
) {
  const session = yield* PiSession;
  const history = yield* History;
  const snapshot = yield* Effect.orElseSucceed(session.snapshot(), () => undefined);
  if (!snapshot) return notes;
  const branch = snapshot.branch();
  const lines = Quotations.hasAny(notes) ? yield* history.read(branch) : [];
  return Quotations.checked(notes, {
    // The system prompt holds the user's AGENTS.md.
    byUser: () => [
      ...Conversation.allIn(branch, lines).flatMap(({ type, text }) => (type === "user" ? text : [])),
      ...Stored.pinsOn(branch),
      brief.instructions ?? "",
      snapshot.systemPrompt,
    ],
    byAnyone: () => [...lines.map(({ message }) => Messages.body(message)), previous?.text ?? ""],
  });
});

export class SummaryFailed extends Data.TaggedError("SummaryFailed")<SummaryFailure> {}

export type ChainServices = PiSession | ModelClient | Subagent | History | SecretScanner | FileSystem;

/**
 * Tries the four methods in order, and returns the summary to commit or the reason why there is none. `urgency` is read
 * again when the model fails, because the context may have filled up while it worked.
 */
export const fallbackChain = Effect.fn("fallbackChain")(function* (
  task: Summary.Task,
  urgency: Effect.Effect<Urgency> = Effect.succeed(relaxed),
): Effect.fn.Return<ChainResult, never, ChainServices> {
  const { recentFailure } = yield* urgency;
  const modelSummary = recentFailure ? Effect.fail(new SummaryFailed(recentFailure)) : summarize(task);
  return yield* modelSummary.pipe(
    Effect.map((summary): ChainResult => ({ _tag: "Commit", summary })),
    Effect.catch((failure) => Effect.flatMap(urgency, (now) => pisOwn(failure, now))),
    Effect.catch((failure) => Effect.flatMap(urgency, (now) => offline(task, failure, now))),
    Effect.catch((failure) => Effect.succeed<ChainResult>({ _tag: "Decline", failure })),
  );
});

/**
 * The first two methods, within any `totalTimeoutMs`: the verified summary, or else the one-pass summary that it
 * started from. Each request in them has the stall and request timeouts and the retry schedules of `ask.ts`.
 */
export const summarize = Effect.fn("summarize")(function* (
  task: Summary.Task,
): Effect.fn.Return<Summary.Summary, SummaryFailed, ChainServices> {
  const progress = yield* Progress;
  const { summarizer, totalTimeoutMs } = task.config;
  if (summarizer === "offline") return Summary.offline(task);
  const inTime = within("the compaction", totalTimeoutMs, yield* Clock.currentTimeMillis);

  yield* progress.stage("summarizing");
  const written = yield* onePass(task).pipe(
    inTime,
    Effect.mapError((error) => {
      const kind = error._tag === "UnusableReply" || error._tag === "ModelStalled" ? "unusable" : "refused";
      return new SummaryFailed({ kind, message: explain(error) });
    }),
    Effect.catchDefect((defect) => new SummaryFailed({ kind: "refused", message: internalError(defect) })),
  );
  const asOf = [...task.span, ...task.tail].findLast(({ message }) => message.role !== "toolResult")?.id;
  // Notes may quote a password without the URL that marks it as one, so the span's secrets are looked for in them.
  const redactorFor = yield* scanHistory(task.config, task.span);
  const finish = Effect.fnUntraced(function* (rung: Summary.Summary["rung"], { text }: Narrative) {
    const hide = yield* redactorFor(text);
    return { rung, asOf, narrative: { text: hide(yield* checkQuotations(task, text)) } };
  });
  const draft = yield* finish("one-pass", written.narrative);
  if (summarizer !== "verified") return draft;

  yield* progress.stage("verifying");
  yield* progress.drafted(draft);
  return yield* verify(task, written).pipe(
    inTime,
    Effect.flatMap((narrative) => finish("verified", narrative)),
    Effect.mapError(explain),
    Effect.catchDefect((defect) => Effect.fail(internalError(defect))),
    Effect.catch((reason) =>
      Effect.as(
        progress.warn(`The summary could not be verified, and is used as first written: ${Format.clause(reason)}.`),
        draft,
      ),
    ),
  );
});

/** The third method. Pi's request differs from ours, so a provider that refused one may take the other. */
const pisOwn = (failure: SummaryFailed, { canLeaveToPi }: Urgency): Effect.Effect<ChainResult, SummaryFailed> =>
  failure.kind === "refused" && canLeaveToPi ? Effect.succeed({ _tag: "LeaveToPi", failure }) : Effect.fail(failure);

/** The last resort, which needs no model: a checkpoint of the earlier summary and of all that code quotes. */
const offline = Effect.fnUntraced(function* (task: Summary.Task, failure: SummaryFailed, { mustShrink }: Urgency) {
  const progress = yield* Progress;
  if (!mustShrink) return yield* failure;
  yield* progress.warn(
    `No summary could be written (${Format.clause(failure.message)}), so the context was compacted without a new one. Your messages are still quoted, and the next summary will cover the gap.`,
  );
  return { _tag: "Commit", summary: Summary.offline(task) } satisfies ChainResult;
});
