/**
 * The hooks of one run, in the order in which Pi calls them: the prompt, the start of the run, each turn, the end of
 * the run, and the end of the session. Each measures the context, asks the policy and carries out the answer.
 *
 * A background summary usually starts in `beforeTools`. Once it is ready, it is committed in `afterTurn`, or in
 * `onInput` if Pi was idle meanwhile, or it is held until Pi starts its own compaction (see `piCompaction.ts`).
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { BoundaryResult, SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as ContinuedAnswer from "../../domain/context/ContinuedAnswer.ts";
import { hasNothingToDo, lastReply } from "../../domain/policy/Observation.ts";
import * as Policy from "../../domain/policy/Policy.ts";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import type { Snapshot } from "../../domain/session/Snapshot.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { activeJob, CompactionJob, IDLE, isBusy, jobIn } from "../../services/CompactionJob.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { noteRunStart } from "../attached.ts";
import { restorePins } from "../carryOver.ts";
import { commit, commitReady, confirmCommit, savePending } from "../commit.ts";
import { beginWork, compact, decideNow, explainWait } from "../compact.ts";
import { delegate, runDelegation } from "../delegate.ts";
import { dropJob, staleness, stopWork, storeSummary, syncJob } from "../job.ts";
import { notifyOnce } from "../notices.ts";
import { loadSettings, sync } from "../refresh.ts";
import { afterFailure } from "../request/afterFailure.ts";
import { rescue } from "../request/beforeRequest.ts";
import { measureContext, observe, type Situation } from "../situation.ts";
import { answerDanglingCall, answerTo, continuation, declareTools } from "../tools.ts";

/**
 * Waits until no compaction is requested or about to change the context. Pi holds a new run back during its own
 * compaction, but knows nothing of one that the user asked of this extension.
 */
const awaitCompaction = Effect.gen(function* () {
  const jobs = yield* CompactionJob;
  yield* jobs.until((state) => state._tag === "Delegated" || (state._tag !== "Requested" && !isBusy(state)));
});

/** Commits what waited while Pi was idle. Pi, too, compacts before other extensions prepare a run. */
const commitWaiting = Effect.gen(function* () {
  yield* awaitCompaction;
  yield* loadSettings();
  const before = yield* measureContext();
  yield* savePending(before);
  yield* commitReady((yield* syncJob(before)) ? yield* measureContext() : before);
});

/** `input`: the user has sent a prompt, and it has not started a run yet. */
export const onInput = Effect.gen(function* () {
  const run = yield* RunState;
  const session = yield* PiSession;
  yield* run.update(({ prompts }) => ({ prompts: prompts + 1 }));
  if (yield* session.isIdle) yield* commitWaiting;
});

/** `before_agent_start`, with the message that starts the run. */
export const beforeRun = Effect.fn("beforeRun")(function* (message: AgentMessage) {
  const run = yield* RunState;
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  // A run that an extension starts has no `input`, and a summary can finish between the two events.
  yield* Effect.ensuring(
    commitWaiting,
    run.update(() => ({ isRunning: true })),
  );

  if (!activeJob(yield* jobs.state)) yield* reporter.status(undefined);
  const situation = yield* sync(message);
  yield* noteRunStart(situation, message);
  yield* restorePins(situation);
  if (message.role === "user") yield* answerDanglingCall(situation);
});

/**
 * `tool_execution_start`, for the first call of a reply. In mid-run, background work begins here. The provider has
 * cached every result so far, and the agent has shown that it is going on, so the summary will not be begun just before
 * a final answer.
 */
export const beforeTools: Effect.Effect<void, NoModel, AllServices> = Effect.flatMap(measureContext(), beginWork);

/**
 * Whether the next boundary can be skipped in mid-run although a compaction is due. It can if the summary is being held
 * until Pi starts its own compaction, or if `beforeTools` can start the background work with the next reply.
 */
const canWait = Effect.fnUntraced(function* (situation: Situation) {
  const jobs = yield* CompactionJob;
  const { job, outcome, pressure } = situation;
  if (outcome !== "working" || (job === "ready" && pressure === "early") || staleness(yield* jobs.state, situation))
    return false;
  const observed = yield* observe(situation, { moment: "turn" });
  const decision = Policy.decide(observed);
  return job === "ready" || job === "drafting" || job === "verifying"
    ? decision._tag === "Wait" && decision.reason === "left to Pi"
    : decision._tag === "Compact" && decision.waitFor === "nothing" && observed.piAsks !== "now";
});

/** `message_end`: whether the boundary after `message` could have anything to do. */
export const needsBoundary = Effect.fnUntraced(function* (message: AgentMessage) {
  const run = yield* RunState;
  const { unsaved, isPiBehind } = yield* run.current;
  if (unsaved.length > 0) return true;
  const situation = yield* measureContext([{ type: "message", message }]);
  const { size, snapshot } = situation;
  if (isPiBehind && size.previous) return true;
  if (snapshot.headless && situation.outcome !== "working" && ContinuedAnswer.joined(snapshot.branch()).length > 0)
    return true;
  return !hasNothingToDo(situation) && !(yield* canWait(situation));
});

/**
 * The most decisions that one boundary carries out. The longest real sequence is shorter: a rescue for images, one for
 * long messages, a compaction, and a rescue again.
 */
const MAX_STEPS = 10;

export interface Boundary {
  /** The entries that earlier extensions' handlers want to add at this boundary. */
  readonly entries: ReadonlyArray<SessionBoundaryDraft>;
  /** Messages that wait in Pi's queues. */
  readonly pending: ReadonlyArray<AgentMessage>;
}

/** Carries out one decision of the policy, and asks again until the answer is to wait, to continue or to delegate. */
const step: (boundary: Boundary, attempted: boolean, stepsLeft: number) => ReturnType<typeof afterTurn> =
  Effect.fnUntraced(function* ({ entries, pending }: Boundary, attempted: boolean, stepsLeft: number) {
    const [observed, decision] = yield* decideNow(entries, { moment: "turn", pending, attempted });
    const next = (drafts: ReadonlyArray<SessionBoundaryDraft>, isDone: boolean): ReturnType<typeof afterTurn> =>
      step({ entries: [...entries, ...drafts], pending }, attempted || isDone, stepsLeft - 1);

    if (stepsLeft === 0) {
      yield* notifyOnce(
        `The context still did not fit after ${MAX_STEPS} tries, so the request goes as it is. If it is refused, run /compact.`,
        "warning",
      );
    } else if (decision._tag === "Rescue") {
      return yield* next(yield* rescue(observed.shortening), false);
    } else if (decision._tag === "Trim") {
      return yield* next(observed.trims, true);
    } else if (decision._tag === "Compact") {
      const result = yield* compact(observed, decision, entries);
      if (result._tag === "Drafted") yield* commit(result.compaction, observed);
      return yield* next([], result._tag !== "Dropped");
    } else if (decision._tag === "Wait" && decision.tell) {
      yield* explainWait(observed, decision);
      return yield* next([], true);
    } else if (decision._tag === "Delegate") {
      yield* delegate(observed, decision.trigger);
    }

    yield* declareTools(observed);
    // If the compaction for a refused request has not happened, the refusal is not hidden. Pi then starts its own
    // recovery if it knows the error as an overflow.
    const refusal = decision._tag === "Wait" && Policy.isUnmended(observed) && lastReply(observed.snapshot)?.id;
    const hidesRefusal = (draft: SessionBoundaryDraft): boolean =>
      draft.type === "context_edit" && draft.targetId === refusal && !draft.replacement;
    const { call } = observed.attempts;
    return decision._tag === "Continue" && call
      ? { entries: [...entries, { type: "custom_message", ...answerTo(call) }], continue: true }
      : { entries: entries.filter((draft) => !hidesRefusal(draft)) };
  });

/** `turn_end`: between two tool batches, with the run still going. */
export const afterTurn: (boundary: Boundary) => Effect.Effect<BoundaryResult, NoModel, AllServices> = Effect.fnUntraced(
  function* ({ entries, pending }) {
    const run = yield* RunState;
    // Earlier extensions' edits come last, so that they override our unsaved edits, which were made without them.
    const { unsaved } = yield* run.update(() => ({ unsaved: [], isPiBehind: false }));
    const drafts = [...unsaved, ...entries];
    const retry = yield* afterFailure(drafts);
    return yield* step({ entries: [...drafts, ...retry], pending }, false, MAX_STEPS);
  },
);

/**
 * The edit that restores the last reply. Pi hides a failed or cut-off reply before it tries a compaction, and does not
 * bring it back if none happens.
 */
const unhide = (snapshot: Snapshot): ReadonlyArray<SessionBoundaryDraft> => {
  const last = lastReply(snapshot);
  return last?.isHidden && ["length", "error"].includes(last.reply.stopReason)
    ? [{ type: "context_edit", targetId: last.id, replacement: { content: last.reply.content } }]
    : [];
};

/** `agent_before_settle`: the run is about to end. Escape cannot stop work here, so nothing slow happens. */
export const beforeSettling = Effect.fnUntraced(function* ({
  entries,
  pending,
}: Boundary): Effect.fn.Return<BoundaryResult, NoModel, AllServices> {
  const [observed, decision] = yield* decideNow(entries, { moment: "settle", pending });
  const isRetry = decision._tag === "Continue" && decision.cause === "retry";
  const drafts = [...entries, ...(observed.config.enabled && !isRetry ? unhide(observed.snapshot) : [])];
  if (decision._tag === "Wait") yield* explainWait(observed, decision);
  if (decision._tag !== "Continue") {
    const { snapshot } = observed;
    return { entries: snapshot.headless ? [...drafts, ...ContinuedAnswer.joined(snapshot.branch())] : drafts };
  }

  const { call } = observed.attempts;
  const { cause } = decision;
  const note =
    cause === "tool call"
      ? call && answerTo(call)
      : cause !== "retry" && continuation(AgentNotes.toResume(cause, observed.config.resumeMessage, true));
  return { entries: note ? [...drafts, { type: "custom_message", ...note }] : drafts, continue: true };
});

/**
 * After an abort, a running job is kept this long before it is dropped. `/compact` aborts the run just before it asks
 * for a compaction, and can take the job over in that time.
 */
const CLAIM_MS = 250;

/** `agent_settled`: the run has ended. This settles what the run left open, and stores a summary that is ready. */
export const afterRun = Effect.fn("afterRun")(function* (aborted: boolean) {
  const run = yield* RunState;
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  yield* run.update(() => ({ isRunning: false }));

  const state = yield* jobs.state;
  if (state._tag === "Delegated") return yield* runDelegation(state);
  if (yield* jobs.leave("Requested"))
    yield* reporter.notify("The run ended before the requested compaction. Use /compaction now again.", "info");
  if (aborted && state._tag === "Running") {
    const isUnclaimed = Effect.map(
      jobs.state,
      (now) => jobIn(now)?.id === state.job.id && jobIn(now)?.waiter !== "agent",
    );
    yield* stopWork.pipe(Effect.when(isUnclaimed), Effect.delay(CLAIM_MS), run.fork);
  }

  const situation = yield* measureContext();
  yield* answerDanglingCall(situation);
  yield* storeSummary;
  // Background work normally starts with the next reply's tool calls. If a tool ended the run, no such reply comes.
  if (!aborted && !situation.snapshot.headless) yield* beginWork(situation);
});

/**
 * `session_shutdown`. A finished summary is stored for the next start. A running job is dropped, since its open request
 * would keep Pi alive.
 */
export const shutDown = Effect.gen(function* () {
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  const reason = "the session ended";
  yield* Effect.ignoreCause(storeSummary);
  const kept = yield* jobs.move((state) =>
    state._tag === "Ready" && activeJob(state)?.waiter === "nobody" ? IDLE : undefined,
  );
  if (kept) yield* reporter.publish({ type: "failure", reason, cancelled: true });
  yield* dropJob(reason);
  yield* confirmCommit;
});
