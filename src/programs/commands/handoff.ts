/**
 * `handoff` and `export`. Both summarize the whole branch up to its newest turn. A handoff puts the checkpoint into a
 * new session, and an export writes it to a file.
 */
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as DateTime from "effect/DateTime";
import * as Effect from "effect/Effect";
import { FileSystem } from "effect/FileSystem";
import type { PlatformError } from "effect/PlatformError";
import * as Checkpoint from "../../domain/checkpoint/Checkpoint.ts";
import * as HandedOver from "../../domain/checkpoint/HandedOver.ts";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import * as Format from "../../domain/Format.ts";
import { EntryType } from "../../domain/Names.ts";
import { isFromUser } from "../../domain/session/Messages.ts";
import { UNSAVED } from "../../domain/session/Snapshot.ts";
import { detailsIn, forgetIn, Handoff, handoffIn, type Pin, total, VERSION } from "../../domain/session/Stored.ts";
import * as Markdown from "../../domain/views/Markdown.ts";
import * as Forgotten from "../../domain/visibility/Forgotten.ts";
import { totalOf } from "../../services/CompactionJob.ts";
import { History } from "../../services/History.ts";
import { PiSession, type Upcoming } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { compactionEntry, renderCheckpoint, renderContents } from "../checkpoint.ts";
import { bookUsage, summarizeFor } from "../job.ts";
import { refuse } from "../notices.ts";
import { learnMasks } from "../refresh.ts";
import { redactorIfNeeded } from "../secrets.ts";
import { measureContext } from "../situation.ts";
import { taskFor } from "../summary/prepare.ts";

/** A placeholder entry after the newest one, so that a cut before it keeps nothing. It is never saved. */
const END: Upcoming = { type: "custom", customType: EntryType.origin, data: undefined };

const lastMessage = (branch: ReadonlyArray<SessionEntry>): string | undefined =>
  branch.findLast(({ type }) => type === "message")?.id;

/** Summarizes the branch up to its newest turn. If no model can write a summary, the earlier summary is used. */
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

  // The session is read again, since a pin may have been made meanwhile. A prompt, a `!` command or another extension's
  // run would be missing from the summary, so after one of those the command is refused.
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

// `/compaction handoff`: a compaction of the whole branch, whose entry goes into a new session. The conversation, the
// pins and the episodes are stored there too, so that the new session's own checkpoints can go on from them.

export const handoff = Effect.fn("handoff")(function* (goal: string | undefined) {
  const history = yield* History;
  const session = yield* PiSession;
  const sessionFile = yield* session.file;
  const { situation, drafts, cut, written, rung, remark } = yield* summarizeBranch("handoff", goal);
  const branch = situation.snapshot.branch();
  const lines = yield* history.read(branch);
  const contents = Checkpoint.contentsOf(branch, lines, cut, written, situation.snapshot.cwd);
  const rendered = yield* renderContents(situation, lines, contents);

  // The new branch has no earlier compaction to read the episodes from, and no span that is still to be summarized.
  const { uncoveredFrom: _left, ...notes } = written;
  const earlier = Notes.of(branch, { ...written, narrative: "" }, lines).episodes;
  const compaction = yield* compactionEntry(
    { cut, rung, written: { ...notes, earlier, follows: null } },
    rendered,
    situation.size,
    drafts,
  );

  const origin: Handoff = {
    version: VERSION,
    ...(sessionFile && { file: sessionFile }),
    leaf: branch.findLast(({ id }) => !id.startsWith(UNSAVED))?.id ?? "",
    ...(branch.some((entry) => forgetIn(entry) || handoffIn(entry)?.hasForgotten) && { hasForgotten: true }),
    words: [],
  };
  const pins = contents.pins.map((text): Pin => ({ version: VERSION, text, pinned: true }));
  const forgets = Forgotten.on(branch);
  const messages = HandedOver.messagesOf(branch, lines);
  const hide = yield* redactorIfNeeded(situation.config, lines, [messages, contents]);
  const size = Format.tokens(total(compaction.details.receipt.after));
  const isStarted = yield* session.newSession({
    messages: hide(messages),
    entries: [
      {
        customType: EntryType.origin,
        data: { ...origin, conversation: hide(HandedOver.conversationOf(contents.conversation)) },
      },
      ...pins.map((pin) => ({ customType: EntryType.pin, data: hide(pin) })),
      ...forgets.map((data) => ({ customType: EntryType.forget, data })),
    ],
    compaction,
    tokensBefore: situation.used,
    prompt: goal,
    notice: [
      `This is a new session, which goes on from a checkpoint: ${size} tokens in place of ${Format.tokens(situation.used)}.`,
      sessionFile && "The model can still search the old one, and /resume opens it.",
      remark,
      goal && !situation.snapshot.headless && "Your goal is in the editor: Enter sends it.",
    ]
      .filter(Boolean)
      .join(" "),
  });
  return isStarted ? undefined : yield* refuse("No handoff: another extension did not let Pi start a new session.");
});

// `/compaction export`: the checkpoint of the whole branch, written to a new file as a document.

/** The first of `checkpoint-DAY.md`, `checkpoint-DAY-2.md` and so on that is not in `taken`. */
const freeName = (taken: ReadonlyArray<string>, day: string): string => {
  let name = `checkpoint-${day}.md`;
  for (let n = 2; taken.includes(name); n++) name = `checkpoint-${day}-${n}.md`;
  return name;
};

/** The system's error message names the cause, such as a full disk, where Effect's says only "Unknown". */
const causeOf = ({ reason, message }: PlatformError): string =>
  reason.cause instanceof Error ? reason.cause.message : message;

export const exportTo = Effect.fn("export")(
  function* (typed: string | undefined) {
    const fs = yield* FileSystem;
    const session = yield* PiSession;
    const { cwd } = yield* session.snapshot();
    const day = DateTime.formatIsoDate(DateTime.setZone(yield* DateTime.now, DateTime.zoneMakeLocal()));
    const name = typed ?? freeName(yield* fs.readDirectory(cwd), day);
    const path = resolve(cwd, name.replace(/^~(?=[\\/]|$)/, homedir));
    // The name is checked before the summary is paid for.
    if (yield* fs.exists(path)) return yield* refuse(`Not exported: ${name} already exists. Give another name.`);
    if (!(yield* fs.exists(dirname(path)))) return yield* refuse(`Not exported: there is no folder ${dirname(name)}.`);

    const { situation, cut, written, remark } = yield* summarizeBranch("export", undefined);
    const config = { ...situation.config, redactSecrets: true };
    const { parts } = yield* renderCheckpoint({ ...situation, config }, cut, written, { canRecall: false });
    // A failed write leaves no half file. A file that someone else made meanwhile is not ours to remove.
    yield* fs
      .writeFileString(path, Markdown.of(parts, basename(resolve(cwd)), day), { flag: "wx" })
      .pipe(
        Effect.tapError(({ reason }) =>
          reason._tag === "AlreadyExists" ? Effect.void : Effect.ignore(fs.remove(path)),
        ),
      );
    return `Wrote ${path}, with the secrets that could be found redacted. Read it before you share it. ${remark}`.trim();
  },
  Effect.catchTag("PlatformError", (error) => refuse(`Not exported: ${Format.clause(causeOf(error))}.`)),
);
