/**
 * How a summary becomes a compaction in the session, and gets its receipt.
 *
 * `draftCompaction` builds the entry, which then takes one of two routes. If Pi is asking for a compaction, the hook
 * answers with the entry. Otherwise `commit` does what Pi would do: it asks the other extensions, writes the entry and
 * tells them. Either way `confirmCommit` then reads from the branch what was saved, and writes the receipt.
 */
import type { CompactionEntry, CompactionResult, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Notes from "../domain/checkpoint/Notes.ts";
import * as ContextSize from "../domain/context/ContextSize.ts";
import * as Format from "../domain/Format.ts";
import { EntryType } from "../domain/Names.ts";
import * as Pending from "../domain/session/Pending.ts";
import {
  compactionId,
  detailsIn,
  isNewCompaction,
  type Receipt,
  receiptIn,
  total,
  type Trigger,
  VERSION,
} from "../domain/session/Stored.ts";
import { brief, FIRST_EARLY, plain } from "../domain/views/ReceiptView.ts";
import * as Forgotten from "../domain/visibility/Forgotten.ts";
import type { AllServices } from "../services/AllServices.ts";
import { activeJob, type Cancellation, CompactionJob, type Offer, type StateOf } from "../services/CompactionJob.ts";
import { type NoModel, PiSession, type Upcoming } from "../services/PiSession.ts";
import { Reporter } from "../services/Reporter.ts";
import { RunState } from "../services/RunState.ts";
import { compactionEntry, type OwnCompaction, renderCheckpoint } from "./checkpoint.ts";
import { recordAbandonedJob, syncJob } from "./job.ts";
import { measureContext, observe, type Observed, type Situation } from "./situation.ts";

/**
 * How long other extensions have to answer about an early compaction. The agent waits meanwhile, and a compaction that
 * only saves money is not worth a longer wait.
 */
const EARLY_PATIENCE_MS = 10_000;

/** What the user should know of this compaction besides the job's own warnings. */
const remarks = (
  { config, budget, used, size, attempts, snapshot }: Observed,
  isDraft: boolean,
): ReadonlyArray<string> => {
  const window = Format.tokens(budget.window);
  const isUnfit = used > budget.window && !attempts.sinceReply.retrying;
  return [
    isDraft &&
      config.summarizer === "verified" &&
      "The context was full before the summary had been checked, so it was used unchecked.",
    isUnfit && `The context did not fit this model's ${window} window, so it was compacted.`,
    !isUnfit &&
      !size.previous &&
      budget.keep < snapshot.pi.keepRecentTokens / 2 &&
      snapshot.model.contextWindow < 40_000 &&
      `The ${window} window is small, so compactions keep about ${Format.tokens(budget.keep)} recent tokens.`,
  ].filter((remark) => remark !== false);
};

/**
 * Ends the job, and builds the entry for its best summary. `drafts` are about to join the branch, and the agent has
 * been held up since `waitingSince`. There is no entry if the session has changed under the job.
 */
export const draftCompaction = Effect.fn("draftCompaction")(function* (
  observed: Observed,
  drafts: ReadonlyArray<Upcoming>,
  waitingSince: number,
) {
  const jobs = yield* CompactionJob;
  // If the caller waited for the summary, the session may have changed meanwhile, so it is measured again.
  const situation = observed.job === "ready" ? observed : yield* measureContext(drafts);
  yield* syncJob(situation);
  const state = yield* jobs.state;
  const begun = activeJob(state);
  const summary = state._tag === "Ready" ? state.summary : begun?.draft;
  if (!begun || !summary) return undefined;

  // Rendering can let other fibers run, so it comes before the move to Committing.
  const { cut, trigger } = begun;
  const isEarly = begun.isEarly && situation.pressure !== "limit";
  const written = Notes.after(situation.snapshot.branch(), situation.size.previous, summary, cut, isEarly);
  const rendered = yield* renderCheckpoint(situation, cut, written);
  const offer = yield* offerFrom(situation, trigger);
  if (activeJob(yield* jobs.state)?.id !== begun.id) return undefined;
  yield* jobs.interrupt;
  const left = yield* jobs.move((now) =>
    activeJob(now)?.id === begun.id ? { _tag: "Committing", offer, job: activeJob(now) } : undefined,
  );
  const job = left && activeJob(left);
  if (!job) return undefined;

  const report = {
    waitedMs: offer.at - waitingSince,
    warnings: remarks(observed, state._tag === "Running"),
    ...(state._tag === "Ready" ? state.report : { elapsedMs: offer.at - job.startedAt }),
  };
  return yield* compactionEntry({ cut, written, rung: summary.rung, job, report }, rendered, observed.size, drafts);
});

/** What Pi would show other extensions of a compaction with the same cut, less the text that the user has forgotten. */
const preparationFor = (
  { firstKeptEntryId, details }: OwnCompaction,
  { size, snapshot, config }: Situation,
): SessionBeforeCompactEvent["preparation"] => {
  const kept = size.items.findIndex(({ id }) => id === firstKeptEntryId);
  const leaving = details.revision ? [] : size.items.slice(0, Math.max(0, kept));
  const { reserveTokens, keepRecentTokens } = snapshot.pi;
  return {
    firstKeptEntryId,
    ...Forgotten.filterOn(snapshot.branch())({
      messagesToSummarize: leaving.map(({ message }) => message),
      ...(size.previous && { previousSummary: size.previous.summary }),
    }),
    turnPrefixMessages: [],
    isSplitTurn: false,
    tokensBefore: ContextSize.shown(size),
    fileOps: { read: new Set(details.readFiles), written: new Set(), edited: new Set(details.modifiedFiles) },
    settings: { enabled: config.enabled, reserveTokens, keepRecentTokens },
  };
};

const write = Effect.fnUntraced(function* (compaction: CompactionResult) {
  const session = yield* PiSession;
  const run = yield* RunState;
  yield* run.update(() => ({ isPiBehind: true }));
  return yield* session.appendCompaction(compaction);
});

/**
 * Asks the other extensions, writes the compaction, and tells them how it ended. The state must be Committing. Returns
 * undefined if the compaction was written, and otherwise why it was not.
 */
export const commit = Effect.fn("commit")(function* (compaction: OwnCompaction, situation: Situation) {
  const jobs = yield* CompactionJob;
  const session = yield* PiSession;
  const { offer } = (yield* jobs.state) as StateOf<"Committing">;
  const { receipt, revision } = compaction.details;
  const reason = receipt.trigger === "manual" || receipt.trigger === "overflow" ? receipt.trigger : "threshold";
  const occasion = { reason, willRetry: reason === "overflow" } as const;
  const preparation = preparationFor(compaction, situation);
  const { type: _, ...fields } = compaction;
  const ours: CompactionResult = { ...fields, tokensBefore: preparation.tokensBefore };
  let whyNot = "another extension cancelled it";

  const isEarly = receipt.early && situation.pressure !== "limit";
  // When it is early, this extension's own handler gives no answer, since that would hide an earlier extension's.
  const ask = session.askToCompact({ ...occasion, preparation }, isEarly ? undefined : ours);
  const askBriefly = Effect.timeoutOrElse(ask, {
    duration: EARLY_PATIENCE_MS,
    orElse: () => {
      whyNot = `another extension gave no answer in ${Format.seconds(EARLY_PATIENCE_MS)}`;
      return Effect.succeed({ cancel: true, compaction: undefined });
    },
  });

  const askAndWrite = Effect.gen(function* () {
    const answer = yield* isEarly ? askBriefly : ask;
    const state = yield* jobs.state;
    if (state._tag !== "Committing" || state.offer !== offer) whyNot = "the session changed meanwhile";
    else if (answer?.cancel) whyNot = state.cancellation?.reason ?? whyNot;
    // An undo, a redo or an edit is one exact change by the user, which no other summary can stand for.
    else if (revision || answer?.compaction?.summary === ours.summary)
      return yield* write(revision ? ours : (answer?.compaction ?? ours));
    // Another extension's summary might lose more than ours, which is acceptable only when the window is full.
    else if (isEarly && answer?.compaction) whyNot = "another extension wants to write the summary itself";
    else return yield* write(answer?.compaction ?? ours);
    return undefined;
  });

  const saved = yield* Effect.onExit(askAndWrite, (exit) => {
    const entry = Exit.isSuccess(exit) ? exit.value : undefined;
    const by = Exit.isSuccess(exit) ? "extension" : "user";
    const event = entry
      ? ({ type: "session_compact", compactionEntry: entry, fromExtension: true, ...occasion } as const)
      : ({ type: "session_compact_failed", aborted: true, fromExtension: true, ...occasion } as const);
    return noteCancellation({ by, reason: Exit.isSuccess(exit) ? whyNot : "it was stopped before it was saved" }).pipe(
      Effect.andThen(confirmCommit),
      Effect.ensuring(session.announce(event)),
      Effect.ignore,
    );
  });
  return saved ? undefined : whyNot;
});

/** Commits the summary that waited while Pi was idle, if there is one. */
export const commitReady = Effect.fn("commitReady")(function* (situation: Situation) {
  if (situation.job !== "ready" || !situation.snapshot.canCommit) return;
  const observed = yield* observe(situation, { moment: "manual" });
  const compaction = yield* draftCompaction(observed, [], yield* Clock.currentTimeMillis);
  if (compaction) yield* commit(compaction, observed);
});

/** Version 0.3 could leave a compaction in an entry of its own, which Pi cannot read. This saves it as a real one. */
export const savePending = Effect.fnUntraced(function* ({ snapshot }: Situation) {
  const session = yield* PiSession;
  const pending = Pending.draftOf(snapshot);
  if (!pending || !snapshot.canCommit) return;
  const entry = yield* write({
    ...pending,
    tokensBefore: total(pending.details.receipt.before),
  });
  yield* session.announce({
    type: "session_compact",
    compactionEntry: entry,
    fromExtension: true,
    reason: "manual",
    willRetry: false,
  });
});

// The receipt. An offer is a compaction that has been handed to Pi or to other extensions, and what follows reads from
// the branch what became of it.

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

/** The receipt for a summary that Pi or another extension wrote. */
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
      branch.findLastIndex(({ id }) => id === saved.id),
    )
    .findLast(({ type }) => type === "message");
  const number = branch.filter(isNewCompaction).length;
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

/** Records who cancelled the compaction that is on offer, and why. Only the first report is kept. */
export const noteCancellation = Effect.fnUntraced(function* (cancellation: Cancellation) {
  const jobs = yield* CompactionJob;
  yield* jobs.move((state) => ("offer" in state ? { cancellation, ...state } : undefined));
});

/** Moves from Committing to Idle, and returns the Committing state. In any other state it does nothing. */
export const takeCommit = CompactionJob.use((jobs) => jobs.leave("Committing"));

/**
 * Writes the receipt if the offer led to a compaction, and records the job's cost if its summary went unused. The
 * branch decides, since another extension can cancel a compaction or answer with its own summary.
 */
export const recordOutcome = Effect.fnUntraced(function* ({ offer, job, cancellation }: StateOf<"Committing">) {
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
export const confirmCommit: Effect.Effect<void, NoModel, AllServices> = Effect.flatMap(takeCommit, (state) =>
  state ? recordOutcome(state) : Effect.void,
);
