/** Records what went wrong on the branch, and tells the user. */
import * as Effect from "effect/Effect";
import { EntryType } from "../../domain/Names.ts";
import { type Setback, VERSION } from "../../domain/session/Stored.ts";
import * as Format from "../../domain/views/Format.ts";
import { PiSession } from "../../services/PiSession.ts";
import { type Level, Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";

export const notifyOnce = Effect.fnUntraced(function* (
  message: string,
  level: Level,
): Effect.fn.Return<void, never, RunState | Reporter> {
  if (yield* (yield* RunState).isFirst(message)) yield* (yield* Reporter).notify(message, level);
});

const NOTICES: Readonly<Record<Setback["kind"], readonly [lead: string, level: Level] | undefined>> = {
  skipped: ["Compaction skipped", "info"],
  paused: ["Compaction paused", "warning"],
  refused: ["The summary request failed", "warning"],
  unusable: ["No summary was saved", "warning"],
  cancelled: ["Compaction did not happen", "warning"],
  declined: ["Falling back to Pi's own compaction", "warning"],
  stuck: ["The task has stopped", "error"],
  dropped: undefined,
};

/** `asked` is true if the user is waiting for the outcome. Otherwise a reason that they have heard is not repeated. */
export const recordSetback = Effect.fnUntraced(function* (
  setback: Omit<Setback, "version" | "cost"> & { readonly cost?: number },
  asked: boolean,
): Effect.fn.Return<void, never, PiSession | RunState | Reporter> {
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const reason = Format.clause(setback.reason, 600);
  yield* session.append(EntryType.setback, { version: VERSION, cost: 0, ...setback, reason } satisfies Setback);
  if (setback.kind === "paused") yield* reporter.status("compaction paused: it frees too little");

  const notice = NOTICES[setback.kind];
  if (!notice) return;
  const message = `${notice[0]}: ${reason}.`;
  const isRepeatable = asked || setback.kind === "stuck" || setback.kind === "paused";
  yield* isRepeatable ? reporter.notify(message, notice[1]) : notifyOnce(message, notice[1]);
});
