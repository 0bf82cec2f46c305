/**
 * Builds a snapshot from a session manager. The context is Pi's own projection of the entries since the latest cut,
 * with a pointer for each dropped message. The compacted history is read only if someone asks for the whole branch.
 */
import { getCurrentSystemMessage } from "@earendil-works/pi-ai";
import { buildSessionProjection, type ExtensionContext, type SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Pending from "../domain/session/Pending.ts";
import { type Snapshot, UNSAVED } from "../domain/session/Snapshot.ts";
import * as Drops from "../domain/visibility/Drops.ts";
import type { Upcoming } from "../services/PiSession.ts";

type Manager = ExtensionContext["sessionManager"];

/** Version 0.3 could store a compaction in a custom entry. Such an entry is read as that compaction. */
const resolved = (manager: Manager, entry: SessionEntry): SessionEntry => {
  const compaction = Pending.compactionIn(entry);
  if (!compaction) return entry;
  // Finding the system prompt means walking the branch, and only the latest compaction is asked for it, so it is lazy.
  const get = (): unknown => getCurrentSystemMessage(buildSessionProjection(manager.getBranch(entry.id)).messages);
  return Object.defineProperty(compaction, "systemMessage", { get });
};

/** Walks back from the leaf as far as the first entry that the latest compaction kept. */
const liveEntries = (manager: Manager): Array<SessionEntry> => {
  const entries: Array<SessionEntry> = [];
  let first: string | undefined;
  for (
    let entry = manager.getLeafEntry();
    entry;
    entry = entry.parentId ? manager.getEntry(entry.parentId) : undefined
  ) {
    const read = resolved(manager, entry);
    entries.push(read);
    if (read.type === "compaction") first ??= read.firstKeptEntryId;
    if (entry.id === first) break;
  }
  return entries.toReversed();
};

interface Known {
  readonly leaf: SessionEntry;
  readonly branch: ReadonlyArray<SessionEntry>;
}

/** Entries are only ever appended, so a branch is the one that was last read and whatever has come after it. */
const branchReader = (
  read: (manager: Manager, entry: SessionEntry) => SessionEntry,
): ((manager: Manager, leafId: string | null) => ReadonlyArray<SessionEntry>) => {
  const known = new WeakMap<Manager, Known>();
  return (manager, leafId) => {
    const leaf = manager.getEntry(leafId ?? "");
    const last = known.get(manager);
    const added: Array<SessionEntry> = [];
    let entry = leaf;
    for (; entry && entry !== last?.leaf; entry = manager.getEntry(entry.parentId ?? ""))
      added.push(read(manager, entry));
    const branch = (entry && last ? last.branch : []).concat(added.toReversed());
    if (leaf) known.set(manager, { leaf, branch });
    return branch;
  };
};

const branchTo = branchReader(resolved);

const storedBranchTo = branchReader((_, entry) => entry);

/** The present branch as Pi has stored it. */
export const storedBranch = (manager: Manager): ReadonlyArray<SessionEntry> =>
  storedBranchTo(manager, manager.getLeafId());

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
  const live = liveEntries(manager);
  // The compaction of an undo keeps entries from before the present cut, so it needs the whole branch.
  const reachesBack = upcoming.some((draft) => {
    const first = draft.type === "compaction" && manager.getEntry(draft.firstKeptEntryId ?? "");
    return first && !live.some(({ id }) => id === first.id);
  });
  const entries = reachesBack ? [...branchTo(manager, leaf)] : live;
  const saved = entries.length;
  for (const draft of upcoming) entries.push(asEntry(draft, entries));
  let branch: ReadonlyArray<SessionEntry> | undefined;
  return {
    context: Drops.inContext(buildSessionProjection(entries).entries),
    branch: () => (branch ??= branchTo(manager, leaf).concat(entries.slice(saved))),
  };
};
