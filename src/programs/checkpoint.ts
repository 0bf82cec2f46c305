/**
 * Renders a checkpoint for the current model, with no secret in it, and builds the compaction entry and the receipt
 * around it. A job, a redo, an undo, an edit and a handoff all get their entry here.
 *
 * A checkpoint is the text that the model sees in place of the older messages: the summary, together with what code
 * quotes from the session. If Pi or another extension wrote the summary, the conversation is added beside it.
 */
import * as Effect from "effect/Effect";
import * as Checkpoint from "../domain/checkpoint/Checkpoint.ts";
import * as Notes from "../domain/checkpoint/Notes.ts";
import * as ContextSize from "../domain/context/ContextSize.ts";
import * as CutPoint from "../domain/context/CutPoint.ts";
import * as Format from "../domain/Format.ts";
import { EntryType, NAME, RECALL_TOOL } from "../domain/Names.ts";
import type { HistoryMessage } from "../domain/session/Branch.ts";
import type { Compaction } from "../domain/session/Pending.ts";
import {
  type Details,
  DETAILS_VERSION,
  detailsIn,
  type KeptWords,
  type Receipt,
  type Rung,
  VERSION,
  wordsIn,
} from "../domain/session/Stored.ts";
import { cautious } from "../domain/Tokens.ts";
import { type Job, totalOf } from "../services/CompactionJob.ts";
import { History } from "../services/History.ts";
import { PiSession, type Upcoming } from "../services/PiSession.ts";
import { RunState } from "../services/RunState.ts";
import { type Redactor, redactorIfNeeded } from "./secrets.ts";
import { measureContext, type Situation } from "./situation.ts";

export interface Rendered extends Checkpoint.Checkpoint {
  /** Takes the same secrets out of whatever is stored beside the text. */
  readonly hide: Redactor;
}

interface Options {
  /** The share of a checkpoint's budget that this text may use. */
  readonly share?: number;
  /** Whether the reader has the recall tool. Give it only if the reader is not this session's model. */
  readonly canRecall?: boolean;
  /** The latest request is the last one before this entry. By default it is the newest. */
  readonly asOf?: string | undefined;
}

/** Renders `contents` within the budget. `lines` are the messages that they came from, where secrets are looked for. */
export const renderContents = Effect.fnUntraced(function* (
  { size, config, budget }: Situation,
  lines: ReadonlyArray<HistoryMessage>,
  contents: Checkpoint.Contents,
  { share = 1, canRecall }: Options = {},
) {
  const session = yield* PiSession;
  const run = yield* RunState;
  // Secrets are taken out before anything is clipped, since half of a secret would not be recognised.
  const hide = yield* redactorIfNeeded(config, lines, contents);
  const { isRunning } = yield* run.current;
  // If a tool ended the last run, the branch still looks like work in progress. Only the idle agent shows otherwise.
  const hasEnded = !isRunning && contents.conversation.status === "in progress";
  const status = hasEnded ? "ended without a final reply" : contents.conversation.status;
  const checkpoint = Checkpoint.render(hide({ ...contents, conversation: { ...contents.conversation, status } }), {
    canRecall: canRecall ?? (yield* session.hasTool(RECALL_TOOL)),
    maxRequestChars: config.maxVerbatimUserChars,
    budget: budget.checkpoint * share,
    maxPromised: CutPoint.maxPromised(budget),
    count: cautious(size.scale),
  });
  return { ...checkpoint, hide } satisfies Rendered;
});

/**
 * The checkpoint that replaces the entries before `cut`. It is rendered from the session as it is now, so that it opens
 * with the newest request.
 */
export const renderCheckpoint = Effect.fnUntraced(function* (
  situation: Situation,
  cut: string,
  written: Notes.Written | undefined,
  options?: Options,
) {
  const history = yield* History;
  const branch = situation.snapshot.branch();
  const lines = yield* history.read(branch);
  return yield* renderContents(
    situation,
    lines,
    Checkpoint.contentsOf(branch, lines, cut, written, situation.snapshot.cwd, options?.asOf),
    options,
  );
});

/**
 * A summary by Pi or another extension quotes nobody, so the rest of a checkpoint is stored to go with it: the latest
 * request, the pins and the conversation. Returns whether anything had to be stored.
 */
export const keepWords = Effect.fnUntraced(function* (situation: Situation) {
  const session = yield* PiSession;
  const { size, snapshot, budget } = situation;
  const { previous } = size;
  if (
    !previous ||
    detailsIn(previous) ||
    snapshot.context.some(({ sourceEntry }) => wordsIn(sourceEntry)?.id === previous.id)
  )
    return false;
  const share = Math.max(0.5, 1 - size.checkpoint / budget.checkpoint);
  const { text } = yield* renderCheckpoint(situation, previous.firstKeptEntryId, undefined, { share });
  yield* session.append(EntryType.words, {
    version: VERSION,
    id: previous.id,
    text,
    said: [],
  } satisfies KeptWords);
  return true;
});

/** A compaction that this extension built, which always has its details. */
export type OwnCompaction = Compaction & { readonly details: Details };

/** What a new compaction entry is built from. */
export interface Change {
  /** The first entry that stays in context. */
  readonly cut: string;
  readonly written: Notes.Written;
  readonly rung: Rung;
  /** Set if a command, such as undo or edit, derived this compaction from the one in force. */
  readonly revision?: Details["revision"];
  /** The job that wrote the summary, if one did. */
  readonly job?: Job | undefined;
  /** What only the caller knows of the receipt. */
  readonly report?: Partial<Pick<Receipt, "waitedMs" | "elapsedMs" | "corrections" | "warnings">>;
}

/**
 * Builds the compaction entry, with its receipt inside. The entry is to follow `drafts` on the branch, and `before` is
 * the size of the context without it.
 */
export const compactionEntry = Effect.fnUntraced(function* (
  { cut, written, rung, revision, job, report }: Change,
  { text, kept, omitted, warnings, readFiles, modifiedFiles, hide }: Rendered,
  before: ContextSize.ContextSize,
  drafts: ReadonlyArray<Upcoming> = [],
) {
  const draft: Compaction = { type: "compaction", summary: text, firstKeptEntryId: cut };
  const { size: after } = yield* measureContext([...drafts, draft]);
  const removed = before.items.length - after.items.length;
  const usage = totalOf(job?.spent ?? []);
  const receipt: Receipt = {
    version: VERSION,
    rung,
    trigger: job?.trigger ?? "manual",
    ...(job?.why && { why: job.why }),
    ...(job?.isEarly && { early: true }),
    before: ContextSize.breakdown(before),
    after: ContextSize.breakdown(after),
    waitedMs: 0,
    elapsedMs: 0,
    cost: usage.cost.total,
    requests: job?.spent.length ?? 0,
    ...(job && job.retries.length > 0 && { retries: job.retries }),
    cachedTokens: usage.cacheRead,
    kept: [...kept, `the newest ${Format.counted(after.items.length, "message")}`],
    omitted: [...(removed > 0 ? [Format.counted(removed, "older message")] : []), ...omitted],
    ...report,
    warnings: [...(job?.warnings ?? []), ...warnings, ...(report?.warnings ?? [])],
  };
  const stored = hide({ ...written, receipt, ...(revision && { revision }) });
  const details: Details = { format: NAME, version: DETAILS_VERSION, readFiles, modifiedFiles, ...stored };
  return { ...draft, details, usage };
});
