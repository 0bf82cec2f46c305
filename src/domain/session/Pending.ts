/**
 * Reads the `pending` entries that earlier releases wrote. Each holds a compaction that Pi could not save at the time,
 * and is treated as that compaction. Usually a real compaction entry follows as its saved copy. If none does, the next
 * run saves one.
 */
import type { CompactionEntry, CompactionEntryDraft, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Schema from "effect/Schema";
import { EntryType } from "../Names.ts";
import type { Snapshot } from "./Snapshot.ts";
import { Details } from "./Stored.ts";

/** What Pi needs in order to save a compaction. */
export type Compaction = CompactionEntryDraft & { readonly firstKeptEntryId: string };

const isData = Schema.is(Schema.Struct({ summary: Schema.String, firstKeptEntryId: Schema.String, details: Details }));

/** The compaction that a pending entry stands for. */
export const compactionIn = (entry: SessionEntry): CompactionEntry | undefined => {
  if (entry.type !== "custom" || entry.customType !== EntryType.pending || !isData(entry.data)) return undefined;
  const { id, parentId, timestamp } = entry;
  return Object.assign(
    { ...entry.data, type: "compaction" as const, id, parentId, timestamp, tokensBefore: 0 },
    { isPending: true },
  );
};

const isPending = (entry: CompactionEntry | undefined): entry is CompactionEntry =>
  entry !== undefined && "isPending" in entry;

/** The copy for Pi to save, if the latest compaction is still pending. */
export const draftOf = ({ context, branch }: Snapshot): (Compaction & { readonly details: Details }) | undefined => {
  const entry = context[0]?.sourceEntry;
  if (entry?.type !== "compaction" || !isPending(entry)) return undefined;
  const { summary, firstKeptEntryId, usage } = entry;
  const before = branch().findLast(({ type, id }) => type === "compaction" && id !== entry.id);
  const details = { follows: before?.id ?? null, ...(entry.details as Details), saves: entry.id };
  return { type: "compaction", summary, firstKeptEntryId, details, ...(usage && { usage }) };
};
