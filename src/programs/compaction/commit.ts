/** Turns a job's summary into a compaction entry. */
import type { CompactionEntryDraft } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Checkpoint from "../../domain/checkpoint/Checkpoint.ts";
import * as Format from "../../domain/views/Format.ts";
import * as Branch from "../../domain/session/Branch.ts";
import * as Ledger from "../../domain/checkpoint/Ledger.ts";
import { NAME, RECALL_TOOL } from "../../domain/Names.ts";
import { type Details, type Receipt, VERSION } from "../../domain/session/Stored.ts";
import type { Summary } from "../../domain/checkpoint/Summary.ts";
import { cautious } from "../../domain/context/Tokens.ts";
import { type Job, Memory } from "../../services/Memory.ts";
import { type NoModel, PiSession, type Upcoming } from "../../services/PiSession.ts";
import { endJob, type Services } from "./job.ts";
import { expectLanding } from "./pendingCommit.ts";
import { measureContext, type Observed, type Situation } from "./observe.ts";

export type Compaction = CompactionEntryDraft & { readonly firstKeptEntryId: string };

/** The checkpoint for `summary`, rendered from the session as it is now so that it opens with the newest request. */
export const checkpointFor = (
  { snapshot, size, config, budget }: Situation,
  cut: string,
  summary: Summary,
  canRecall: boolean,
): Checkpoint.Checkpoint => {
  const branch = snapshot.branch();
  const lines = Branch.visible(branch);
  const ledger = Ledger.of(branch, lines);
  const request = ledger.said.at(-1);
  const kept = new Set(Branch.splitAt(branch, lines, cut)[1].map(({ id }) => id));
  const last = lines.findLast(({ message }) => message.role === "user" || message.role === "assistant")?.message;
  return Checkpoint.render({
    request: request && { ...request, answered: last?.role === "assistant" && last.stopReason === "stop" },
    narrative: summary.narrative.text,
    // It describes the work on a request that a newer one has since replaced.
    turn: request && kept.has(request.id) ? undefined : summary.narrative.turn,
    provisional: summary.rung === "offline",
    ledger: { ...ledger, said: ledger.said.slice(0, -1).filter(({ id }) => !kept.has(id)) },
    canRecall,
    maxRequestChars: config.maxVerbatimUserChars,
    budget: budget.checkpoint,
    count: cautious(size.scale),
  });
};

/** What the user should know of this compaction besides the job's own warnings. */
const remarks = (
  { config, budget, used, size, attempts, snapshot }: Observed,
  job: Job,
  { rung }: Summary,
): ReadonlyArray<string> => {
  const window = Format.tokens(budget.window);
  const cause = attempts.setbacks.findLast(({ kind }) => kind === "refused" || kind === "unusable")?.reason;
  const isUnfit = used > budget.window && !attempts.sinceReply.retrying;
  return [
    rung === "one-pass" &&
      config.summarizer === "verified" &&
      job.finishedAt === undefined &&
      "The hard limit came before verification had finished, so the one-pass summary was used.",
    rung === "offline" &&
      config.summarizer !== "offline" &&
      `No summary could be had${cause ? ` (${cause})` : ""}, so this is an offline checkpoint. The next summary will cover the gap.`,
    isUnfit &&
      `The context of ${Format.tokens(used)} tokens did not fit this model's ${window} window, so it was compacted.`,
    !isUnfit &&
      !size.previous &&
      budget.keep < snapshot.pi.keepRecentTokens / 2 &&
      snapshot.model.contextWindow < 40_000 &&
      `The ${window} window is small, so compactions keep about ${Format.tokens(budget.keep)} recent tokens.`,
  ].filter((remark) => remark !== false);
};

/** Ends the job and drafts its best summary, to follow `drafts`. The agent has been held up from `waitingSince`. */
export const commit = Effect.fnUntraced(function* (
  observed: Observed,
  drafts: ReadonlyArray<Upcoming>,
  waitingSince: number,
): Effect.fn.Return<Compaction | undefined, NoModel, Services> {
  const session = yield* PiSession;
  const { job } = yield* (yield* Memory).get;
  if (!job?.summary) return undefined;
  yield* endJob(() => expectLanding(observed, job.trigger, job));

  const { summary, cut } = job;
  const { text, kept, omitted, readFiles, modifiedFiles } = checkpointFor(
    observed,
    cut,
    summary,
    yield* session.hasTool(RECALL_TOOL),
  );
  const draft: Compaction = { type: "compaction", summary: text, firstKeptEntryId: cut, usage: job.usage };
  const { size: after } = yield* measureContext([...drafts, draft]);
  const now = yield* Clock.currentTimeMillis;
  const receipt: Receipt = {
    version: VERSION,
    rung: summary.rung,
    trigger: job.trigger,
    before: ContextSize.breakdown(observed.size),
    after: ContextSize.breakdown(after),
    waitedMs: now - waitingSince,
    elapsedMs: (job.finishedAt ?? now) - job.startedAt,
    cost: job.usage.cost.total,
    requests: job.requests,
    cachedTokens: job.usage.cacheRead,
    kept: [...kept, `the newest ${Format.counted(after.items.length, "message")}`],
    omitted: [Format.counted(observed.size.items.length - after.items.length, "older message"), ...omitted],
    warnings: [...job.warnings, ...remarks(observed, job, summary)],
  };
  const { turn, text: narrative } = summary.narrative;
  const { uncoveredFrom } = summary;
  const details: Details = {
    format: NAME,
    version: VERSION,
    readFiles,
    modifiedFiles,
    narrative,
    ...(turn && { turn }),
    ...(uncoveredFrom && { uncoveredFrom }),
    receipt,
  };
  return { ...draft, details };
});
