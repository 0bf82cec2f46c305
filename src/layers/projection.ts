/** Builds a snapshot from a session manager, without touching compacted history unless asked to. */
import { getCurrentSystemMessage } from "@earendil-works/pi-ai";
import { buildSessionProjection, type ExtensionContext, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Snapshot, UNSAVED } from "../domain/session/Snapshot.ts";
import type { Upcoming } from "../services/PiSession.ts";

type Manager = ExtensionContext["sessionManager"];

/** Walks back from the leaf as far as the first entry that the latest compaction kept. */
const liveEntries = (manager: Manager): Array<SessionEntry> => {
  const entries: Array<SessionEntry> = [];
  let first: string | undefined;
  for (
    let entry = manager.getLeafEntry();
    entry;
    entry = entry.parentId ? manager.getEntry(entry.parentId) : undefined
  ) {
    entries.push(entry);
    if (entry.type === "compaction") first ??= entry.firstKeptEntryId;
    if (entry.id === first) break;
  }
  return entries.toReversed();
};

const asEntry = (draft: Upcoming, before: Array<SessionEntry>): SessionEntry => {
  const base = {
    id: `${UNSAVED}${before.length}`,
    parentId: before.at(-1)?.id ?? null,
    timestamp: new Date().toISOString(),
  };
  if (draft.type !== "compaction") return { ...base, ...draft };
  const systemMessage = getCurrentSystemMessage(buildSessionProjection(before).messages);
  return {
    ...base,
    ...draft,
    firstKeptEntryId: draft.firstKeptEntryId ?? base.id,
    tokensBefore: 0,
    ...(systemMessage && { systemMessage }),
  };
};

export const project = (manager: Manager, upcoming: ReadonlyArray<Upcoming>): Pick<Snapshot, "context" | "branch"> => {
  const leaf = manager.getLeafId();
  const entries = liveEntries(manager);
  const saved = entries.length;
  for (const draft of upcoming) entries.push(asEntry(draft, entries));
  let branch: ReadonlyArray<SessionEntry> | undefined;
  return {
    context: buildSessionProjection(entries).entries,
    branch: () => (branch ??= [...(leaf === null ? [] : manager.getBranch(leaf)), ...entries.slice(saved)]),
  };
};
