/** `undo`, `redo` and `edit`. Each appends a compaction that replaces the one in force, and rewrites nothing. */
import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import * as Undo from "../../domain/checkpoint/Undo.ts";
import * as Format from "../../domain/Format.ts";
import { relaxed } from "../../domain/policy/Decision.ts";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import * as Branch from "../../domain/session/Branch.ts";
import { isCompaction } from "../../domain/session/Messages.ts";
import { isSelfHosted } from "../../domain/session/Models.ts";
import { compactionId, detailsIn, handoffIn } from "../../domain/session/Stored.ts";
import { CompactionJob, isBusy, totalOf } from "../../services/CompactionJob.ts";
import { historyOf } from "../../services/History.ts";
import { Editor, Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { type Change, compactionEntry, renderCheckpoint } from "../checkpoint.ts";
import { commit, offerFrom } from "../commit.ts";
import { bookUsage, dropJob, summarizeFor } from "../job.ts";
import { CommandRefused, inBackground, refuse } from "../notices.ts";
import { sync } from "../refresh.ts";
import { measureContext } from "../situation.ts";
import { taskOn } from "../summary/prepare.ts";

/**
 * The compaction in force, or a refusal if there is none to change. A compaction entry that only records that all
 * others were undone does not count.
 */
const inForce = Effect.fnUntraced(function* (verb: string) {
  const jobs = yield* CompactionJob;
  if (isBusy(yield* jobs.state))
    return yield* refuse("A compaction is running right now. Try again when it has finished.");
  const situation = yield* measureContext();
  if (!situation.snapshot.canCommit)
    return yield* refuse(`This version of Pi lets no extension write a compaction, so there is no ${verb}. Use /tree.`);
  const compaction = situation.size.previous;
  const written = Notes.writtenIn(situation.snapshot.branch(), compaction);
  if (!compaction || !written || compaction.summary === AgentNotes.nothingRemoved)
    return yield* refuse(`There is nothing to ${verb}: the model sees the whole conversation.`);
  return { situation, compaction, written };
});

/**
 * Commits `change` in place of `compaction`. If `text` is given, it is the checkpoint instead of the rendered one.
 * Returns what the checkpoint had no room for.
 */
export const revise = Effect.fn("revise")(function* (
  compaction: CompactionEntry,
  change: Omit<Change, "rung"> & Partial<Change>,
  text?: string,
) {
  const jobs = yield* CompactionJob;
  const rendered = yield* renderCheckpoint(yield* measureContext(), change.cut, change.written);
  const now = yield* measureContext();
  if (compactionId(now.size.previous) !== compactionId(compaction)) {
    yield* bookUsage(change.job?.spent ?? [], "Summary not used: the context was compacted meanwhile");
    return yield* refuse(
      `The checkpoint was replaced meanwhile, so nothing was changed. Run /compaction ${change.revision} again.`,
    );
  }
  const rung = detailsIn(compaction)?.receipt.rung ?? "pi";
  const entry = yield* compactionEntry({ rung, ...change }, { ...rendered, text: text ?? rendered.text }, now.size);
  const { used, budget } = yield* measureContext([entry]);
  if (change.cut !== compaction.firstKeptEntryId && used >= budget.hardLimit) {
    const [needed, room, over] = [used, budget.hardLimit, used - budget.hardLimit].map(Format.tokens);
    return yield* refuse(
      `Not undone: the context would be about ${needed} tokens, ${over} over the ${room} that this model has room for. Switch to a model with a larger window, or use /compaction search.`,
    );
  }
  yield* dropJob("the history that it covered has changed");
  const offer = yield* offerFrom(now, "manual");
  const isFree = yield* jobs.begin({ _tag: "Committing", offer, job: change.job });
  if (!isFree) yield* bookUsage(change.job?.spent ?? [], "Summary not used: a compaction began meanwhile");
  const whyNot = isFree ? yield* commit(entry, now) : "a compaction began meanwhile";
  if (whyNot) return yield* refuse(`Nothing was changed: ${Format.clause(whyNot)}.`);
  yield* sync();
  return rendered.omitted;
});

/** Renders the checkpoint in force again from the same summary, after an unforget. `undo` skips such a revision. */
export const renderAgain = Effect.fnUntraced(function* () {
  const { compaction, written } = yield* inForce("restore");
  yield* revise(compaction, { revision: "forget", cut: compaction.firstKeptEntryId, written });
});

const handedOver = (verb: string): Effect.Effect<never, CommandRefused> =>
  refuse(`There is nothing to ${verb}: this checkpoint came with a handoff. /resume opens the earlier session.`);

export const undo = Effect.fnUntraced(function* () {
  const { situation, compaction } = yield* inForce("undo");
  const branch = situation.snapshot.branch();
  const earlier = Undo.target(branch);
  if (!earlier && branch.some(handoffIn)) return yield* handedOver("undo");
  const cut = earlier?.firstKeptEntryId ?? branch[0]?.id ?? "";
  const written = Notes.writtenIn(branch, earlier) ?? { narrative: "", follows: null };
  yield* revise(compaction, { revision: "undo", cut, written }, earlier ? undefined : AgentNotes.nothingRemoved);
  if (cut === compaction.firstKeptEntryId) return "Undone. The summary is as it was before its last change.";
  const { used } = yield* measureContext();
  return `Undone. From its next request the model has the earlier context again, with your later work and pins: about ${Format.tokens(used)} tokens.`;
});

export const redo = Effect.fnUntraced(function* (instructions: string | undefined) {
  const reporter = yield* Reporter;
  const run = yield* RunState;
  const { situation, compaction, written } = yield* inForce("redo");
  if (situation.config.summarizer === "offline")
    return yield* refuse(
      'No summary can be written, because the summarizer setting is "offline". Change it, or write one yourself with /compaction edit.',
    );
  if (situation.mode === "blocking" && isSelfHosted(situation.snapshot.model) && (yield* run.current).isRunning)
    return yield* refuse("This model takes one request at a time. Run /compaction redo when the agent has stopped.");

  const branch = situation.snapshot.branch();
  const cut = compaction.firstKeptEntryId;
  // A handoff's compaction keeps no entry, and so names itself as the first.
  if (branch.some(handoffIn) && cut === branch.find(isCompaction)?.id) return yield* handedOver("redo");
  const lines = yield* historyOf(branch);
  const [before, tail] = Branch.splitAt(branch, lines, cut);
  const from = written.uncoveredFrom ?? written.span?.from ?? cut;
  const [older, span] = Branch.splitAt(branch, before, from);
  const earlier = branch.filter(isCompaction).find(({ id }) => id === written.follows);
  const previous = older.length > 0 ? Notes.writtenIn(branch, earlier)?.narrative : undefined;

  const work = Effect.gen(function* () {
    const subject = { lines, span, tail: Branch.withoutUnsent(tail), cut, previous, instructions };
    const { summary, job } = yield* summarizeFor("redo", situation, relaxed, taskOn(situation, subject));
    const { uncoveredFrom: _covered, ...chain } = written;
    const redone = { ...chain, narrative: summary.narrative.text, span: { from, to: span.at(-1)?.id ?? from } };
    yield* revise(compaction, { revision: "redo", cut, written: redone, rung: summary.rung, job });
    const done = `The summary was written again for ${Format.dollars(totalOf(job.spent).cost.total)}. /compaction show displays it.`;
    const wasEdited = detailsIn(compaction)?.revision === "edit";
    const replaced = wasEdited ? ["It replaces your edits, except those to what earlier compactions wrote."] : [];
    yield* reporter.notify([done, ...replaced, ...job.warnings].join(" "), "info");
  }).pipe(
    Effect.catchTag("NoSummary", ({ message }) =>
      refuse(
        `No new summary was written, so the old one stands: ${Format.clause(message)}. Run /compaction redo to try again.`,
      ),
    ),
  );
  if (!situation.snapshot.headless)
    yield* reporter.notify(
      "Writing the last summary again from the history. The old one stands until that is done.",
      "info",
    );
  yield* inBackground(work, situation.snapshot);
  return undefined;
});

export const edit = Effect.fnUntraced(function* () {
  const editor = yield* Editor;
  if (!editor.isAvailable)
    return yield* refuse("There is no editor in this mode. Open the session in Pi's terminal to edit the summary.");
  const opened = yield* inForce("edit");
  const notes = Notes.of(opened.situation.snapshot.branch(), opened.written);
  const original = Notes.toText(notes);

  const text = yield* editor.edit("The summary. Your messages, pins and file lists are kept apart from it.", original);
  if (text === undefined || text.trim() === original.trim()) return "The summary is unchanged.";
  const now = yield* inForce("edit");
  const written = Notes.fromText(text, opened.written, notes);
  if (compactionId(now.compaction) !== compactionId(opened.compaction))
    return yield* refuse(
      `The context was compacted again while you edited, so nothing was saved. Run /compaction edit again. Your text was:\n${text}`,
    );
  const omitted = yield* revise(now.compaction, { revision: "edit", cut: now.compaction.firstKeptEntryId, written });
  const cut = omitted.filter((what) => /episode|state/.test(what));
  return `Saved. The model sees your version from its next request, and later summaries start from it.${cut.length > 0 ? ` For lack of room, ${cut.join(" and ")} is left out, but searchable.` : ""}`;
});
