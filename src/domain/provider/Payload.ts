/**
 * Changes to a request in its wire format, for limits that Pi does not know of. Each leaves it valid in that format.
 */
import type { Message } from "@earendil-works/pi-ai";
import * as Predicate from "effect/Predicate";
import { userMessage } from "../session/Messages.ts";
import type { Model } from "../session/Models.ts";
import * as Usage from "../session/Usage.ts";

type Fields = Readonly<Record<string, unknown>>;
type Path = ReadonlyArray<string>;

const read = (value: unknown, path: Path): unknown =>
  path.reduce((inner, key) => (Predicate.isObject(inner) ? inner[key] : undefined), value);

const write = (value: unknown, [key, ...rest]: Path, leaf: unknown): unknown =>
  key === undefined ? leaf : { ...(value as Fields), [key]: write(read(value, [key]), rest, leaf) };

/** The id of the model that the request goes to. */
export const modelIn = (payload: unknown): unknown => read(payload, ["model"]) ?? read(payload, ["modelId"]);

/** Where each format has its output limit: Anthropic's and OpenAI's, Mistral's, Google's two, and Bedrock's. */
const OUTPUT_LIMITS: ReadonlyArray<Path> = [
  ["max_tokens"],
  ["max_completion_tokens"],
  ["max_output_tokens"],
  ["maxTokens"],
  ["config", "maxOutputTokens"],
  ["generation_config", "max_output_tokens"],
  ["inferenceConfig", "maxTokens"],
];

/** The lowest output limit that the format takes: 16 for Responses, and more than its thinking budget for Claude. */
const leastOutput = (payload: unknown): number => {
  const budget = read(read(payload, ["additionalModelRequestFields"]) ?? payload, ["thinking", "budget_tokens"]);
  return Predicate.isNumber(budget) ? budget + 1 : 16;
};

/**
 * Brings a request's output limit down to `most`, or else up to `least`, and returns `payload` itself if it is between
 * them. Strict servers refuse a request whose prompt and output limit together pass their real window, while Pi sizes
 * the limit by the declared one, and can leave no room at all when it overestimates the prompt.
 */
export const fitOutput = (payload: unknown, least: number, most: number): unknown => {
  const path = OUTPUT_LIMITS.find((each) => Predicate.isNumber(read(payload, each)));
  if (!path) return payload;
  const limit = Number(read(payload, path));
  const valid = (tokens: number): number => Math.max(Math.floor(tokens), leastOutput(payload));
  if (limit > valid(most)) return write(payload, path, valid(most));
  return limit < least ? write(payload, path, valid(least)) : payload;
};

/** The filler reply that is inserted before a user message where a chat template demands that roles alternate. */
export const BRIDGE = "Noted.";

/** `messages`, and then `text` from the user. `BRIDGE` is inserted between them unless the agent spoke last. */
export const followedBy = (messages: ReadonlyArray<Message>, text: string, model: Model): Array<Message> => {
  const { role, timestamp } = messages.at(-1) ?? { timestamp: 0 };
  const bridge: Message = {
    role: "assistant",
    content: [{ type: "text", text: BRIDGE }],
    api: model.api,
    provider: model.provider,
    model: model.id,
    usage: Usage.none,
    stopReason: "stop",
    timestamp,
  };
  return [...messages, ...(role === "assistant" ? [] : [bridge]), userMessage(text, timestamp)];
};

/** Where a format keeps its messages and a message its parts, and how it writes `BRIDGE`. */
const layoutOf = (payload: Fields): { readonly list: string; readonly parts: string; readonly bridge: Fields } => {
  if ("contents" in payload)
    return { list: "contents", parts: "parts", bridge: { role: "model", parts: [{ text: BRIDGE }] } };
  const isBedrock = "modelId" in payload;
  return {
    list: "input" in payload ? "input" : "messages",
    parts: "content",
    bridge: { role: "assistant", content: isBedrock ? [{ text: BRIDGE }] : BRIDGE },
  };
};

const partsOf = (content: unknown): ReadonlyArray<unknown> =>
  Array.isArray(content) ? content : [{ type: "text", text: content }];

/** A result is a message of its own in OpenAI's formats, and a part of a user message in the others. */
const isResult = (item: unknown): boolean =>
  Predicate.isObject(item) &&
  (item["role"] === "tool" ||
    /^tool_result$|_call_output$/.test(String(item["type"])) ||
    "toolResult" in item ||
    "functionResponse" in item);

/** Puts a blank line before a text part, inside the text, since Anthropic refuses a block of only white space. */
const afterGap = (part: unknown): unknown => {
  const text = read(part, ["text"]);
  return Predicate.isString(text) && text.trim() ? write(part, ["text"], `\n\n${text}`) : part;
};

/**
 * Joins neighbouring user messages, and puts a reply between a tool result and a user message. A checkpoint or a hidden
 * note is a user message, which chat templates such as Gemma's and Mistral's refuse in either place.
 */
export const alternateRoles = (payload: unknown): unknown => {
  if (!Predicate.isObject(payload)) return payload;
  const { list, parts, bridge } = layoutOf(payload);
  const original = payload[list];
  if (!Array.isArray(original)) return payload;

  const partsIn = (message: unknown): ReadonlyArray<unknown> => partsOf(read(message, [parts]));
  const roles = original.map((message) =>
    isResult(message) || partsIn(message).some(isResult) ? "tool" : read(message, ["role"]),
  );
  const runs: Array<Array<unknown>> = [];
  for (const [at, message] of original.entries()) {
    const follows = roles[at] === "user" ? roles[at - 1] : undefined;
    if (follows === "tool") runs.push([bridge]);
    if (follows !== "user") runs.push([]);
    runs.at(-1)?.push(message);
  }
  const join = ([first, ...others]: ReadonlyArray<unknown>): unknown => {
    const added = others.flatMap((message) => partsIn(message).map((part, at) => (at === 0 ? afterGap(part) : part)));
    return others.length === 0 ? first : write(first, [parts], [...partsIn(first), ...added]);
  };
  return { ...payload, [list]: runs.map(join) };
};

/** The names of the tools that a request declares, in lower case. Every format puts a description beside the name. */
export const declaredTools = (payload: unknown): ReadonlyArray<string> => {
  if (Array.isArray(payload)) return payload.flatMap(declaredTools);
  if (!Predicate.isObject(payload) || ArrayBuffer.isView(payload)) return [];
  const { name, description } = payload;
  return Predicate.isString(name) && Predicate.isString(description)
    ? [name.toLowerCase()]
    : Object.values(payload).flatMap(declaredTools);
};
