/**
 * How programs tell the user that something went wrong: a notice that is given once, a failed attempt that is also
 * recorded on the branch, and the error with which a command is refused.
 */
import * as Cause from "effect/Cause";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Format from "../domain/Format.ts";
import { EntryType } from "../domain/Names.ts";
import type { Snapshot } from "../domain/session/Snapshot.ts";
import { type FailedAttempt, VERSION } from "../domain/session/Stored.ts";
import * as Reasons from "../domain/views/Reasons.ts";
import { PiSession } from "../services/PiSession.ts";
import { type Level, Reporter } from "../services/Reporter.ts";
import { RunState } from "../services/RunState.ts";

/** `message` says what is wrong and what would be accepted. */
export class CommandRefused extends Data.TaggedError("CommandRefused")<{ readonly message: string }> {}

export const refuse = (message: string): Effect.Effect<never, CommandRefused> =>
  Effect.fail(new CommandRefused({ message }));

export const notifyOnce = Effect.fnUntraced(function* (message: string, level: Level) {
  const run = yield* RunState;
  const reporter = yield* Reporter;
  if (yield* run.isFirst(message)) yield* reporter.notify(message, level);
});

const LEVELS: Readonly<Partial<Record<FailedAttempt["kind"], Level>>> = { skipped: "info", stuck: "error" };

/**
 * Records a failed attempt on the branch, and tells the user. `asked` is true if the user is waiting for the outcome.
 * Otherwise a reason that they have heard is not repeated, unless the task is stuck or compaction is paused.
 */
export const recordFailedAttempt = Effect.fnUntraced(function* (
  attempt: Omit<FailedAttempt, "version" | "cost"> & { readonly cost?: number },
  asked: boolean,
) {
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const reason = Format.clause(attempt.reason, 600);
  yield* session.append(EntryType.failedAttempt, {
    version: VERSION,
    cost: 0,
    ...attempt,
    reason,
  } satisfies FailedAttempt);
  if (attempt.kind === "paused") yield* reporter.status("compaction paused: it frees too little");

  // A job is dropped by something that the user did, so only the status mentions it.
  if (attempt.kind === "dropped") return;
  const message = Reasons.forFailure(attempt);
  const level = LEVELS[attempt.kind] ?? "warning";
  const isRepeatable = asked || attempt.kind === "stuck" || attempt.kind === "paused";
  yield* isRepeatable ? reporter.notify(message, level) : notifyOnce(message, level);
});

/** Why a command failed in a way that it did not foresee, such as on a full disk. */
export const describeFault = (cause: Cause.Cause<unknown>): string => {
  const fault = Cause.squash(cause);
  if (Predicate.isTagged(fault, "CommandRefused")) return String(Reflect.get(fault, "message"));
  return `The command failed: ${Format.clause(fault instanceof Error ? fault.message : String(fault))}.`;
};

/** Lets a command return before its `work` is done. Print mode would exit meanwhile, so there it waits. */
export const inBackground = Effect.fnUntraced(function* <E, R>(
  work: Effect.Effect<unknown, E, R>,
  { headless }: Snapshot,
) {
  const run = yield* RunState;
  const reporter = yield* Reporter;
  if (headless) return yield* Effect.asVoid(work);
  yield* work.pipe(
    Effect.catchCause((cause) =>
      Cause.hasInterruptsOnly(cause) ? Effect.void : reporter.notify(describeFault(cause), "error"),
    ),
    run.fork,
  );
});
