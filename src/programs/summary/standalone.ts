/**
 * Writes a summary from a transcript, for when the agent's cache cannot be shared. The transcript is read in as many
 * parts as the model's real window needs, oldest first, and each part adds to the notes. If a request is too large, the
 * parts are made smaller and the reading goes on from there.
 */
import * as Effect from "effect/Effect";
import * as Ref from "effect/Ref";
import * as Schedule from "effect/Schedule";
import * as Narrative from "../../domain/checkpoint/Narrative.ts";
import { LEAST_TOKENS } from "../../domain/context/Suspects.ts";
import * as Format from "../../domain/Format.ts";
import * as Summary from "../../domain/prompts/Summary.ts";
import * as SummaryPrompt from "../../domain/prompts/SummaryPrompt.ts";
import * as SummaryReply from "../../domain/prompts/SummaryReply.ts";
import * as Transcript from "../../domain/prompts/Transcript.ts";
import { hasOtherCause, statedWindow } from "../../domain/provider/Refusals.ts";
import { isEmpty, userMessage } from "../../domain/session/Messages.ts";
import { clip, fit } from "../../domain/Text.ts";
import { outgoing, sum } from "../../domain/Tokens.ts";
import { type ModelClient, type ModelError, ModelOverflow, type ModelRequest } from "../../services/ModelClient.ts";
import { Progress } from "../../services/Progress.ts";
import { accept, announceRetry, ask, overflowSchedule, probe, type UnusableReply } from "./ask.ts";

/** A part is never smaller than this, however little room seems left. */
const MIN_PART_TOKENS = 300;
/**
 * How much the writer is shown of the turns that stay in context: enough for a final answer and the results before it.
 */
const NEWEST_TOKENS = 3000;

/** How far the transcript has been read. It outlives a refused request, so that a retry goes on from there. */
interface Reading {
  readonly writer: Summary.Writer;
  /** The most transcript that one request may hold. */
  readonly capacity: number;
  /** The notes on the parts read so far. */
  readonly notes: string | undefined;
  readonly unread: ReadonlyArray<Transcript.Piece>;
  readonly partsRead: number;
  readonly droppedTokens: number;
}

const tokensIn = (pieces: ReadonlyArray<Transcript.Piece>): number => sum(pieces, (piece) => piece.tokens);

/** What every request holds besides its transcript. Each part starts from the state that the one before it left. */
const frameOf = (task: Summary.Task, { writer, notes }: Pick<Reading, "writer" | "notes">): SummaryPrompt.Part => {
  const count = outgoing(task.scale);
  const state = Summary.stateOf(notes === undefined ? task.previous : { text: notes });
  return {
    state: state && fit(state, writer.window / 6, count),
    transcript: "",
    tokens: 0,
    newest: Transcript.newest(task.tail, Math.min(NEWEST_TOKENS, writer.window / 24), count),
  };
};

const capacityOf = (task: Summary.Task, reading: Pick<Reading, "writer" | "notes">): number =>
  Summary.inputTokens(task, reading.writer, Summary.ownThinking(task)) -
  outgoing(task.scale)(
    SummaryPrompt.SYSTEM + SummaryPrompt.standalone(Summary.briefFor(task, reading.writer), frameOf(task, reading)),
  );

/** Asks for the notes on one part, and once more with the fault named if the reply is unusable. */
const write = (
  task: Summary.Task,
  writer: Summary.Writer,
  part: SummaryPrompt.Part,
): Effect.Effect<string, ModelError | UnusableReply, ModelClient> => {
  const brief = Summary.briefFor(task, writer);
  const thinking = Summary.ownThinking(task);
  const prompt = SummaryPrompt.standalone(brief, part);
  const tokens = outgoing(task.scale)(SummaryPrompt.SYSTEM + SummaryPrompt.again(prompt, ""));
  const request = (text: string, mayThink?: boolean): ModelRequest => ({
    purpose: "standalone",
    model: writer.model,
    conversation: { systemPrompt: SummaryPrompt.SYSTEM, messages: [userMessage(text)] },
    maxTokens: Summary.outputLimit(task, writer, thinking, tokens, mayThink),
    thinking,
  });
  /** Fails with an overflow if a small piece of the same request is served, since size was then the cause. */
  const checkSize = ({ message }: { readonly message: string }): Effect.Effect<void, ModelOverflow, ModelClient> =>
    part.tokens < 2 * LEAST_TOKENS || hasOtherCause(message)
      ? Effect.void
      : Effect.matchEffect(probe(task.config, request(clip(prompt, LEAST_TOKENS))), {
          onSuccess: () => new ModelOverflow({ message }),
          onFailure: () => Effect.void,
        });
  const attempt = (text: string, isSecond?: boolean): ReturnType<typeof write> =>
    ask(task.config, request(text, isSecond), writer.model !== task.own.model).pipe(
      Effect.tapErrorTag("ModelRefused", checkSize),
      Effect.tap((reply) => (isSecond && isEmpty(reply) ? checkSize({ message: "the reply was empty" }) : Effect.void)),
      Effect.flatMap((reply) => accept(reply, (notes) => SummaryReply.parse(notes, brief.maxTokens))),
      Effect.map((narrative) => narrative.text),
    );
  return attempt(prompt).pipe(
    Effect.catchTag("UnusableReply", (error) =>
      // Some models think without being declared to, and are cut off for it.
      task.config.retry.maxRetries > 0
        ? Effect.andThen(announceRetry(error), attempt(SummaryPrompt.again(prompt, error.message), true))
        : Effect.fail(error),
    ),
  );
};

/** Makes the next parts smaller, after the provider refused one of `refused` tokens. */
const shrink = Effect.fnUntraced(function* (
  task: Summary.Task,
  state: Ref.Ref<Reading>,
  refused: number,
  error: string,
) {
  const progress = yield* Progress;
  const reading = yield* Ref.get(state);
  const writer = { ...reading.writer, window: Math.min(reading.writer.window, statedWindow(error) ?? Infinity) };
  const isNews = writer.window < reading.writer.window;
  if (isNews) yield* progress.learnt(writer);
  // The oldest part can be a small remainder, whose size says little once the real window is known.
  const fitsNow = isNews && refused <= capacityOf(task, { ...reading, writer });
  yield* Ref.set(state, {
    ...reading,
    writer,
    capacity: fitsNow ? reading.capacity : refused * task.config.overflowRetry.shrinkFactor,
  });
});

/** Adds the unread parts to the notes, oldest first. Past `limit` parts in all, the oldest of them are passed over. */
const readOn = Effect.fnUntraced(function* (task: Summary.Task, state: Ref.Ref<Reading>, limit: number) {
  const progress = yield* Progress;
  const start = yield* Ref.get(state);
  const room = capacityOf(task, start);
  // If there are several parts, each leaves room for the state that the earlier parts will have written.
  const isOnePart = tokensIn(start.unread) <= Math.min(start.capacity, room);
  const capacity = Math.max(
    MIN_PART_TOKENS,
    Math.min(start.capacity, isOnePart ? room : room - Summary.narrativeTokens(task, start.writer)),
  );
  const all = Transcript.pack(Transcript.divide(start.unread, capacity, outgoing(task.scale)), capacity);
  const parts = all.length > 0 ? all.slice(-Math.max(1, limit - start.partsRead)) : [[]];
  const dropped = tokensIn(all.slice(0, -parts.length).flat());
  yield* Ref.set(state, { ...start, unread: parts.flat(), droppedTokens: start.droppedTokens + dropped });

  const total = start.partsRead + parts.length;
  for (const part of parts) {
    const reading = yield* Ref.get(state);
    const partsRead = reading.partsRead + 1;
    if (total > 1) yield* progress.stage(`summarizing part ${partsRead} of ${total}`);
    const frame = { ...frameOf(task, reading), ...(partsRead < total && { newest: "" }) };
    const written = yield* write(task, reading.writer, {
      ...frame,
      transcript: Transcript.joinPieces(part),
      tokens: tokensIn(part),
    }).pipe(Effect.tapErrorTag("ModelOverflow", ({ message }) => shrink(task, state, tokensIn(part), message)));
    const notes = Narrative.append(reading.notes ?? "", written);
    yield* Ref.set(state, { ...reading, notes, partsRead, unread: reading.unread.slice(part.length) });
  }
});

export const standalone = Effect.fn("standalone")(function* (task: Summary.Task, writer: Summary.Writer) {
  const progress = yield* Progress;
  const unread = Transcript.measure(Transcript.brief(task.span), outgoing(task.scale));
  const state = yield* Ref.make<Reading>({
    writer,
    capacity: Infinity,
    notes: undefined,
    unread,
    partsRead: 0,
    droppedTokens: 0,
  });
  yield* readOn(task, state, Summary.MAX_PARTS).pipe(
    Effect.retry(
      Schedule.tap(overflowSchedule(task.config.overflowRetry), () =>
        announceRetry({ _tag: "ModelOverflow", message: "the request was too large" }),
      ),
    ),
    // The retries have run out: one last request reads only the newest part.
    Effect.catchTag("ModelOverflow", () => readOn(task, state, 0)),
  );
  const reading = yield* Ref.get(state);
  if (reading.droppedTokens > 0) {
    yield* progress.warn(
      `The oldest ${Format.tokens(reading.droppedTokens)} tokens or so were left out of the summary, which is limited to ${Summary.MAX_PARTS} requests and its overflow retries. Earlier summaries and your messages are kept, and the session file has the rest.`,
    );
  }
  return { narrative: { text: reading.notes ?? "" }, writer: reading.writer } satisfies Summary.Written;
});
