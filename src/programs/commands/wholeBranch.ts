import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import * as Format from "../../domain/Format.ts";
import { EntryType } from "../../domain/Names.ts";
import { isFromUser } from "../../domain/session/Messages.ts";
import { detailsIn, type Rung } from "../../domain/session/Stored.ts";
import { totalOf } from "../../services/CompactionJob.ts";
import { PiSession, type Upcoming } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { measureContext, type Situation } from "../decide/measureContext.ts";
import { bookUsage } from "../job/abandon.ts";
import { summarizeFor } from "../job/summarizeFor.ts";
import { learnMasks } from "../request/masks.ts";
import { taskFor } from "../summary/prepare.ts";
import { refuse } from "./CommandRefused.ts";

/** The notes on a whole branch, for a handoff or an export. */
/** Stands after the newest entry, so that a cut before it keeps nothing. It is never saved. */
const END: Upcoming = { type: "custom", customType: EntryType.origin, data: undefined };

export interface WholeBranch {
  readonly situation: Situation;
  /** What `situation` has beyond the session, and its id. */
  readonly drafts: ReadonlyArray<Upcoming>;
  readonly cut: string;
  readonly written: Notes.Written;
  readonly rung: Rung;
  /** What the user should know of the notes. */
  readonly remark: string;
}

const lastMessage = (branch: ReadonlyArray<SessionEntry>): string | undefined =>
  branch.findLast(({ type }) => type === "message")?.id;

/** Runs the job up to the newest turn. With no summarizer to be had, the earlier notes stand. */
export const summarizeBranch = Effect.fn("summarizeBranch")(function* (
  purpose: "handoff" | "export",
  goal: string | undefined,
) {
  const reporter = yield* Reporter;
  const session = yield* PiSession;
  const run = yield* RunState;
  if (!(yield* session.isIdle))
    return yield* refuse(`The agent is working. Run /compaction ${purpose} when it has stopped.`);
  yield* learnMasks;
  const { prompts, lastRequest } = yield* run.current;
  const drafts = [END];
  const before = yield* measureContext(drafts);
  const { snapshot, size } = before;
  const cut = snapshot.branch().at(-1)?.id ?? "";
  if (!snapshot.branch().some(isFromUser))
    return yield* refuse("This session is empty, so there is nothing to carry on.");
  const standing = Notes.writtenIn(snapshot.branch(), size.previous);
  if (standing && !size.items.some(({ message }) => message.role !== "custom")) {
    const rung = detailsIn(size.previous)?.receipt.rung ?? "pi";
    return { situation: before, drafts, cut, written: standing, rung, remark: "" };
  }

  const escape = snapshot.headless ? "" : " Escape stops it.";
  yield* reporter.notify(`Summarizing the session for the ${purpose}.${escape}`, "info");
  const task = taskFor(before, lastRequest, cut, goal && `The work goes on in a new session. Its goal: ${goal}`);
  const { summary, job } = yield* summarizeFor(purpose, before, { mustShrink: true, canLeaveToPi: false }, task).pipe(
    Effect.catchTag("NoSummary", ({ message }) =>
      refuse(`No ${purpose}: ${Format.clause(message)}. Nothing was changed.`),
    ),
  );
  yield* bookUsage(job.spent, `Summary for the ${purpose}`);

  // A pin may have been made meanwhile. A prompt, a `!` command or another extension's run would be missing from the notes.
  const situation = yield* measureContext(drafts);
  const branch = situation.snapshot.branch();
  const hasGoneOn = (yield* run.current).prompts !== prompts || lastMessage(branch) !== lastMessage(snapshot.branch());
  if (hasGoneOn || !(yield* session.isIdle))
    return yield* refuse(`No ${purpose}: the session went on meanwhile. Run /compaction ${purpose} again.`);
  const end = branch.at(-1)?.id ?? "";
  const written = Notes.after(branch, size.previous, summary, end);
  const { total: cost } = totalOf(job.spent).cost;
  const remark = [
    ...(summary.rung === "offline"
      ? ["No model summarized the latest work, so the summary ends before it."]
      : job.warnings),
    ...(cost > 0 ? [`The summary cost ${Format.dollars(cost)}.`] : []),
  ].join(" ");
  return { situation, drafts, cut: end, written, rung: summary.rung, remark };
});
