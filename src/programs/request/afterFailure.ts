/**
 * Handles a request of the agent's that failed or came back empty: it finds the cause, mends it, and has the request
 * sent again. In order:
 *
 * 1. If the provider may be busy with a summary of ours, that summary is cancelled or waited for.
 * 2. A rate limit, or a refusal of the key, the quota or the content, is left to Pi.
 * 3. If the error states the window, or the request met a known wall, the request is made to fit. A wall is a limit
 *    that is known only to lie between a request that was served and one that was refused.
 * 4. Any other failure is left to Pi's retries or sent once more. Only then does `trial.ts` look for its cause.
 */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Budget from "../../domain/context/Budget.ts";
import type { CachedPrefix } from "../../domain/context/CachedPrefix.ts";
import * as Shorten from "../../domain/context/Shorten.ts";
import * as Suspects from "../../domain/context/Suspects.ts";
import { MAX_FAILED_SUMMARIES } from "../../domain/policy/Backoff.ts";
import { lastReply } from "../../domain/policy/Observation.ts";
import * as Failure from "../../domain/provider/Failure.ts";
import * as Limits from "../../domain/provider/Limits.ts";
import * as Refusals from "../../domain/provider/Refusals.ts";
import { isSent } from "../../domain/session/Messages.ts";
import { wrote } from "../../domain/session/Models.ts";
import * as Reasons from "../../domain/views/Reasons.ts";
import * as WallView from "../../domain/views/WallView.ts";
import { CompactionJob, jobIn } from "../../services/CompactionJob.ts";
import { ModelLimits } from "../../services/ModelClient.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Progress } from "../../services/Progress.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { dropJob } from "../job.ts";
import { recordFailedAttempt } from "../notices.ts";
import { measureContext, type Situation } from "../situation.ts";
import { rescue } from "./beforeRequest.ts";
import { asItIs, type Attempt, forFinding, forKnownWall, forStatedWindow, makeRoom } from "./remedies.ts";
import { runTrial, type Verdict } from "./trial.ts";

/**
 * A trial that found no cause is not repeated for this long. With a longer time, a real wall on a flaky server would go
 * unfound and keep the task stuck.
 */
const TRIAL_MEMORY_MS = 300_000;

/** The failed request, with its reply and what that reply says of the cause. */
interface Failed extends Attempt {
  readonly reply: AssistantMessage;
  readonly hint: Failure.Hint;
  /** Pi regards the error as transient. */
  readonly mayPass: boolean;
  readonly isOverflowToPi: boolean;
  /** The request was called too large, and more than the error's wording says so. */
  readonly isOverflow: boolean;
  readonly willPiRetry: boolean;
}

/**
 * The window that the error names, if it is smaller than the known one, and lies between the largest request that was
 * served and the one that was refused.
 */
const believableWindow = ({ snapshot, size, limits, error }: Attempt): number | undefined => {
  const window = Refusals.statedWindow(error);
  if (window === undefined || window >= limits.window || window > size.worst + snapshot.model.maxTokens)
    return undefined;
  // A wall is newer evidence than whatever was served before it was found.
  const earlier = limits.walls.tokens ? 0 : Failure.largestServed(snapshot);
  return window >= Math.max(earlier, Suspects.lastServed(size, snapshot.model)?.tokens ?? 0) ? window : undefined;
};

/** Whether the request was bound to fail under the limits that are certain. */
const wasOversized = ({ snapshot, size, config, mode, limits }: Attempt): boolean =>
  size.worst > Budget.make(snapshot, config, mode, { ...limits, walls: {} }, size.fixed).maxRequest;

/**
 * Some providers serve one request at a time, and turn the agent away while a summary of ours is being written. This
 * cancels an early summary or waits for any other, and returns whether a summary was in the way. An error that asks for
 * fewer requests at once is believed straight away. Any other that could mean the same is blamed on the summary only
 * once Pi has no retry left, and the provider is taken to have a single slot when that happens for the second time.
 */
const freeTheSlot = Effect.fnUntraced(function* ({
  snapshot,
  size,
  limits,
  writer,
  reply,
  error,
  hint,
  mayPass,
  willPiRetry,
}: Failed) {
  const jobs = yield* CompactionJob;
  const known = yield* ModelLimits;
  const reporter = yield* Reporter;
  const run = yield* RunState;
  const state = yield* jobs.state;
  const job = jobIn(state);
  const { lastRequest } = yield* run.current;
  if (!job || !lastRequest) return false;
  // A summary that was finished before the request left cannot have been in its way.
  if (state._tag === "Ready" && job.startedAt + state.report.elapsedMs <= lastRequest.sentAt) return false;
  const isSameProvider = writer.provider === snapshot.model.provider;
  const isNamed = isSameProvider && hint === "busy" && Refusals.speaksOfConcurrency(error);
  const mayBeTurnedAway = hint === "busy" || (!isSent(reply) && (hint === "mute" || (hint === "final" && mayPass)));
  if (!isNamed && (willPiRetry || !mayBeTurnedAway)) return false;
  // A failure that a known wall explains says nothing about slots.
  const isEvidence = !Limits.wallMetBy(limits.walls, Suspects.amountsOf(size));
  if (isEvidence)
    yield* known.learn(snapshot.model, { turnedAway: { tokens: size.used, checkpoint: size.previous?.id } });
  if (!limits.isSingleSlot && (isNamed || (isEvidence && isSameProvider && limits.turnedAway))) {
    yield* known.learn(snapshot.model, { isSingleSlot: true });
    yield* reporter.notify(WallView.singleSlot(snapshot.model), "info");
  }
  if (state._tag !== "Running") return true;
  yield* job.isEarly
    ? dropJob("the provider turned the agent away meanwhile")
    : jobs.until(({ _tag }) => _tag !== "Running");
  return true;
});

/** Runs a trial, which sends the agent's request in other forms. What that costs is added to Pi's totals. */
const investigate = Effect.fnUntraced(function* (
  { snapshot, size, config, limits, error, reply, hint, isOverflow, streak }: Failed,
  sent: CachedPrefix,
  trustsControl: boolean,
) {
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const progress = yield* Progress;
  const original = sent.messages.filter(isSent);
  // If the user has blocked images, Pi has sent a placeholder for each.
  const messages = (yield* session.asSent(original)) ?? (yield* session.asSent(original.map(Shorten.withoutImages)));
  if (!messages) return { _tag: "Unexplained" } satisfies Verdict;
  const { model } = snapshot;
  const { alternates } = limits;
  const maxTokens = Math.min(model.maxTokens, sent.outputRoom);
  yield* reporter.status("finding out why the request failed");
  return yield* runTrial({
    config,
    request: { purpose: "shared", model, maxTokens, thinking: reply.thinkingLevel ?? sent.thinking, alternates },
    messages,
    error,
    suspects: Suspects.of({ messages, size, model, error, alternates }),
    walls: limits.walls,
    namesSize: (hint === "size" && error !== "") || hint === "plan",
    mayBeQuiet: Failure.isSilenceAfterTool(reply, snapshot),
    trustsControl,
    // A trial's request is not the agent's to the byte, so it can be served while the agent's is refused as too large
    // each time. After two retries, the agent's failures are believed instead.
    isRefusedWhole: isOverflow && streak.retries >= 2,
  }).pipe(
    Effect.provideService(Progress, {
      ...progress,
      spent: (usage) =>
        usage?.totalTokens ? session.recordUsage(usage, "Trial of a failed request", model) : Effect.void,
    }),
    Effect.ensuring(reporter.status(undefined)),
  );
});

/**
 * The remedy for a failure whose cause is not known. A trial that finds none is remembered, so that it is not repeated.
 */
const tryOut = Effect.fnUntraced(function* (failed: Failed) {
  const run = yield* RunState;
  const known = yield* ModelLimits;
  const { snapshot, size, limits, streak, reply, hint, error, isOverflow } = failed;
  const { lastRequest } = yield* run.current;
  const { lastTrial } = limits;
  const now = yield* Clock.currentTimeMillis;
  const [request, kind] = [`${size.items.length} ${size.bytes}`, Refusals.kindOf(error)];
  const isRecent = lastTrial === undefined || now - lastTrial.at < TRIAL_MEMORY_MS;
  const earlier = isRecent && lastTrial?.kind === kind ? lastTrial.verdict : undefined;
  if (earlier === "Unexplained") return "stuck";
  if (earlier === "Content") return "left to Pi";
  if (earlier === "Passed" && !isOverflow && lastTrial?.request === request) return "stuck";

  // A short headless run sends its requests before the extension has loaded, and then there is none to put on trial.
  if (!lastRequest || (hint === "mute" && streak.failures.length < 2 && earlier !== "Outage"))
    return asItIs(`The ${isSent(reply) ? "reply was empty" : "request failed"}. Sending the request once more.`);

  const served = Suspects.lastServed(size, snapshot.model);
  const isControlFresh = served !== undefined && served.timestamp === limits.lastServed && isRecent;
  // During a known outage, only the control (the request before the failed one) is sent, to see if it has ended.
  const verdict = yield* investigate(failed, lastRequest, earlier === "Outage" || (hint === "mute" && isControlFresh));
  if (verdict._tag === "Found") {
    yield* known.learn(snapshot.model, { lastTrial: undefined });
    return (yield* forFinding(failed, verdict)) ?? "stuck";
  }
  if (verdict._tag === "Quiet")
    return yield* Effect.as(known.learn(snapshot.model, { isQuiet: true }), "left to Pi" as const);
  if (verdict._tag !== earlier || verdict._tag === "Passed")
    yield* known.learn(snapshot.model, { lastTrial: { at: now, request, kind, verdict: verdict._tag } });
  if (verdict._tag === "Content") return "left to Pi";
  return verdict._tag === "Passed"
    ? asItIs("The provider now serves the request that failed. Sending it again.")
    : "stuck";
});

/**
 * Chooses the remedy: the edits with which to send the request again, or one of two words. `left to Pi` means that Pi
 * retries by itself or shows the provider's error, and `stuck` that no remedy was found.
 */
const remedyFor = Effect.fnUntraced(function* (failed: Failed) {
  const { snapshot, size, config, limits, streak, hint, mayPass, willPiRetry } = failed;
  const hasRetries = streak.retries <= Math.max(1, config.overflowRetry.maxRetries);
  if (hasRetries && (yield* freeTheSlot(failed)))
    return willPiRetry
      ? "left to Pi"
      : asItIs("The request failed while a summary was being written. Sending it again.");
  // Pi takes some rate limits for an overflow, and would compact and retry once. No compaction is needed for that
  // retry.
  if (hint === "busy" && failed.isOverflowToPi && streak.retries === 0) {
    yield* Effect.sleep(config.retry.baseDelayMs);
    return asItIs("The provider is busy. Sending the request once more.");
  }
  if (hint === "busy" || hint === "final") return "left to Pi";
  if (!hasRetries) return "stuck";

  if (hint === "size") {
    const window = believableWindow(failed);
    if (window !== undefined) return (yield* forStatedWindow(failed, window)) ?? "stuck";
    if (wasOversized(failed)) return (yield* makeRoom(failed)) ?? "stuck";
  }
  const wall = Limits.wallMetBy(limits.walls, Suspects.amountsOf(size));
  if (wall && streak.failedSummaries >= MAX_FAILED_SUMMARIES) return willPiRetry ? "left to Pi" : "stuck";
  const underWall = wall && (yield* forKnownWall(failed, wall));
  if (underWall) return underWall;

  // A user who has turned Pi's retries off does not want ours either.
  if (hint === "mute" && mayPass && snapshot.pi.retries === 0) return "left to Pi";
  return (hint === "mute" || hint === "plan") && willPiRetry ? "left to Pi" : yield* tryOut(failed);
});

/** Why the task has stopped, in the provider's own words where it gave any, and how to go on. */
const whyStuck = ({ error, hint, streak }: Failed, { size, budget, worst, limits }: Situation): string => {
  const isAtWall = Limits.wallMetBy(limits.walls, Suspects.amountsOf(size)) !== undefined;
  const isTooLarge = hint === "size" || isAtWall || worst > budget.maxRequest;
  const overhead = isTooLarge && Reasons.forOverhead(size, budget);
  if (overhead) return `the request is too large. ${overhead}`;
  if (isTooLarge && budget.blockAt === Infinity)
    return "the context is full and automatic compaction is off. Run /compaction now, and then write again";
  if (streak.failedSummaries > 0) return Failure.forLackOfSummary(error);
  const answer = Failure.answerIn(error);
  return isTooLarge
    ? `${answer}, and nothing that can be left out helps. Write again to retry, switch to a model with a larger window, or start again with /new`
    : `${answer}, and a smaller request did not mend that. Write again to retry, go back with /tree, or switch models`;
};

/**
 * The entries to add after `entries` so that a failed request is sent again. There are none if the last reply was good,
 * if Pi will retry it, or if the failure has a cause that the extension cannot mend.
 */
export const afterFailure = Effect.fn("afterFailure")(function* (entries: ReadonlyArray<SessionBoundaryDraft>) {
  const session = yield* PiSession;
  const { snapshot, config, outcome, used } = yield* measureContext(entries);
  const last = lastReply(snapshot);
  if (!config.enabled || outcome !== "failed" || !last || last.isHidden) return [];
  // If this Pi lets no extension write a compaction, a failed request is left alone. A trial of it could neither go
  // through other extensions' hooks nor lead to a remedy.
  if (!snapshot.canCommit) return [];
  const { reply } = last;
  if (reply.stopReason === "aborted" || !wrote(snapshot.model, reply)) return [];

  const hide = { type: "context_edit", targetId: last.id, replacement: null } as const;
  const drafts = [...entries, hide];
  const situation = yield* measureContext(drafts);
  const streak = Failure.streakOf(situation.snapshot);
  const isOverflowToPi = session.isOverflow(reply);
  const hint = Failure.hintOf(reply, snapshot, used, isOverflowToPi);
  const failed: Failed = {
    ...situation,
    drafts,
    streak,
    reply,
    error: reply.errorMessage ?? "",
    hint,
    isOverflowToPi,
    isOverflow: hint === "size" && Failure.showsOverflow(reply, isOverflowToPi),
    mayPass: session.isRetryable(reply),
    willPiRetry: Failure.willPiRetry(streak, snapshot, session.isRetryable),
  };
  const remedy = yield* remedyFor(failed);
  if (remedy === "left to Pi") return [];
  if (remedy !== "stuck") return yield* rescue({ ...remedy, edits: [...remedy.edits, hide] }, true);
  const reason = whyStuck(failed, yield* measureContext(drafts));
  yield* recordFailedAttempt({ kind: "stuck", reason, cut: "", tokens: used }, true);
  return [];
});
