/** Questions about a session: a model writes them, answers them and grades the answers, each in a fresh request. */
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { tokensIn } from "../harness/provider.ts";
import type { Run } from "../harness/recording.ts";
import { ModelFailed } from "./relay.ts";

export type Ask = (prompt: string) => Promise<string>;

const Question = Schema.Struct({ question: Schema.NonEmptyString, answer: Schema.NonEmptyString });
export type Question = typeof Question.Type;

const Attempt = Schema.Struct({
  n: Schema.Int,
  answer: Schema.String,
  query: Schema.optional(Schema.NullOr(Schema.String)),
});
export type Attempt = typeof Attempt.Type;

const Graded = Schema.Struct({ n: Schema.Int, grade: Schema.Literals(["right", "partly", "missing"]) });
export type Grade = (typeof Graded.Type)["grade"];

export const QUESTIONS = 32;
const TRIES = 3;

const listIn = <A>(item: Schema.Decoder<A>, json: string): ReadonlyArray<A> | undefined =>
  Option.getOrUndefined(Schema.decodeOption(Schema.fromJsonString(Schema.NonEmptyArray(item)))(json));

export const questionsIn = (json: string): ReadonlyArray<Question> | undefined => listIn(Question, json);

/** Asks again if the reply holds no such list, or one that `isComplete` rejects. */
const askForList = async <A>(
  ask: Ask,
  prompt: string,
  item: Schema.Decoder<A>,
  isComplete: (list: ReadonlyArray<A>) => boolean = () => true,
): Promise<ReadonlyArray<A>> => {
  for (let tries = 0; tries < TRIES; tries++) {
    const reply = await ask(prompt);
    const list = listIn(item, reply.slice(reply.search(/\[\s*\{/), reply.lastIndexOf("]") + 1));
    if (list && isComplete(list)) return list;
  }
  throw new ModelFailed(`The model did not reply with the JSON list that it was asked for, in ${TRIES} tries.`);
};

const covers =
  (items: ReadonlyArray<{ readonly n: number }>) =>
  (list: ReadonlyArray<{ readonly n: number }>): boolean =>
    items.every(({ n }) => list.some((each) => each.n === n));

const lines = (items: ReadonlyArray<object>): string => items.map((item) => JSON.stringify(item)).join("\n");

/** The whole session as text, in about equal parts of at most `tokens`, or of one message if that is longer. */
export const transcriptOf = (runs: ReadonlyArray<Run>, tokens: number): ReadonlyArray<string> => {
  const messages = runs.flatMap(({ prompt, steps }) => [
    `[user]\n${prompt}`,
    ...steps.flatMap(({ text, calls }) => [
      ...(text ? [`[assistant]\n${text}`] : []),
      ...calls.map(({ name, args, result }) => `[${name} ${JSON.stringify(args)}]\n${result}`),
    ]),
  ]);
  const sizes = messages.map(tokensIn);
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const share = total / Math.ceil(total / tokens);
  let before = 0;
  const parts = Map.groupBy(messages, (_, at) => Math.floor(((before += sizes[at] ?? 0) - 1) / share));
  return [...parts.values()].map((part) => part.join("\n\n"));
};

/** Each part of the transcript gets its share of the questions, so that they cover the whole session. */
export const writeQuestions = async (ask: Ask, parts: ReadonlyArray<string>): Promise<ReadonlyArray<Question>> => {
  const questions: Array<Question> = [];
  for (const [at, part] of parts.entries()) {
    const count = Math.round((QUESTIONS * (at + 1)) / parts.length) - questions.length;
    if (count === 0) continue;
    const prompt = `<transcript part="${at + 1} of ${parts.length}">\n${part}\n</transcript>

Write ${count} questions about this part of a coding session, spread evenly from its start to its end. Ask what someone who takes over the work would need to know: what the user asked for, ruled out or corrected, what was decided and why, what was tried and dropped, the cause and fix of an error, exact names and values. Each question must say which moment it is about, make sense without the others, and have a short answer that the transcript states and that cannot be guessed. Reply with only a JSON list of {"question": "...", "answer": "..."}.`;
    questions.push(...(await askForList(ask, prompt, Question)).slice(0, count));
  }
  return questions;
};

export interface Asked {
  readonly n: number;
  readonly question: string;
  /** What a search of the session's history returned for it. */
  readonly found?: string;
}

/** The model sees `context` and the questions, and never the key. */
export const answer = (ask: Ask, context: string, asked: ReadonlyArray<Asked>): Promise<ReadonlyArray<Attempt>> =>
  askForList(
    ask,
    `<context>\n${context}\n</context>\n\n<questions>\n${lines(asked)}\n</questions>

Answer each question from the context, which is what a coding agent has left of its session, and from the question's own "found" text if it has one. Do not guess: say what is not there. Where an answer is missing or incomplete, add as "query" the few words that you would search the session's full history for. Reply with only a JSON list of {"n": 1, "answer": "...", "query": "..." or null}, one for each question.`,
    Attempt,
    covers(asked),
  );

/** The grade of each attempt, by its number. The grader is not told which side it grades. */
export const grade = async (
  ask: Ask,
  questions: ReadonlyArray<Question>,
  attempts: ReadonlyArray<Attempt>,
): Promise<ReadonlyMap<number, Grade>> => {
  const items = questions.flatMap(({ question, answer: key }, at) => {
    const attempt = attempts.find(({ n }) => n === at + 1);
    return attempt ? [{ n: attempt.n, question, key, attempt: attempt.answer }] : [];
  });
  const prompt = `<attempts>\n${lines(items)}\n</attempts>

Grade each attempt against its key: "right" if it gives everything that the question asks for, in any words; "partly" if it gives some of that and nothing false; "missing" if it gives none of it or is wrong. Reply with only a JSON list of {"n": 1, "grade": "right"}, one for each attempt.`;
  const graded = await askForList(ask, prompt, Graded, covers(items));
  return new Map(items.map(({ n }) => [n, graded.find((each) => each.n === n)?.grade ?? "missing"]));
};
