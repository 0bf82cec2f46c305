import * as Effect from "effect/Effect";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Format from "../../domain/Format.ts";
import { NAME } from "../../domain/Names.ts";
import type { Compaction } from "../../domain/session/Pending.ts";
import { type Details, DETAILS_VERSION, type Receipt, type Rung, VERSION } from "../../domain/session/Stored.ts";
import { type Job, totalOf } from "../../services/CompactionJob.ts";
import type { Upcoming } from "../../services/PiSession.ts";
import { measureContext } from "../decide/measureContext.ts";
import type { Rendered } from "./checkpoint.ts";

/** Builds every compaction entry and its receipt: for a job, a redo, an undo, an edit or a handoff. */
export type OwnCompaction = Compaction & { readonly details: Details };

/** What a new entry changes. */
export interface Change {
  /** The first entry that stays in context. */
  readonly cut: string;
  readonly written: Notes.Written;
  readonly rung: Rung;
  /** The command that made it from the compaction in force. */
  readonly revision?: Details["revision"];
  /** The job that wrote the notes, if one did. */
  readonly job?: Job | undefined;
  /** What only the caller knows of the receipt. */
  readonly report?: Partial<Pick<Receipt, "waitedMs" | "elapsedMs" | "corrections" | "warnings">>;
}

/** The entry that is to follow `drafts`, in a context whose size is now `before`. */
export const compactionEntry = Effect.fnUntraced(function* (
  { cut, written, rung, revision, job, report }: Change,
  { text, kept, omitted, warnings, readFiles, modifiedFiles, hide }: Rendered,
  before: ContextSize.ContextSize,
  drafts: ReadonlyArray<Upcoming> = [],
) {
  const draft: Compaction = { type: "compaction", summary: text, firstKeptEntryId: cut };
  const { size: after } = yield* measureContext([...drafts, draft]);
  const removed = before.items.length - after.items.length;
  const usage = totalOf(job?.spent ?? []);
  const receipt: Receipt = {
    version: VERSION,
    rung,
    trigger: job?.trigger ?? "manual",
    ...(job?.why && { why: job.why }),
    ...(job?.isEarly && { early: true }),
    before: ContextSize.breakdown(before),
    after: ContextSize.breakdown(after),
    waitedMs: 0,
    elapsedMs: 0,
    cost: usage.cost.total,
    requests: job?.spent.length ?? 0,
    ...(job && job.retries.length > 0 && { retries: job.retries }),
    cachedTokens: usage.cacheRead,
    kept: [...kept, `the newest ${Format.counted(after.items.length, "message")}`],
    omitted: [...(removed > 0 ? [Format.counted(removed, "older message")] : []), ...omitted],
    ...report,
    warnings: [...(job?.warnings ?? []), ...warnings, ...(report?.warnings ?? [])],
  };
  const stored = hide({ ...written, receipt, ...(revision && { revision }) });
  const details: Details = { format: NAME, version: DETAILS_VERSION, readFiles, modifiedFiles, ...stored };
  return { ...draft, details, usage };
});
