/**
 * How a summary becomes a compaction in the session. `draftCompaction` builds the entry, which then takes one of two
 * routes. If Pi is asking, the hook answers with it. Otherwise `commit` does what Pi would do: it asks the other
 * extensions, writes the entry and tells them.
 */
import type { CompactionResult, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Format from "../../domain/Format.ts";
import * as Pending from "../../domain/session/Pending.ts";
import { total } from "../../domain/session/Stored.ts";
import * as Forgotten from "../../domain/visibility/Forgotten.ts";
import { activeJob, CompactionJob, type StateOf } from "../../services/CompactionJob.ts";
import { PiSession, type Upcoming } from "../../services/PiSession.ts";
import { measureContext, type Situation } from "../decide/measureContext.ts";
import { observe, type Observed } from "../decide/observe.ts";
import { syncJob } from "../job/abandon.ts";
import { renderCheckpoint } from "./checkpoint.ts";
import { confirmCommit, noteCancellation, offerFrom } from "./confirm.ts";
import { compactionEntry, type OwnCompaction } from "./entry.ts";

/** The agent waits while other extensions are asked, and a compaction that only saves money is not worth more of that. */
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
 * Ends the job, and builds the entry for its best summary. `drafts` are about to join the branch, and the agent has been
 * held up since `waitingSince`. There is no entry if the session has changed under the job.
 */
export const draftCompaction = Effect.fn("draftCompaction")(function* (
  observed: Observed,
  drafts: ReadonlyArray<Upcoming>,
  waitingSince: number,
) {
  const jobs = yield* CompactionJob;
  // The session may have moved on during a wait, and there was no wait for a summary that was ready.
  const situation = observed.job === "ready" ? observed : yield* measureContext(drafts);
  yield* syncJob(situation);
  const state = yield* jobs.state;
  const begun = activeJob(state);
  const summary = state._tag === "Ready" ? state.summary : begun?.draft;
  if (!begun || !summary) return undefined;

  // Rendering can yield to other work, so it comes before the job is taken.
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

  const ask = session.askToCompact({ ...occasion, preparation }, ours);
  const askBriefly = Effect.timeoutOrElse(ask, {
    duration: EARLY_PATIENCE_MS,
    orElse: () => {
      whyNot = `another extension gave no answer in ${Format.seconds(EARLY_PATIENCE_MS)}`;
      return Effect.succeed({ cancel: true, compaction: undefined });
    },
  });

  const askAndWrite = Effect.gen(function* () {
    const answer = yield* receipt.early ? askBriefly : ask;
    const state = yield* jobs.state;
    if (state._tag !== "Committing" || state.offer !== offer) whyNot = "the session changed meanwhile";
    else if (answer?.cancel) whyNot = state.cancellation?.reason ?? whyNot;
    // An undo, a redo or an edit is one exact change by the user, which no other summary can stand for.
    else if (revision || answer?.compaction?.summary === ours.summary)
      return yield* session.appendCompaction(revision ? ours : (answer?.compaction ?? ours));
    // Another extension's summary might lose what only a full window justifies losing.
    else if (receipt.early && answer?.compaction) whyNot = "another extension wants to write the summary itself";
    else return yield* session.appendCompaction(answer?.compaction ?? ours);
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
  const entry = yield* session.appendCompaction({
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
