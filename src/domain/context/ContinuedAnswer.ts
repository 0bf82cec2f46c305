/**
 * An answer that stopped at the output limit is continued in a second reply. Print mode prints only the last reply, so
 * there the parts are joined into that one.
 */
import type { ContextEditEntryDraft, SessionEntry } from "@earendil-works/pi-coding-agent";
import { MessageType } from "../Names.ts";
import { callsOf, isSent, messageIn, replyIn, textOf } from "../session/Messages.ts";
import type { Snapshot } from "../session/Snapshot.ts";

const isNote = (entry: SessionEntry | undefined): boolean =>
  entry?.type === "custom_message" && entry.customType === MessageType.continuation;

/** Whether the newest message follows a note to continue, with nothing but failed replies between them. */
export const isContinuation = ({ context }: Snapshot): boolean =>
  isNote(
    context
      .slice(0, -1)
      .findLast(({ messages }) => messages.some((message) => message.role !== "system" && isSent(message)))
      ?.sourceEntry,
  );

/** The edits that move the earlier parts of the last answer into its last reply. There are none if it has one part. */
export const joined = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<ContextEditEntryDraft> => {
  const hidden = new Set(
    branch.flatMap((entry) => (entry.type === "context_edit" && !entry.replacement ? entry.targetId : [])),
  );
  const talk = branch.filter((entry) => {
    const message = messageIn(entry);
    return message && message.role !== "system" && isSent(message) && !hidden.has(entry.id);
  });
  let first = talk.length - 1;
  while (first >= 2 && isNote(talk[first - 1]) && replyIn(talk[first - 2]!)?.stopReason === "length") first -= 2;

  const parts = talk.slice(first);
  const last = parts.at(-1);
  const reply = last && replyIn(last);
  if (!reply || parts.length === 1 || callsOf(reply).length > 0) return [];
  const text = parts.flatMap((entry) => replyIn(entry) ?? []).map(textOf);
  const content = [
    ...reply.content.filter(({ type }) => type !== "text"),
    { type: "text" as const, text: text.join("") },
  ];
  return parts.map(({ id }) => ({
    type: "context_edit",
    targetId: id,
    replacement: id === last.id ? { content } : null,
  }));
};
