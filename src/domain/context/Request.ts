/** Changes to the messages of the agent's next request. They apply only to that request, and are not saved. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import { RECALL_TOOL } from "../Names.ts";
import { placesOf } from "../session/Copies.ts";
import { blocksOf, identityOf, messageIn, textOf } from "../session/Messages.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import * as Usage from "../session/Usage.ts";
import { paragraphs } from "../Text.ts";
import { wordsBeside } from "./ContextSize.ts";

type Messages = ReadonlyArray<AgentMessage>;

export const isDeclared = (messages: Messages, tool: string): boolean => {
  const names = (tools: ReadonlyArray<{ readonly name: string }> = []): boolean =>
    tools.some(({ name }) => name === tool);
  const last = messages.findLast(
    (message) => message.role === "system" && (names(message.toolsAdded) || names(message.toolsRemoved)),
  );
  return last?.role === "system" && names(last.toolsAdded);
};

export const editedBy = (drafts: ReadonlyArray<SessionBoundaryDraft>): ReadonlySet<string> =>
  new Set(drafts.flatMap((draft) => (draft.type === "context_edit" ? draft.targetId : [])));

/** Applies the context edits that Pi has not saved yet to the entries `edited`. `context` already includes them. */
export const withEdits = (messages: Messages, context: Snapshot["context"], edited: ReadonlySet<string>): Messages => {
  if (edited.size === 0) return messages;
  const originals = context.flatMap(({ sourceEntry: entry, messages: own }) => {
    const unedited = edited.has(entry.id) ? messageIn(entry) : undefined;
    return (unedited ? [unedited] : own).map((message) => ({ message, replacement: unedited && own }));
  });
  const places = placesOf(
    originals.map(({ message }) => message),
    messages,
  );
  const replacements = new Map(originals.map(({ replacement }, at) => [places[at], replacement]));
  return messages.flatMap((message, at) => replacements.get(at) ?? [message]);
};

/** Puts a system message after the last message of `before`, so that every later request has the same prefix. */
export const withInstruction = (messages: Messages, before: Snapshot["context"], content: string): Messages => {
  const anchor = before.findLast((entry) => entry.messages.length > 0)?.messages.at(-1);
  if (!anchor) return messages;
  const { timestamp } = anchor;
  const at = placesOf([anchor], messages)[0] ?? messages.findLastIndex((message) => message.timestamp <= timestamp);
  return messages.toSpliced(at < 0 ? messages.length : at + 1, 0, { role: "system", content, timestamp });
};

/** Adds the user's words to each summary that Pi or another extension wrote. */
export const withWords = (messages: Messages, context: Snapshot["context"]): Messages => {
  const words = wordsBeside(context);
  if (words.size === 0) return messages;
  const texts = new Map([...words].map(([summary, text]) => [identityOf(summary), text]));
  return messages.map((message) => {
    if (!("summary" in message)) return message;
    const text = texts.get(identityOf(message));
    return text ? { ...message, summary: paragraphs(message.summary, text) } : message;
  });
};

/**
 * Clears the usage of every reply. Pi sizes the output limit by the last reply's usage, even if an edit has since
 * removed most of the tokens that it counted.
 */
export const withoutUsage = (messages: Messages): Messages =>
  messages.map((message) => (message.role === "assistant" ? { ...message, usage: Usage.none } : message));

/** The gaps and the sentences with which a checkpoint or a shortened message points at the recall tool. */
const GAP = new RegExp(String.raw`\[… [^\n…]{0,200}${RECALL_TOOL}[^\n…]{0,200}…\]`, "g");
const ADVICE = new RegExp(
  `^Everything before this checkpoint .*${RECALL_TOOL}.*$|: ${RECALL_TOOL} opens it whole`,
  "gm",
);

const withoutPointers = (text: string): string => text.replace(GAP, "[… left out …]").replace(ADVICE, "");

/** For a run without the recall tool, in a session whose stored texts were written while the model had it. */
export const withoutRecall = (messages: Messages): Messages => {
  const changed = messages.map((message) => {
    if ("summary" in message)
      return message.summary.includes(RECALL_TOOL)
        ? { ...message, summary: withoutPointers(message.summary) }
        : message;
    if (message.role === "system" || !("content" in message) || !textOf(message).includes(RECALL_TOOL)) return message;
    const content = blocksOf(message).map((block) =>
      block.type === "text" ? { ...block, text: withoutPointers(block.text) } : block,
    );
    return { ...message, content } as AgentMessage;
  });
  return changed.some((message, at) => message !== messages[at]) ? changed : messages;
};
