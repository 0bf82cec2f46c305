/**
 * A message as plain text: who it is from, and what it says. A model's thinking is never part of that text, because
 * Anthropic is reported to refuse a request that holds it outside a signed block.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { clip } from "../Text.ts";
import { type Block, blocksOf } from "./Messages.ts";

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
