/**
 * `/compaction drop`, and the part of `undo` that takes a drop back. Both append one entry, from which
 * `domain/visibility/Drops.ts` does the rest. A checkpoint is stored as text, so one that could quote the messages is
 * rendered again from the same notes. No model is asked.
 */
import * as Effect from "effect/Effect";
import * as Conversation from "../../domain/checkpoint/Conversation.ts";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import * as Undo from "../../domain/checkpoint/Undo.ts";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Format from "../../domain/Format.ts";
import { EntryType, RECALL_TOOL } from "../../domain/Names.ts";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import * as Records from "../../domain/search/Records.ts";
import * as Branch from "../../domain/session/Branch.ts";
import { isCompaction } from "../../domain/session/Messages.ts";
import { compactionId, detailsIn, type Drop, VERSION } from "../../domain/session/Stored.ts";
import { TOOL_PREFIX } from "../../domain/views/ContextView.ts";
import * as Drops from "../../domain/visibility/Drops.ts";
import { CompactionJob, isBusy } from "../../services/CompactionJob.ts";
import { historyOf } from "../../services/History.ts";
import { PiSession } from "../../services/PiSession.ts";
import { renderCheckpoint } from "../checkpoint.ts";
import { dropJob } from "../job.ts";
import { refuse } from "../notices.ts";
import { sync } from "../refresh.ts";
import { measureContext, type Situation } from "../situation.ts";
import { revise, undo as undoCompaction } from "./revise.ts";

type Ids = ReadonlyArray<string>;

/** Whether one of `ids` is older than the latest compaction, whose checkpoint could then quote or mention it. */
const isCovered = ({ snapshot, size }: Situation, ids: Ids): boolean => {
  const { previous } = size;
  if (!previous || previous.summary === AgentNotes.nothingRemoved) return false;
  const all = snapshot.branch().map(({ id }) => id);
  return !new Set(ids).isSubsetOf(new Set(all.slice(all.lastIndexOf(previous.id))));
};

const renderAgain = Effect.gen(function* () {
  const situation = yield* measureContext();
  const { snapshot, size } = situation;
  const compaction = size.previous;
  const written = Notes.writtenIn(snapshot.branch(), compaction);
  // A summary of Pi's quotes nothing, unless the user's words were stored to go with it.
  const isOurs = detailsIn(compaction) !== undefined || ContextSize.wordsBeside(snapshot.context).size > 0;
  if (!compaction || !written || !isOurs) return;
  const cut = compaction.firstKeptEntryId;
  // A request that came since is still in the context, and quoting it would make the checkpoint larger.
  const original = snapshot
    .branch()
    .filter(isCompaction)
    .findLast((entry) => detailsIn(entry)?.revision !== "drop");
  const { text } = yield* renderCheckpoint(situation, cut, written, { asOf: compactionId(original) });
  if (text === compaction.summary) return;
  if (!snapshot.canCommit)
    return yield* refuse("Nothing was changed: this version of Pi lets no extension change the checkpoint.");
  yield* revise(compaction, { revision: "drop", cut, written }, text);
});

/** Drops the messages `ids`, or puts them back. If the checkpoint cannot be rendered again, the change is undone. */
const change = Effect.fnUntraced(function* (before: Situation, ids: Ids, dropped: boolean) {
  const session = yield* PiSession;
  const jobs = yield* CompactionJob;
  const record = (isDropped: boolean): Effect.Effect<void> =>
    session.append(EntryType.drop, { version: VERSION, ids, dropped: isDropped } satisfies Drop);
  if (isBusy(yield* jobs.state))
    return yield* refuse("A compaction is running right now. Try again when it has finished.");
  yield* dropJob("the history that it covered has changed");
  yield* record(dropped);
  if (isCovered(before, ids)) yield* Effect.onError(renderAgain, () => record(!dropped));
  return yield* sync();
});

/** How many tokens the messages `ids` and the checkpoint have lost, counted as `/compaction context` counts them. */
const tokensFreed = (before: ContextSize.ContextSize, after: ContextSize.ContextSize, ids: Ids): number => {
  const wanted = new Set(ids);
  const part = ({ items, checkpoint, scale }: ContextSize.ContextSize): number =>
    (checkpoint + ContextSize.tokensOf(items.filter(({ id }) => wanted.has(id)))) / scale;
  const whole = before.fixed + (before.checkpoint + ContextSize.tokensOf(before.items)) / before.scale;
  return ((part(before) - part(after)) * ContextSize.shown(before)) / Math.max(1, whole);
};

const quoted = (ids: Ids): string => Format.brief(ids.map((id) => `"${Format.brief(id, 40)}"`).join(", "), 200);

export const drop = Effect.fn("drop")(function* (typed: Ids) {
  const session = yield* PiSession;
  const before = yield* sync();
  const branch = before.snapshot.branch();
  const handedOver = new Set(Conversation.handedOver(branch).map(({ id }) => id));
  // A search shows a handed-over message with its session before its id.
  const asked = typed.map((id) => (handedOver.has(Records.entryOf(id)) ? Records.entryOf(id) : id));
  const tool = asked.find((id) => id.startsWith(TOOL_PREFIX))?.slice(TOOL_PREFIX.length);
  if (tool)
    return yield* refuse(
      `Only messages can be dropped. To go without this tool, start Pi with --exclude-tools ${Format.brief(tool, 60)}.`,
    );
  const lines = yield* historyOf(branch);
  const known = new Set(lines.map(({ id }) => id)).union(handedOver);
  const unknown = asked.filter((id) => !known.has(id));
  if (unknown.length > 0)
    return yield* refuse(
      `Nothing was dropped: no message of this session has the id ${quoted(unknown)}. /compaction context and /compaction search list ids.`,
    );
  const chosen = new Set(asked).difference(Drops.on(branch));
  if (chosen.size === 0) return `Already dropped: ${quoted(asked)}.`;
  const [summarized] = Branch.splitAt(branch, lines, before.size.previous?.firstKeptEntryId);
  const ids = [...chosen, ...Conversation.twinsOf(branch, summarized, chosen)];

  const after = yield* change(before, ids, true);
  const freed = tokensFreed(before.size, after.size, ids);
  const inContext = new Set(before.size.items.map(({ id }) => id));
  return [
    `Dropped ${Format.counted(ids.length, "message")}: ${freed >= 1 ? `about ${Format.tokens(freed)}` : "no"} tokens freed.`,
    "/compaction undo takes it back.",
    ids.some((id) => !inContext.has(id)) && "The summary may still tell of it: /compaction edit corrects that.",
    !(yield* session.hasTool(RECALL_TOOL)) && `The model cannot look it up, because ${RECALL_TOOL} is turned off.`,
  ]
    .filter(Boolean)
    .join(" ");
});

/** `/compaction undo` takes back the newest drop, compaction, redo or edit. */
export const undo = Effect.fn("undo")(function* () {
  const before = yield* sync();
  const ids = Undo.newestDrop(before.snapshot.branch());
  if (!ids) return yield* undoCompaction();
  yield* change(before, ids, false);
  return `Undone. ${Format.counted(ids.length, "dropped message")} ${ids.length === 1 ? "is" : "are"} back from the next request.`;
});
