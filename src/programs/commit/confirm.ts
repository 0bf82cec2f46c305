/** Follows a compaction from the moment that it is handed to Pi until the branch shows what became of it. */
import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Format from "../../domain/Format.ts";
import { EntryType } from "../../domain/Names.ts";
import {
  compactionId,
  detailsIn,
  type Receipt,
  receiptIn,
  total,
  type Trigger,
  VERSION,
} from "../../domain/session/Stored.ts";
import { brief, FIRST_EARLY, plain } from "../../domain/views/ReceiptView.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { type Cancellation, CompactionJob, IDLE, type Offer, type StateOf } from "../../services/CompactionJob.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { measureContext, type Situation } from "../decide/measureContext.ts";
import { recordAbandonedJob } from "../job/abandon.ts";

export const offerFrom = ({ size }: Situation, trigger: Trigger): Effect.Effect<Offer> =>
  Effect.map(Clock.currentTimeMillis, (at) => ({
    previous: compactionId(size.previous),
    trigger,
    tokens: ContextSize.breakdown(size),
    at,
  }));

/** The compaction that has been saved since `before`, if one has. */
export const savedSince = (before: Offer, { size }: Situation): CompactionEntry | undefined =>
  compactionId(size.previous) === before.previous ? undefined : size.previous;

/** For a summary by Pi or another extension. */
const foreignReceipt = (before: Offer, size: ContextSize.ContextSize, now: number): Receipt => ({
  version: VERSION,
  rung: "pi",
  trigger: before.trigger,
  before: before.tokens,
  after: ContextSize.breakdown(size),
  waitedMs: now - before.at,
  elapsedMs: now - before.at,
  cost: size.previous?.usage?.cost.total ?? 0,
  requests: 0,
  cachedTokens: 0,
  kept: [`the newest ${Format.counted(size.items.length, "message")}`],
  omitted: [],
  warnings: [],
});

/** Puts the receipt of the `saved` compaction in the transcript, and labels the way back in `/tree`. */
export const writeReceipt = Effect.fn("writeReceipt")(function* (
  before: Offer,
  { size, snapshot }: Situation,
  saved: CompactionEntry,
) {
  const run = yield* RunState;
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const branch = snapshot.branch();
  const last = branch
    .slice(
      0,
      branch.findIndex(({ id }) => id === saved.id),
    )
    .findLast(({ type }) => type === "message");
  const number = branch.filter(
    (entry) => entry.type === "compaction" && !detailsIn(entry)?.saves && !detailsIn(entry)?.revision,
  ).length;
  const back = last && { id: last.id, label: yield* session.label(last.id, `before compaction ${number}`) };
  const own = detailsIn(saved)?.receipt ?? foreignReceipt(before, size, yield* Clock.currentTimeMillis);
  const receipt: Receipt = {
    ...own,
    ...(back && { back }),
    ...(saved.tokensBefore > 0 &&
      Format.tokens(saved.tokensBefore) !== Format.tokens(total(own.before)) && { piTokens: saved.tokensBefore }),
    ...(own.early && !branch.some((entry) => receiptIn(entry)?.early) && { firstEarly: true }),
  };
  yield* session.append(EntryType.receipt, receipt);
  yield* reporter.status(undefined);
  yield* reporter.log(brief(receipt, plain)[0] ?? "");
  if (receipt.firstEarly) yield* reporter.echo(FIRST_EARLY, "info");
  const notice = receipt.warnings.join(" ");
  if (notice && ((yield* run.isFirst(notice)) || receipt.trigger === "manual")) yield* reporter.echo(notice);
  return receipt;
});

/** Records who cancelled the compaction that is on offer, and why. The first to say so is believed. */
export const noteCancellation = Effect.fnUntraced(function* (cancellation: Cancellation) {
  const jobs = yield* CompactionJob;
  yield* jobs.move((state) => ("offer" in state ? { cancellation, ...state } : undefined));
});

/** Ends the state Committing, and returns it. */
export const takeCommit = Effect.gen(function* () {
  const jobs = yield* CompactionJob;
  const left = yield* jobs.move(({ _tag }) => (_tag === "Committing" ? IDLE : undefined));
  return left?._tag === "Committing" ? left : undefined;
});

/** Reads from the branch what became of an offer, since another extension can cancel it or answer with its own summary. */
export const concludeCommit = Effect.fnUntraced(function* ({ offer, job, cancellation }: StateOf<"Committing">) {
  const reporter = yield* Reporter;
  const situation = yield* measureContext();
  const saved = savedSince(offer, situation);
  if (!saved) {
    if (job) yield* recordAbandonedJob(job, "cancelled", cancellation?.reason ?? "another extension cancelled it");
    return;
  }
  const details = detailsIn(saved);
  if (details?.revision) return;
  if (job && !details) yield* recordAbandonedJob(job, "dropped", "another extension's summary was used");
  const receipt = yield* writeReceipt(offer, situation, saved);
  if (details) yield* reporter.publish({ type: "end", entryId: saved.id, receipt });
}, Effect.uninterruptible);

/** Writes the receipt of the compaction that was on offer, or records that it was not saved. */
export const confirmCommit: Effect.Effect<void, NoModel, AllServices> = Effect.flatMap(takeCommit, (commit) =>
  commit ? concludeCommit(commit) : Effect.void,
);
