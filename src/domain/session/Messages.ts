/** Reading Pi's messages. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ImageContent, ToolCall, UserMessage } from "@earendil-works/pi-ai";
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";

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
    .flatMap((block) => (block.type === "text" ? [block.text] : []))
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

/** The same for a message and its copy, and also for messages that were queued together: see `Copies.ts`. */
export const identityOf = (message: AgentMessage): string =>
  message.role === "toolResult" ? `${message.timestamp} ${message.toolCallId}` : `${message.timestamp} ${message.role}`;

export const userMessage = (text: string, timestamp: number = 0): UserMessage => ({
  role: "user",
  content: [{ type: "text", text }],
  timestamp,
});

export const messageIn = (entry: SessionEntry): AgentMessage | undefined => {
  if (entry.type === "message") return entry.message;
  const timestamp = Date.parse(entry.timestamp);
  switch (entry.type) {
    case "custom_message":
      return {
        role: "custom",
        customType: entry.customType,
        content: entry.content,
        display: entry.display,
        timestamp,
      };
    case "branch_summary":
      return { role: "branchSummary", summary: entry.summary, fromId: entry.fromId, timestamp };
    default:
      return undefined;
  }
};

export const replyIn = (entry: SessionEntry): AssistantMessage | undefined =>
  entry.type === "message" && entry.message.role === "assistant" ? entry.message : undefined;

export const isFromUser = (entry: SessionEntry): boolean => entry.type === "message" && entry.message.role === "user";

export const isCompaction = (entry: SessionEntry): entry is CompactionEntry => entry.type === "compaction";
