/** Renders checkpoints for the current model, with no secret in them. */
import * as Effect from "effect/Effect";
import * as Checkpoint from "../../domain/checkpoint/Checkpoint.ts";
import * as Contents from "../../domain/checkpoint/Contents.ts";
import * as CurrentTask from "../../domain/checkpoint/task/CurrentTask.ts";
import type * as Notes from "../../domain/checkpoint/Notes.ts";
import { EntryType, RECALL_TOOL } from "../../domain/Names.ts";
import type { Line } from "../../domain/session/Branch.ts";
import { detailsIn, type KeptWords, VERSION, wordsIn } from "../../domain/session/Stored.ts";
import { cautious } from "../../domain/Tokens.ts";
import { History } from "../../services/History.ts";
import { PiSession } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import type { Situation } from "../decide/measureContext.ts";
import { type Redactor, redactorOf } from "../summary/secrets.ts";

export interface Rendered extends Checkpoint.Checkpoint {
  /** Takes the same secrets out of whatever is stored beside the text. */
  readonly hide: Redactor;
}

interface Options {
  /** Of a checkpoint's budget. */
  readonly share?: number;
  /** Whether its reader has the recall tool, if that is not this session's model. */
  readonly canRecall?: boolean;
}

/** `contents` came from `lines`. */
export const renderContents = Effect.fnUntraced(function* (
  { size, config, budget }: Situation,
  lines: ReadonlyArray<Line>,
  contents: Contents.Contents,
  { share = 1, canRecall }: Options = {},
): Effect.fn.Return<Rendered, never, PiSession | RunState> {
  // Before anything is clipped, since half of a secret would not be recognised.
  const hide = yield* redactorOf(config, lines, contents);
  const { isRunning } = yield* (yield* RunState).current;
  const task = isRunning ? contents.task : CurrentTask.atRest(contents.task);
  const checkpoint = Checkpoint.render(hide({ ...contents, task }), {
    canRecall: canRecall ?? (yield* (yield* PiSession).hasTool(RECALL_TOOL)),
    maxRequestChars: config.maxVerbatimUserChars,
    budget: budget.checkpoint * share,
    count: cautious(size.scale),
  });
  return { ...checkpoint, hide };
});

/** The checkpoint for a cut before `cut`, from the session as it is now so that it opens with the newest request. */
export const renderCheckpoint = Effect.fnUntraced(function* (
  situation: Situation,
  cut: string,
  written: Notes.Written | undefined,
  options?: Options,
): Effect.fn.Return<Rendered, never, PiSession | RunState> {
  const branch = situation.snapshot.branch();
  const lines = yield* (yield* History).read(branch);
  return yield* renderContents(situation, lines, Contents.of(branch, lines, cut, written), options);
});

/**
 * A summary by Pi or another extension quotes nobody, so the rest of a checkpoint is stored to go with it: the task, pins
 * and the actions. Says whether that was due.
 */
export const keepWords = Effect.fnUntraced(function* (
  situation: Situation,
): Effect.fn.Return<boolean, never, PiSession | RunState> {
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
  yield* (yield* PiSession).append(EntryType.words, {
    version: VERSION,
    id: previous.id,
    text,
    said: [],
  } satisfies KeptWords);
  return true;
});
