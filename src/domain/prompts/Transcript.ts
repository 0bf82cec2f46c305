/**
 * Messages as plain text, for a model to read as a record rather than a conversation. A transcript that is too large
 * for one request is divided into parts.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";
import type { HistoryMessage } from "../session/Branch.ts";
import { body, callsOf, speaker } from "../session/Messages.ts";
import { clip, quote, slice } from "../Text.ts";
import { type Counter, estimate, sum } from "../Tokens.ts";
import { outcomeOf } from "../tools/KnownTools.ts";
import * as ToolUse from "../tools/ToolUse.ts";

// --- Dividing a transcript among requests ---

export interface Piece {
  readonly text: string;
  readonly tokens: number;
}

const CONTINUED = "[the same entry, continued]\n";

export const measure = (texts: ReadonlyArray<string>, count: Counter): ReadonlyArray<Piece> =>
  texts.map((text) => ({ text, tokens: count(text) + 1 }));

/** Splits each piece that is over `tokens`, so that a message larger than the window is still read in full. */
export const divide = (pieces: ReadonlyArray<Piece>, tokens: number, count: Counter): ReadonlyArray<Piece> =>
  pieces.flatMap((piece) => {
    if (piece.tokens <= tokens) return [piece];
    const { text } = piece;
    const step = Math.max(200, Math.floor((text.length * tokens) / piece.tokens / 4));
    const starts = Array.from({ length: Math.ceil(text.length / step) }, (_, index) => index * step);
    return measure(
      starts.map((start) => (start > 0 ? CONTINUED : "") + slice(text, start, start + step)),
      count,
    );
  });

/** Consecutive groups of at most `tokens` each, filled from the newest, so that only the oldest can be small. */
export const pack = (pieces: ReadonlyArray<Piece>, tokens: number): ReadonlyArray<ReadonlyArray<Piece>> => {
  const parts: Array<Array<Piece>> = [];
  let left = 0;
  for (const piece of pieces.toReversed()) {
    if (piece.tokens > left) {
      parts.push([]);
      left = tokens;
    }
    parts.at(-1)?.push(piece);
    left -= piece.tokens;
  }
  return parts.map((part) => part.toReversed()).toReversed();
};

export const joinPieces = (pieces: ReadonlyArray<Piece>): string => pieces.map((piece) => piece.text).join("\n");

/** As much of the end of `texts` as fits in `tokens`. */
export const endOf = (texts: ReadonlyArray<string>, tokens: number, count: Counter): string =>
  joinPieces(pack(divide(measure(texts, count), tokens, count), tokens).at(-1) ?? []);

// --- Writing messages as text ---

/**
 * What a summary request keeps of a tool result, as head and tail. A call gets more, since it holds what was changed.
 */
const RESULT_CHARS = 1400;
const CALL_CHARS = 2000;

/** Text cannot close its own entry, so tool output cannot pose as the user. */
const entry = (message: AgentMessage, text: string): string =>
  quote("entry", text, `from=${JSON.stringify(speaker(message))}`);

/** An entry for each line. Long calls and results are clipped, but never the user's answer to a question tool. */
export const brief = (lines: ReadonlyArray<HistoryMessage>): ReadonlyArray<string> => {
  const calls = new Map<string, ToolCall>();
  return lines.map(({ message }) => {
    for (const call of callsOf(message)) calls.set(call.id, call);
    const call = message.role === "toolResult" ? calls.get(message.toolCallId) : undefined;
    const isOutput =
      message.role === "toolResult"
        ? outcomeOf(ToolUse.of(call, message)).kind !== "question"
        : message.role === "bashExecution";
    return entry(message, clip(body(message, CALL_CHARS), isOutput ? RESULT_CHARS : Infinity));
  });
};

/** The end of `lines`, in at most `tokens`. */
export const newest = (lines: ReadonlyArray<HistoryMessage>, tokens: number, count: Counter): string =>
  endOf(brief(lines.slice(-20)), tokens, count);

export const full = ({ message }: HistoryMessage): string => entry(message, body(message));

export const tokensIn = (lines: ReadonlyArray<HistoryMessage>): number =>
  sum(lines, ({ message }) => estimate(body(message)));
