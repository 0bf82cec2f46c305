/** Summarizes the branch that `/tree` leaves, in the form of a checkpoint, so that what was said there is kept too. */
import type { SessionBeforeTreeEvent } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Contents from "../../domain/checkpoint/Contents.ts";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import { NAME } from "../../domain/Names.ts";
import * as Transcript from "../../domain/prompts/Transcript.ts";
import { totalOf } from "../../services/CompactionJob.ts";
import { linesOf } from "../../services/History.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { renderContents } from "../commit/checkpoint.ts";
import { measureContext } from "../decide/measureContext.ts";
import { summarizeFor } from "../job/summarizeFor.ts";
import { loadSettings } from "../refresh.ts";
import { taskOn } from "../summary/prepare.ts";

export interface BranchSummary {
  readonly summary: string;
  readonly details: unknown;
  readonly usage: ReturnType<typeof totalOf>;
}

/** Of a checkpoint's budget, since the branch that is entered may have a checkpoint too. */
const SHARE = 0.7;

/** `session_before_tree`: the summary of the branch that is left, or nothing, which lets Pi write its own. */
export const beforeNavigation = Effect.fn("beforeNavigation")(function* ({
  entriesToSummarize,
  userWantsSummary,
  customInstructions: instructions,
  replaceInstructions,
}: SessionBeforeTreeEvent["preparation"]) {
  const reporter = yield* Reporter;
  const run = yield* RunState;
  // A copy, since the filter changes this array for Pi's own summary.
  const entries = [...entriesToSummarize];
  yield* run.update(() => ({ departure: { entries, said: [], words: "" } }));
  yield* loadSettings();
  const situation = yield* measureContext();
  if (!userWantsSummary || !situation.config.enabled || entries.length === 0) return undefined;

  const left = new Set(entries.map(({ id }) => id));
  const span = (yield* linesOf(situation.snapshot.branch())).filter(({ id }) => left.has(id));
  // The branch that is left has no latest request any more, and its pins are not in force.
  const all = Contents.of(entries, span, undefined, undefined, situation.snapshot.cwd);
  const contents = { ...all, conversation: { ...all.conversation, request: [] }, pins: [] };
  const said = all.conversation.items
    .filter(({ type }) => type === "user")
    .map(({ question, text }) => (question ? `[asked by the agent: ${JSON.stringify(question)}]\n${text}` : text));
  const { text: words } = yield* renderContents(situation, span, contents, { share: SHARE });
  yield* run.update(() => ({ departure: { entries, said, words } }));
  if (situation.config.summarizer === "pi" || replaceInstructions || span.length === 0) return undefined;

  // Pi's own summary is worth a try only if the branch fits its one request.
  const urgency = { mustShrink: true, canLeaveToPi: Transcript.tokensIn(span) < situation.budget.hard };
  const task = taskOn(situation, { lines: span, span, tail: [], cut: "", previous: undefined, instructions });
  const result = yield* Effect.option(summarizeFor("/tree", situation, urgency, task));
  if (Option.isNone(result)) return undefined;
  const { summary, job } = result.value;
  if (job.warnings.length > 0) yield* reporter.notify(job.warnings.join(" "), "warning");
  const range = { from: span[0]?.id ?? "", to: span.at(-1)?.id ?? "" };
  const notes = Notes.of([], { narrative: summary.narrative.text, span: range });
  const { text, readFiles, modifiedFiles } = yield* renderContents(
    situation,
    span,
    { ...contents, notes },
    { share: SHARE },
  );
  return {
    summary: text,
    details: { format: NAME, readFiles, modifiedFiles },
    usage: totalOf(job.spent),
  } satisfies BranchSummary;
});
