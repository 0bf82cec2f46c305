/**
 * An answer that stopped at the output limit is continued in a second reply. Print mode prints only the last reply, so
 * there the parts are joined into that one.
 */
import type { ContextEditEntryDraft, SessionEntry } from "@earendil-works/pi-coding-agent";
import { MessageType } from "../Names.ts";
import { callsOf, isSent, messageIn, replyIn, textOf } from "../session/Messages.ts";

const isNote = (entry: SessionEntry | undefined): boolean =>
  entry?.type === "custom_message" && entry.customType === MessageType.continuation;

const isCutOff = (entry: SessionEntry): boolean => {
  const reply = replyIn(entry);
  return reply?.stopReason === "length" && callsOf(reply).length === 0;
};

/** The messages that the model sees, from the user's last prompt on. */
const lastRun = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<SessionEntry> => {
  const run = branch.slice(branch.findLastIndex((entry) => messageIn(entry)?.role === "user") + 1);
  const hidden = new Map(
    run.flatMap((entry) => (entry.type === "context_edit" ? [[entry.targetId, !entry.replacement]] : [])),
  );
  return run.filter((entry) => ![undefined, "system"].includes(messageIn(entry)?.role) && !hidden.get(entry.id));
};

/**
 * The edits that move the earlier parts of the run's answer into its last reply. There are none if it has one part. If
 * the request for the rest failed, the last part becomes the last reply again, which Pi then prints as cut off.
 */
export const joined = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<ContextEditEntryDraft> => {
  const run = lastRun(branch);
  const earlier = run.flatMap((entry, at) => (isCutOff(entry) && isNote(run[at + 1]) ? [entry, run[at + 1]!] : []));
  const sent = run.filter((entry) => isSent(messageIn(entry)!));
  const hasFailed = sent.length > 0 && sent.at(-1) === earlier.at(-1);
  const last = hasFailed ? earlier.at(-2) : run.at(-1);
  const reply = last && replyIn(last);
  if (!reply || earlier.length === 0 || !isSent(reply) || callsOf(reply).length > 0) return [];

  const parts = hasFailed ? [...earlier, ...run.slice(run.indexOf(last) + 2)] : [...earlier, last];
  const text = parts
    .flatMap((entry) => replyIn(entry) ?? [])
    .filter(isSent)
    .map(textOf);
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
