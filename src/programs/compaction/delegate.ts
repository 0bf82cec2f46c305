/** `summarizer: "pi"`: this extension picks the moment, and Pi or another extension writes the summary. */
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import * as Attempts from "../../domain/policy/Attempts.ts";
import type { Trigger } from "../../domain/session/Stored.ts";
import { type Delegation, Memory } from "../../services/Memory.ts";
import { type NoModel, type Note, PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { confirm } from "./pendingCommit.ts";
import type { Services } from "./job.ts";
import { measureContext, type Observed } from "./observe.ts";
import { recordSetback } from "./report.ts";
import { answerTo, continuation } from "../tools/compact.ts";

/** Pi holds a prompt that arrives during the compaction until the hook returns. This is long enough to see it start. */
const HELD_INPUT_MS = 50;

/** Pi compacts only a stopped agent, so the run is stopped here and `runDelegation` takes over once it has settled. */
export const delegate = Effect.fnUntraced(function* (
  { size, outcome, stopping, used }: Observed,
  trigger: Trigger,
  cut: string,
  instructions: string | undefined,
): Effect.fn.Return<void, never, Services> {
  const delegation = { previous: size.previous?.id, trigger, cut, instructions };
  yield* (yield* Memory).update({ delegation, requested: false, cancellation: undefined, askSignal: undefined });
  yield* (yield* Reporter).publish({ type: "start", trigger, tokens: used });
  if (outcome === "working" && !stopping) yield* (yield* PiSession).abort;
});

/** Starts a run with `note`, unless the user's own prompt has started one. */
const wake = Effect.fnUntraced(function* (
  note: Note,
  inputs: number,
  headless: boolean,
): Effect.fn.Return<void, never, Services> {
  const session = yield* PiSession;
  const memory = yield* Memory;
  if (headless) return yield* session.send(note, true);
  yield* Effect.gen(function* () {
    const isUndisturbed = (yield* memory.get).inputs === inputs || (yield* session.hasQueuedInput);
    if (isUndisturbed && (yield* session.isIdle)) yield* session.send(note, true);
  }).pipe(Effect.delay(HELD_INPUT_MS), Effect.forkIn(memory.scope));
});

export const runDelegation = Effect.fnUntraced(function* (
  delegation: Delegation,
): Effect.fn.Return<void, NoModel, Services> {
  const session = yield* PiSession;
  const memory = yield* Memory;
  const { inputs } = yield* memory.get;
  const before = yield* measureContext();

  // Pi's own threshold may have got there first.
  const isDone = before.size.previous?.id !== delegation.previous;
  const result = yield* Effect.result(isDone ? Effect.void : session.compact(delegation.instructions));
  yield* confirm;
  const { cancellation, askSignal } = yield* memory.update({ delegation: undefined });
  const failure = Result.isFailure(result) ? result.failure : undefined;
  if (failure) {
    const { cancelled, message } = failure;
    const reason = cancelled
      ? (cancellation ?? `${askSignal?.aborted ? "the user" : "another extension"} cancelled it`)
      : message;
    yield* recordSetback(
      { kind: cancelled ? "cancelled" : "refused", reason, cut: delegation.cut, tokens: before.used },
      delegation.trigger === "manual",
    );
    yield* (yield* Reporter).publish({ type: "failure", reason, cancelled });
  }

  const { snapshot, budget, config } = yield* measureContext();
  const { call } = Attempts.fold(snapshot.branch(), budget.start);
  // After the user's Escape nothing starts by itself. After an extension's cancel, only a model that asked is woken.
  const mayWake = !failure?.cancelled || (call !== undefined && !askSignal?.aborted);
  if (call)
    return yield* mayWake ? wake(answerTo(call), inputs, snapshot.headless) : session.send(answerTo(call), false);
  if (yield* session.hasQueuedInput)
    return yield* wake(continuation(AgentNotes.beforeQueuedInput), inputs, snapshot.headless);

  // Still "working" means that a tool ended the run by itself, before the abort could.
  const wasCutShort = before.outcome !== "finished" && before.outcome !== "working";
  if (
    mayWake &&
    config.resume !== "never" &&
    (wasCutShort || (config.resume === "always" && !failure && delegation.trigger !== "manual"))
  ) {
    const text = failure
      ? AgentNotes.afterFailedCompaction(config.resumeMessage)
      : AgentNotes.afterCompaction(config.resumeMessage);
    yield* wake(
      continuation(before.outcome === "capped" ? AgentNotes.afterOutputCap : text),
      inputs,
      snapshot.headless,
    );
  }
});
