/** A session file as a script to play again: what the user said, what the model replied, and when. */
import type { AssistantMessage, Message, ToolResultMessage } from "@earendil-works/pi-ai";
import {
  convertToLlm,
  migrateSessionEntries,
  parseSessionEntries,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import { COMPACT_TOOL, RECALL_TOOL } from "../src/domain/Names.ts";

export interface RecordedCall {
  /** Unique in the recording, whatever the provider called it. */
  readonly id: string;
  readonly name: string;
  readonly args: Readonly<Record<string, unknown>>;
  readonly result: string;
  readonly isError: boolean;
}

/** One reply. Only the last of a run has no calls. */
export interface Step {
  readonly text: string;
  readonly thinking: string;
  readonly calls: ReadonlyArray<RecordedCall>;
  /** The time from the previous request to this one: for a run's first step, the user's pause. */
  readonly afterMs: number;
}

export interface Run {
  readonly prompt: string;
  readonly steps: ReadonlyArray<Step>;
}

export interface Recording {
  readonly runs: ReadonlyArray<Run>;
  /** The replies as they were saved, with their model and usage. */
  readonly replies: ReadonlyArray<AssistantMessage>;
  readonly compactions: number;
}

export const answerStep = (text: string): Step => ({ text, thinking: "", calls: [], afterMs: 0 });

export const textIn = ({ content }: Pick<Message, "content">): string =>
  typeof content === "string" ? content : content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");

/** The last entry and its ancestors. A parent comes before its child, so one pass backwards finds them all. */
const branchOf = (session: string): ReadonlyArray<SessionEntry> => {
  const file = parseSessionEntries(session);
  migrateSessionEntries(file);
  const branch: Array<SessionEntry> = [];
  for (const entry of file.toReversed())
    if (entry.type !== "session" && entry.id === (branch.length > 0 ? branch.at(-1)?.parentId : entry.id))
      branch.push(entry);
  return branch.toReversed();
};

/** Each reply's results by call id. Some providers use the same ids in every reply. */
const resultsOf = (messages: ReadonlyArray<Message>): ReadonlyMap<Message, ReadonlyMap<string, ToolResultMessage>> => {
  const byReply = new Map<Message, Map<string, ToolResultMessage>>();
  let latest = new Map<string, ToolResultMessage>();
  for (const message of messages) {
    if (message.role === "assistant") byReply.set(message, (latest = new Map()));
    if (message.role === "toolResult") latest.set(message.toolCallId, message);
  }
  return byReply;
};

/** Failed replies, unanswered calls, images and the session's own compactions are left out. */
export const recordingOf = (session: string): Recording => {
  const branch = branchOf(session);
  const messages = convertToLlm(
    branch.filter(({ type }) => type !== "compaction").flatMap(sessionEntryToContextMessages),
  );
  const results = resultsOf(messages);
  const runs: Array<{ prompt: string; steps: Array<Step> }> = [];
  const replies: Array<AssistantMessage> = [];
  let said: Array<string> = [];
  let called = 0;

  for (const message of messages) {
    if (message.role === "user") said.push(textIn(message).trim() || "(an image)");
    if (message.role !== "assistant" || message.stopReason === "error" || message.stopReason === "aborted") continue;
    if (said.length > 0 || !runs.at(-1)?.steps.at(-1)?.calls.length)
      runs.push({ prompt: said.join("\n\n") || "Continue.", steps: [] });
    said = [];
    const calls = message.content.flatMap((part): ReadonlyArray<RecordedCall> => {
      const result = part.type === "toolCall" ? results.get(message)?.get(part.id) : undefined;
      if (part.type !== "toolCall" || !result) return [];
      // The extension's own tools are taken, and what they did in the recording is not to be done again.
      const name = [COMPACT_TOOL, RECALL_TOOL].includes(part.name) ? `recorded_${part.name}` : part.name;
      const args = { ...part.arguments };
      return [{ id: `recorded_${called++}`, name, args, result: textIn(result), isError: result.isError }];
    });
    runs.at(-1)?.steps.push({
      text: textIn(message) || (calls.length > 0 ? "" : "Done."),
      thinking: message.content.flatMap((part) => (part.type === "thinking" ? part.thinking : [])).join("\n"),
      calls,
      afterMs: Math.max(0, message.timestamp - (replies.at(-1) ?? message).timestamp) || 0,
    });
    replies.push(message);
  }
  // A run that the user interrupted ends on a tool result, and Pi needs a reply to that.
  for (const { steps } of runs) if (steps.at(-1)?.calls.length) steps.push(answerStep("Stopped."));
  return { runs, replies, compactions: branch.filter(({ type }) => type === "compaction").length };
};
