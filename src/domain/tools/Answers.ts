/** The forms in which question tools record what the user answered. `KnownTools.ts` says which tool uses which. */
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";

export interface Answer {
  readonly question: string;
  readonly text: string;
}

const { Array: List, String: Text, Literal, Struct, Union, optional } = Schema;

const Words = Union([Text, List(Text)]);
const words = optional(Schema.NullOr(Words));

/** The options that were chosen, and then whatever was typed beside them. */
// prettier-ignore
export const Choice = Struct({
  answer: words, selected: words, selections: words, selectedOptions: words, labels: words,
  customInput: words, customText: words, comment: words, note: words, notes: words,
});

export const Reply = Union([Words, Struct({ value: words, answers: words, text: words, ...Choice.fields })]);

const Named = Struct({ question: optional(Text), id: optional(Text), value: words, ...Choice.fields });

/**
 * The replies to several questions: a list in the questions' order, a list of replies that each name their question, or
 * a record keyed by the question's text or id.
 */
export const Replies = Union([List(Union([Words, Named])), Schema.Record(Text, Reply)]);

/** A reply, keyed by the text, id, label or position of its question. */
export type Keyed = readonly [key: string | number, reply: typeof Reply.Type];

const isWords = Schema.is(Words);

export const keyed = (replies: typeof Replies.Type): ReadonlyArray<Keyed> =>
  Array.isArray(replies)
    ? replies.map((reply: typeof Words.Type | typeof Named.Type, at) => {
        if (isWords(reply)) return [at, reply];
        const { question, id, ...choice } = reply;
        return [question ?? id ?? at, choice];
      })
    : Object.entries(replies);

/**
 * Reads the replies from the text of a result that has no details. The forms are `User wrote: …`, `Label: user wrote:
 * …` for each question, and `"Question"="Answer"`.
 */
export const statedIn = (output: string): ReadonlyArray<Keyed> => {
  if (output.startsWith("User has answered your questions:"))
    return [...output.matchAll(/"([^"]+)"="([^"]*)"(?=[,.]\s|\.?$)/g)].map(([, key = "", text = ""]) => [key, text]);
  const [before, ...parts] = output.split(
    /^(?:(.+?): )?(?:the )?user (?:selected:(?: \d+\.)?|(?:wrote|answered|responded):) /im,
  );
  return before === "" ? parts.flatMap((key, at) => (at % 2 ? [] : [[key ?? 0, parts[at + 1] ?? ""] as const])) : [];
};

const name = optional(Text);
const Question = Struct({
  question: name,
  prompt: name,
  id: name,
  label: name,
  header: name,
  options: optional(Schema.Unknown),
});
const isDescribed = Schema.is(Struct({ label: Text, description: Text }));

/** The question's text, and then what each chosen option meant, since a label such as "Option B" says nothing. */
const wording = (
  { question, prompt, options }: typeof Question.Type,
  values: ReadonlyArray<string>,
): string | undefined => {
  const chosen = [options]
    .flat()
    .filter(isDescribed)
    .filter(({ label }) => values.some((value) => value.split("\n", 1)[0]?.trim() === label));
  const text = question ?? prompt;
  return text && [text, ...chosen.map(({ label, description }) => `${label}: ${description}`)].join("\n");
};

const askedIn = Schema.decodeUnknownOption(Union([Struct({ questions: List(Question) }), Question]));

/** A dialog that was dismissed or ran out of time may still report a default. */
const wasAbandoned = Schema.is(Union([Struct({ cancelled: Literal(true) }), Struct({ timedOut: Literal(true) })]));

/** Each reply that says something, with its question. */
export const paired = (
  { args, details }: { readonly args: unknown; readonly details?: unknown },
  replies: ReadonlyArray<Keyed>,
): ReadonlyArray<Answer> => {
  const asked = Option.toArray(askedIn(args)).flatMap((each) => ("questions" in each ? each.questions : each));
  const questions = new Map(asked.flatMap((each, at) => [`${at}`, ...Object.values(each)].map((key) => [key, each])));
  return (wasAbandoned(details) ? [] : replies).flatMap(([key, reply]) => {
    const parts = (isWords(reply) ? [reply] : Object.values(reply)).map((part) => [part ?? []].flat());
    const text = [...new Set(parts.map((part) => part.join(", ").trim()))].filter(Boolean).join("\n");
    const question = questions.get(`${key}`);
    return text ? { question: (question && wording(question, parts.flat())) ?? `${key}`, text } : [];
  });
};
