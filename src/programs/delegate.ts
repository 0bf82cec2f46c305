/**
 * `summarizer: "pi"`: this extension picks the moment, and Pi or another extension writes the summary.
 *
 * `delegate` stops the run. Once the run has settled, `runDelegation` calls Pi's compaction, writes the receipt, and
 * starts the agent again if its task was cut short.
 */
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Attempts from "../domain/policy/Attempts.ts";
import { isStopping } from "../domain/policy/Observation.ts";
import * as Policy from "../domain/policy/Policy.ts";
import * as AgentNotes from "../domain/prompts/AgentNotes.ts";
import type { Trigger } from "../domain/session/Stored.ts";
import type { AllServices } from "../services/AllServices.ts";
import { CompactionJob, type StateOf } from "../services/CompactionJob.ts";
import { type Note, PiSession } from "../services/PiSession.ts";
import { Reporter } from "../services/Reporter.ts";
import { RunState } from "../services/RunState.ts";
import { offerFrom, savedSince, writeReceipt } from "./commit.ts";
import { recordFailedAttempt } from "./notices.ts";
import { measureContext, type Observed } from "./situation.ts";
import { answerTo, continuation } from "./tools.ts";

/**
 * Pi holds back a prompt that arrives during the compaction until the hook returns. The agent is woken only after this
 * delay, which is long enough for such a prompt to start its own run.
 */
const HELD_INPUT_MS = 50;

/** Pi compacts only a stopped agent, so the run is stopped here and `runDelegation` takes over once it has settled. */
export const delegate = Effect.fn("delegate")(function* (observed: Observed, trigger: Trigger) {
  const reporter = yield* Reporter;
  const session = yield* PiSession;
  const jobs = yield* CompactionJob;
  const { plan, attempts, outcome, used } = observed;
  const offer = yield* offerFrom(observed, trigger);
  const delegated = {
    _tag: "Delegated",
    offer,
    cut: plan?.cut ?? "",
    instructions: attempts.call?.instructions,
  } as const;
  if (!(yield* jobs.begin(delegated))) return;
  yield* reporter.publish({ type: "start", trigger, tokens: used });
  if (outcome === "working" && !isStopping(observed)) yield* session.abort;
});

/**
 * Starts a run with `note`, unless a prompt of the user's has started one. `prompts` is how many the user had sent
 * before the compaction.
 */
const wake = Effect.fnUntraced(function* (note: Note, prompts: number, headless: boolean) {
  const session = yield* PiSession;
  const run = yield* RunState;
  if (headless) return yield* session.send(note, true);
  yield* Effect.gen(function* () {
    const isUndisturbed = (yield* run.current).prompts === prompts || (yield* session.hasQueuedInput);
    if (isUndisturbed && (yield* session.isIdle)) yield* session.send(note, true);
  }).pipe(Effect.delay(HELD_INPUT_MS), run.fork);
});

export const runDelegation = Effect.fn("runDelegation")(function* ({
  offer: before,
  cut,
  instructions,
}: StateOf<"Delegated">) {
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const run = yield* RunState;
  const jobs = yield* CompactionJob;
  const { prompts } = yield* run.current;
  const stopped = yield* measureContext();

  // Pi's own threshold may have got there first.
  const result = yield* Effect.result(savedSince(before, stopped) ? Effect.void : session.compact(instructions));
  const cancellation = (yield* jobs.leave("Delegated"))?.cancellation;
  const failure = Result.isFailure(result) ? result.failure : undefined;
  const situation = yield* measureContext();
  const saved = savedSince(before, situation);
  if (saved) {
    yield* reporter.publish({ type: "end", entryId: saved.id, receipt: yield* writeReceipt(before, situation, saved) });
  } else if (failure) {
    const { cancelled, message } = failure;
    const reason = cancelled ? (cancellation?.reason ?? "another extension cancelled it") : message;
    const kind = cancelled ? "cancelled" : "refused";
    yield* recordFailedAttempt({ kind, reason, cut, tokens: stopped.used }, before.trigger === "manual");
    yield* reporter.publish({ type: "failure", reason, cancelled });
  }

  const { snapshot, budget, config } = yield* measureContext();
  const { call } = Attempts.fold(snapshot.branch(), budget.startAt);
  const resume = (note: Note): Effect.Effect<void, never, AllServices> => wake(note, prompts, snapshot.headless);
  // After the user's Escape, nothing starts by itself. After another extension's cancel, the model is woken only if it
  // called `compact` or if input is queued.
  if (call) return yield* cancellation?.by === "user" ? session.send(answerTo(call), false) : resume(answerTo(call));
  if (yield* session.hasQueuedInput) return yield* resume(continuation(AgentNotes.beforeQueuedInput));
  if (failure?.cancelled) return;

  // Still "working" means that a tool ended the run by itself, before the abort could.
  const { outcome } = stopped;
  const stop =
    outcome === "capped" ? outcome : outcome === "finished" || outcome === "working" ? "finished" : "cut short";
  const cause = Policy.causeToResume(config, stop, !failure && before.trigger !== "manual");
  if (cause) yield* resume(continuation(AgentNotes.toResume(cause, config.resumeMessage, !failure)));
});
