/** The summary of a transcript, read in as many parts as the model's real window needs. */
import * as Effect from "effect/Effect";
import * as Ref from "effect/Ref";
import * as Format from "../../domain/views/Format.ts";
import { statedWindow } from "../../domain/context/Limits.ts";
import { userMessage } from "../../domain/session/Messages.ts";
import * as Narrative from "../../domain/checkpoint/Narrative.ts";
import * as Chunks from "../../domain/prompts/Chunks.ts";
import * as SummaryPrompt from "../../domain/prompts/SummaryPrompt.ts";
import * as Summary from "../../domain/checkpoint/Summary.ts";
import { quote } from "../../domain/Text.ts";
import { outgoing, sum } from "../../domain/context/Tokens.ts";
import * as Transcript from "../../domain/prompts/Transcript.ts";
import type { ModelClient, ModelError, ModelRequest } from "../../services/ModelClient.ts";
import { Progress } from "../../services/Progress.ts";
import { askFor, explain, type UnusableReply } from "./ask.ts";
import { overflowSchedule } from "./schedules.ts";

/** A part is never smaller than this, however little room seems left. */
const MIN_PART_TOKENS = 300;
/** The turn checkpoint reads the end of the turn; the narrative has covered all of it. */
const TURN_TRANSCRIPT_TOKENS = 8000;
/** The turn checkpoint's share of the narrative's budget. */
const TURN_SHARE = 0.25;

interface Fold {
  readonly writer: Summary.Writer;
  /** The most transcript that one request may hold. */
  readonly capacity: number;
  readonly notes: string | undefined;
  readonly unread: ReadonlyArray<Chunks.Piece>;
  readonly partsRead: number;
  readonly droppedTokens: number;
}

const request = (
  task: Summary.Task,
  writer: Summary.Writer,
  purpose: ModelRequest["purpose"],
  prompt: string,
): ModelRequest => ({
  purpose,
  model: writer.model,
  conversation: { systemPrompt: SummaryPrompt.SYSTEM, messages: [userMessage(prompt)] },
  maxTokens: Summary.outputTokens(task, writer, Summary.ownThinking(task)),
  thinking: Summary.ownThinking(task),
});

/** Room for transcript, once the prompt and the notes so far have theirs. */
const capacityOf = (task: Summary.Task, writer: Summary.Writer, notesTokens: number): number => {
  const frame = outgoing(task.scale)(
    SummaryPrompt.SYSTEM + SummaryPrompt.standalone(Summary.briefFor(task, writer), "-", ""),
  );
  return Summary.inputTokens(task, writer, Summary.ownThinking(task)) - frame - notesTokens;
};

/** Asks for the narrative, and once more with the fault named if the reply is unusable. */
const write = (
  task: Summary.Task,
  writer: Summary.Writer,
  notes: string | undefined,
  transcript: string,
): Effect.Effect<string, ModelError | UnusableReply, ModelClient> => {
  const brief = Summary.briefFor(task, writer);
  const prompt = SummaryPrompt.standalone(brief, notes, transcript);
  const attempt = (text: string): ReturnType<typeof write> =>
    askFor(task.config, request(task, writer, "standalone", text), (reply) =>
      Narrative.parse(reply, brief.maxTokens),
    ).pipe(Effect.map((narrative) => narrative.text));
  return attempt(prompt).pipe(
    Effect.catchTag("UnusableReply", (error) =>
      task.config.retry.maxRetries > 0 ? attempt(SummaryPrompt.again(prompt, error.message)) : Effect.fail(error),
    ),
  );
};

/** Folds the unread parts into the notes, oldest first, and at most `limit` in all. It resumes where it failed. */
const readOn = Effect.fnUntraced(function* (
  task: Summary.Task,
  state: Ref.Ref<Fold>,
  limit: number,
): Effect.fn.Return<string, ModelError | UnusableReply, ModelClient> {
  const progress = yield* Progress;
  const count = outgoing(task.scale);
  const fold = yield* Ref.get(state);
  const whole =
    sum(fold.unread, (piece) => piece.tokens) <=
    Math.min(fold.capacity, capacityOf(task, fold.writer, count(fold.notes ?? "")));
  // Later parts are read with notes that are not written yet, and may be of any usable length.
  const notesTokens = Math.max(count(fold.notes ?? ""), whole ? 0 : Summary.narrativeTokens(task, fold.writer) * 1.25);
  const capacity = Math.max(MIN_PART_TOKENS, Math.min(fold.capacity, capacityOf(task, fold.writer, notesTokens)));
  const all = Chunks.pack(Chunks.divide(fold.unread, capacity, count), capacity);
  const parts = all.slice(-Math.max(1, limit - fold.partsRead));
  const dropped = sum(all.slice(0, -parts.length).flat(), (piece) => piece.tokens);
  yield* Ref.set(state, { ...fold, droppedTokens: fold.droppedTokens + dropped });

  let notes = fold.notes;
  for (const [index, part] of (parts.length > 0 ? parts : [[]]).entries()) {
    const total = fold.partsRead + parts.length;
    if (total > 1) yield* progress.stage(`summarizing part ${fold.partsRead + index + 1} of ${total}`);
    yield* Ref.update(state, (now) => ({
      ...now,
      unread: parts.slice(index).flat(),
      notes,
      partsRead: fold.partsRead + index,
    }));
    notes = yield* write(task, fold.writer, notes, Chunks.join(part)).pipe(
      Effect.tapErrorTag("ModelOverflow", ({ message }) =>
        shrink(
          task,
          state,
          sum(part, (piece) => piece.tokens),
          message,
        ),
      ),
    );
  }
  return notes ?? "";
});

const shrink = Effect.fnUntraced(function* (
  task: Summary.Task,
  state: Ref.Ref<Fold>,
  refused: number,
  error: string,
): Effect.fn.Return<void> {
  const progress = yield* Progress;
  const fold = yield* Ref.get(state);
  const writer = { ...fold.writer, window: Math.min(fold.writer.window, statedWindow(error) ?? Infinity) };
  const isNews = writer.window < fold.writer.window;
  if (isNews) yield* progress.learnt(writer);
  // The oldest part can be a small remainder, whose size says little once the real window is known.
  const capacity =
    isNews && refused <= capacityOf(task, writer, 0) ? fold.capacity : refused * task.config.overflowRetry.shrinkFactor;
  yield* Ref.set(state, { ...fold, writer, capacity });
});

/** A failure here costs only detail, because the narrative covers the turn as well. */
const turnCheckpoint = Effect.fnUntraced(function* (
  task: Summary.Task,
  { writer, capacity }: Fold,
): Effect.fn.Return<string | undefined, never, ModelClient> {
  const progress = yield* Progress;
  const brief = Summary.briefFor(task, writer);
  const maxTokens = Math.floor(brief.maxTokens * TURN_SHARE);
  const room = Math.max(MIN_PART_TOKENS, Math.min(TURN_TRANSCRIPT_TOKENS, capacity, capacityOf(task, writer, 0)));
  const transcript = Chunks.newest(task.turnPrefix.slice(-100).map(Transcript.brief), room, outgoing(task.scale));
  yield* progress.stage("summarizing the current turn");
  return yield* askFor(
    task.config,
    request(task, writer, "turn", SummaryPrompt.turn({ ...brief, maxTokens }, transcript)),
    (reply) => Narrative.parseTurn(reply, maxTokens),
  ).pipe(Effect.catch((error) => Effect.as(progress.warn(`No turn checkpoint: ${explain(error)}.`), undefined)));
});

export const standalone = Effect.fn("standalone")(function* (
  task: Summary.Task,
  writer: Summary.Writer,
): Effect.fn.Return<Summary.Written, ModelError | UnusableReply, ModelClient> {
  const progress = yield* Progress;
  const count = outgoing(task.scale);
  const previous = Summary.asText(task.previous);
  // Notes from a larger window may not fit beside anything else, so they are read like the rest.
  const isBulky = previous !== undefined && count(previous) > writer.window / 6;
  const texts = [
    ...(isBulky ? [quote("entry", previous, 'from="earlier notes"')] : []),
    ...task.span.map(Transcript.brief),
  ];
  const state = yield* Ref.make<Fold>({
    writer,
    capacity: Infinity,
    notes: isBulky ? undefined : previous,
    unread: Chunks.measure(texts, count),
    partsRead: 0,
    droppedTokens: 0,
  });

  const text = yield* readOn(task, state, Summary.MAX_PARTS).pipe(
    Effect.retry(overflowSchedule(task.config.overflowRetry)),
    // The retries have run out: one last request reads only the newest part.
    Effect.catchTag("ModelOverflow", () => readOn(task, state, 0)),
  );
  const fold = yield* Ref.get(state);
  if (fold.droppedTokens > 0) {
    yield* progress.warn(
      `The oldest ${Format.tokens(fold.droppedTokens)} tokens or so were left out of the summary, which is limited to ${Summary.MAX_PARTS} requests and its overflow retries. The ledger and recall_history still cover them.`,
    );
  }
  if (task.turnPrefix.length === 0) return { narrative: { text }, writer: fold.writer };
  yield* progress.drafted({ rung: "one-pass", narrative: { text } });
  return { narrative: { text, turn: yield* turnCheckpoint(task, fold) }, writer: fold.writer };
});
