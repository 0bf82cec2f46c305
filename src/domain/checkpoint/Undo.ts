/**
 * What `/compaction undo` takes back. Compactions, redos, edits and drops form one stack, which is read from the
 * branch: each adds a step, and each undo removes the newest.
 */
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { detailsIn, dropIn } from "../session/Stored.ts";

interface Stack {
  readonly compactions: Array<CompactionEntry>;
  /** `after` is the number of compactions that were on the stack when the drop was made. */
  readonly drops: Array<{ readonly ids: ReadonlyArray<string>; readonly after: number }>;
}

const stackOf = (branch: ReadonlyArray<SessionEntry>): Stack => {
  const { compactions, drops }: Stack = { compactions: [], drops: [] };
  const seen = new Set<string>();
  for (const entry of branch) {
    const drop = dropIn(entry);
    if (drop?.dropped) drops.push({ ids: drop.ids, after: compactions.length });
    else if (drop) drops.pop();
    if (entry.type !== "compaction") continue;
    const { revision, saves = "" } = detailsIn(entry) ?? {};
    seen.add(entry.id);
    // A checkpoint that was only rendered again, for a drop or a forget, is no step of its own.
    if (seen.has(saves) || revision === "forget" || revision === "drop") continue;
    if (revision !== "undo") {
      compactions.push(entry);
      continue;
    }
    // An undo in format 2 took back a compaction together with its edits.
    do compactions.pop();
    while (compactions.length > 0 && compactions.at(-1)?.firstKeptEntryId !== entry.firstKeptEntryId);
  }
  return { compactions, drops };
};

/** The messages of the newest step, if that is a drop. */
export const newestDrop = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<string> | undefined => {
  const { compactions, drops } = stackOf(branch);
  const drop = drops.at(-1);
  return drop && drop.after >= compactions.length ? drop.ids : undefined;
};

/**
 * The compaction that was in force before the last compaction, redo or edit that has not been undone. Without one, the
 * model saw the whole conversation.
 */
export const target = (branch: ReadonlyArray<SessionEntry>): CompactionEntry | undefined =>
  stackOf(branch).compactions.at(-2);
