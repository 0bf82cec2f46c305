/** Messages as plain text, for a model to read as a record rather than a conversation. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";
import { memoize } from "effect/Function";
import { isAnswer } from "../checkpoint/ledger/Answers.ts";
import { type Counter, estimate, sum } from "../context/Tokens.ts";
import type { Line } from "../session/Branch.ts";
import { type Block, blocksOf, callsOf } from "../session/Messages.ts";
import { clip, quote } from "../Text.ts";
import * as Chunks from "./Chunks.ts";

/** What a summary request keeps of a tool result, as head and tail. A call gets more, since it holds what was changed. */
const RESULT_CHARS = 1400;
const CALL_CHARS = 2000;

const valueText = (value: unknown): string => {
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return value.map(valueText).join("\n");
  return Object.entries(value)
    .map(([key, item]) => `${key}: ${valueText(item)}`)
    .join("\n");
};

/** Arguments are written out unescaped, so that a search finds them as they were typed. Thinking is left out. */
const blockText = (block: Block, callChars: number): string => {
  if (block.type === "toolCall") return `[calls ${block.name}] ${clip(valueText(block.arguments), callChars)}`;
  return block.type === "text" ? block.text : block.type === "image" ? "[image]" : "";
};

export const speaker = (message: AgentMessage): string => {
  switch (message.role) {
    case "user":
    case "assistant":
      return message.role;
    case "toolResult":
      return `${message.toolName} result, ${message.isError ? "failed" : "ok"}`;
    case "bashExecution":
      return `shell command run by the user, exit code ${message.exitCode ?? "none"}`;
    case "custom":
      return "note from an extension";
    default:
      return "summary of another branch";
  }
};

export const body = (message: AgentMessage, callChars: number = Infinity): string =>
  blocksOf(message)
    .map((block) => blockText(block, callChars))
    .filter(Boolean)
    .join("\n");

/** The model's own reasoning. Recall gives it back to that model, and no transcript holds it. */
export const thinking = (message: AgentMessage): string =>
  blocksOf(message)
    .flatMap((block) =>
      block.type === "thinking" && !block.redacted && block.thinking ? `[thinking] ${block.thinking}` : [],
    )
    .join("\n");

/** Text cannot close its own entry, so tool output cannot pose as the user. */
const entry = (message: AgentMessage, text: string): string =>
  quote("entry", text, `from=${JSON.stringify(speaker(message))}`);

/** An entry for each line. Long calls and results are clipped, but never the user's answer to a question tool. */
export const brief = (lines: ReadonlyArray<Line>): ReadonlyArray<string> => {
  const calls = new Map<string, ToolCall>();
  return lines.map(({ message }) => {
    for (const call of callsOf(message)) calls.set(call.id, call);
    const call = message.role === "toolResult" ? calls.get(message.toolCallId) : undefined;
    const isOutput =
      message.role === "toolResult" ? !(call && isAnswer(call, message)) : message.role === "bashExecution";
    return entry(message, clip(body(message, CALL_CHARS), isOutput ? RESULT_CHARS : Infinity));
  });
};

/** The end of `lines`, in at most `tokens`. */
export const newest = (lines: ReadonlyArray<Line>, tokens: number, count: Counter): string =>
  Chunks.newest(brief(lines.slice(-20)), tokens, count);

export const full = ({ message }: Line): string => entry(message, body(message));

const tokensOf = memoize(({ message }: Line): number => estimate(body(message)));

export const tokensIn = (lines: ReadonlyArray<Line>): number => sum(lines, tokensOf);
