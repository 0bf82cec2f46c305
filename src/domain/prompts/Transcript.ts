/** Messages as plain text, for a model to read as a record rather than a conversation. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Line } from "../session/Branch.ts";
import { type Block, blocksOf } from "../session/Messages.ts";
import { clip, quote } from "../Text.ts";

/** What a summary request keeps of a tool result, as head and tail. Calls and thinking get less. */
const BRIEF_CHARS = 1400;

const valueText = (value: unknown): string => {
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return value.map(valueText).join("\n");
  return Object.entries(value)
    .map(([key, item]) => `${key}: ${valueText(item)}`)
    .join("\n");
};

/** Arguments are written out unescaped, so that a search finds them as they were typed. */
const blockText = (block: Block, limit: number): string => {
  switch (block.type) {
    case "text":
      return block.text;
    case "thinking":
      return block.redacted || !block.thinking ? "" : `[thinking] ${clip(block.thinking, limit / 2)}`;
    case "toolCall":
      return `[calls ${block.name}] ${clip(valueText(block.arguments), limit * 0.75)}`;
    case "image":
      return "[image]";
  }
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

export const body = (message: AgentMessage, limit: number = Infinity): string => {
  const text = blocksOf(message)
    .map((block) => blockText(block, limit))
    .filter(Boolean)
    .join("\n");
  return message.role === "toolResult" || message.role === "bashExecution" ? clip(text, limit) : text;
};

/** Text cannot close its own entry, so tool output cannot pose as the user. */
const entry = ({ message }: Line, limit: number): string =>
  quote("entry", body(message, limit), `from=${JSON.stringify(speaker(message))}`);

export const brief = (line: Line): string => entry(line, BRIEF_CHARS);

export const full = (line: Line): string => entry(line, Infinity);
