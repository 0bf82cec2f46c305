/** Changes to the messages of the agent's next request. They apply only to that request, and are not saved. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import { placesOf } from "../session/Copies.ts";
import { identityOf, messageIn } from "../session/Messages.ts";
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
