/**
 * The hooks for a move to another branch, by `/tree` or by a fork. They summarize the branch that is left if the user
 * wants that, and bring along what must still hold.
 */
import type { SessionBeforeTreeEvent, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Checkpoint from "../../domain/checkpoint/Checkpoint.ts";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import { EntryType, NAME } from "../../domain/Names.ts";
import * as Transcript from "../../domain/prompts/Transcript.ts";
import * as SessionFile from "../../domain/session/SessionFile.ts";
import { type KeptWords, VERSION } from "../../domain/session/Stored.ts";
import { totalOf } from "../../services/CompactionJob.ts";
import { historyOf, SessionFiles } from "../../services/History.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { carryOver } from "../carryOver.ts";
import { renderContents } from "../checkpoint.ts";
import { takeCommit } from "../commit.ts";
import { dropJob, recordAbandonedJob, summarizeFor } from "../job.ts";
import { loadSettings, sync } from "../refresh.ts";
import { measureContext } from "../situation.ts";
import { taskOn } from "../summary/prepare.ts";

export interface BranchSummary {
  readonly summary: string;
  readonly details: unknown;
  readonly usage: ReturnType<typeof totalOf>;
}

/** The share of a checkpoint's budget for this summary. The branch that is entered may have a checkpoint too. */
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
  // A copy, since the filters for dropped and forgotten text change this array for Pi's own summary.
  const entries = [...entriesToSummarize];
  yield* run.update(() => ({ departure: { entries, said: [], words: "" } }));
  yield* loadSettings();
  const situation = yield* measureContext();
  if (!userWantsSummary || !situation.config.enabled || entries.length === 0) return undefined;

  const left = new Set(entries.map(({ id }) => id));
  const span = (yield* historyOf(situation.snapshot.branch())).filter(({ id }) => left.has(id));
  // The branch that is left has no latest request any more, and its pins are not in force.
  const all = Checkpoint.contentsOf(entries, span, undefined, undefined, situation.snapshot.cwd);
  const contents = { ...all, conversation: { ...all.conversation, request: [] }, pins: [] };
  const said = all.conversation.items
    .filter(({ type }) => type === "user")
    .map(({ question, text }) => (question ? `[asked by the agent: ${JSON.stringify(question)}]\n${text}` : text));
  const { text: words } = yield* renderContents(situation, span, contents, { share: SHARE });
  yield* run.update(() => ({ departure: { entries, said, words } }));
  if (situation.config.summarizer === "pi" || replaceInstructions || span.length === 0) return undefined;

  // Pi's own summary is worth a try only if the branch fits its one request.
  const urgency = { mustShrink: true, canLeaveToPi: Transcript.tokensIn(span) < situation.budget.hardLimit };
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

/**
 * `session_tree`. `summary` is that of the branch that was left, if there is one. Any job is dropped, since it may have
 * read that branch.
 */
export const afterNavigation = Effect.fn("afterNavigation")(function* (
  branch: ReadonlyArray<SessionEntry>,
  all: ReadonlyArray<SessionEntry>,
  summary: { readonly id: string; readonly details?: unknown } | undefined,
) {
  const run = yield* RunState;
  const reporter = yield* Reporter;
  const session = yield* PiSession;
  const { departure: left } = yield* run.update(() => ({ departure: undefined, lastRequest: undefined, unsaved: [] }));
  const commit = yield* takeCommit;
  if (commit?.job) yield* recordAbandonedJob(commit.job, "dropped", "the branch changed");
  yield* dropJob("the branch changed");
  yield* reporter.status(undefined);
  if (summary && left && left.said.length > 0) {
    const isOwn = Predicate.hasProperty(summary.details, "format") && summary.details.format === NAME;
    const words: KeptWords = { version: VERSION, id: summary.id, text: isOwn ? "" : left.words, said: left.said };
    yield* session.append(EntryType.words, words);
  }
  yield* carryOver(branch, left?.entries ?? [], all);
  yield* sync();
});

/** The file of the session that was forked, or its branch if it has no file. */
export type Parent = string | ReadonlyArray<SessionEntry>;

/**
 * `session_start` in a new fork. Its `branch` lacks what came after the fork point in the `parent`, so the forgets,
 * masks and pins that still apply are copied from there.
 */
export const afterFork = Effect.fn("afterFork")(function* (branch: ReadonlyArray<SessionEntry>, parent: Parent) {
  const sessionFiles = yield* SessionFiles;
  if (typeof parent !== "string") return yield* carryOver(branch, parent, parent);
  const reporter = yield* Reporter;
  yield* sessionFiles.read(parent).pipe(
    Effect.flatMap((session) => carryOver(branch, SessionFile.branchOf(session), session.entries)),
    Effect.catchTag("SessionUnreadable", () =>
      reporter.notify(
        `${parent} cannot be read, so text that was forgotten after this point is not forgotten here.`,
        "warning",
      ),
    ),
  );
});
