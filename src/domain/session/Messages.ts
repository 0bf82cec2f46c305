/**
 * Reads Pi's messages: their blocks, tool calls and images, and their plain text with the name of the speaker.
 *
 * The plain text never includes a model's thinking, because Anthropic is reported to refuse a request that holds
 * thinking outside a signed block.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ImageContent, ToolCall, UserMessage } from "@earendil-works/pi-ai";
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { clip } from "../Text.ts";

export type Block = AssistantMessage["content"][number] | ImageContent;

export const blocksOf = (message: AgentMessage): ReadonlyArray<Block> => {
  if ("summary" in message) return [{ type: "text", text: message.summary }];
  if (message.role === "bashExecution") return [{ type: "text", text: `$ ${message.command}\n${message.output}` }];
  // Pi loads session files without validating them, so `content` can be missing.
  return typeof message.content === "string" ? [{ type: "text", text: message.content }] : (message.content ?? []);
};

/** The plain text of a message: no thinking, tool calls or images. */
export const textOf = (message: AgentMessage): string =>
  blocksOf(message)
    .filter((block) => block.type === "text")
    .map(({ text }) => text)
    .join("\n");

export const callsOf = (message: AgentMessage): ReadonlyArray<ToolCall> =>
  message.role === "assistant" ? blocksOf(message).filter((block) => block.type === "toolCall") : [];

export const imagesOf = (message: AgentMessage): ReadonlyArray<ImageContent> =>
  blocksOf(message).filter((block) => block.type === "image");

/** Whether Pi sends the message to the model. It leaves out failed replies and `!!` commands. */
export const isSent = (message: AgentMessage): boolean =>
  message.role === "assistant"
    ? message.stopReason !== "error" && message.stopReason !== "aborted"
    : !(message.role === "bashExecution" && message.excludeFromContext);

/** Whether a reply ended normally with nothing in it. A model that chooses to say nothing still spends a few tokens. */
export const isEmpty = (reply: AssistantMessage): boolean =>
  isSent(reply) &&
  !(reply.usage?.output > 1) &&
  blocksOf(reply).every((block) => block.type === "text" && !block.text?.trim());

/**
 * A key that a message shares with its copy. Messages that were queued together can share it too, and `Copies.ts` tells
 * those apart.
 */
export const identityOf = (message: AgentMessage): string =>
  message.role === "toolResult" ? `${message.timestamp} ${message.toolCallId}` : `${message.timestamp} ${message.role}`;

export const userMessage = (text: string, timestamp: number = 0): UserMessage => ({
  role: "user",
  content: [{ type: "text", text }],
  timestamp,
});

export const messageIn = (entry: SessionEntry): AgentMessage | undefined => {
  if (entry.type === "message") return entry.message;
  switch (entry.type) {
    case "custom_message":
      return {
        role: "custom",
        customType: entry.customType,
        content: entry.content,
        display: entry.display,
        timestamp: Date.parse(entry.timestamp),
      };
    case "branch_summary":
      return {
        role: "branchSummary",
        summary: entry.summary,
        fromId: entry.fromId,
        timestamp: Date.parse(entry.timestamp),
      };
    default:
      return undefined;
  }
};

export const replyIn = (entry: SessionEntry): AssistantMessage | undefined =>
  entry.type === "message" && entry.message.role === "assistant" ? entry.message : undefined;

export const isFromUser = (entry: SessionEntry): boolean => entry.type === "message" && entry.message.role === "user";

export const isCompaction = (entry: SessionEntry): entry is CompactionEntry => entry.type === "compaction";

// --- A message as plain text ---

export const valueText = (value: unknown): string => {
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return value.map(valueText).join("\n");
  return Object.entries(value)
    .map(([key, item]) => `${key}: ${valueText(item)}`)
    .join("\n");
};

/** Arguments are written out unescaped, so that a search finds them as they were typed. */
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
