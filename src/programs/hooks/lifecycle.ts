/** Runs starting and ending, and the session changing under a job. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import * as Config from "../../domain/settings/Config.ts";
import * as Attempts from "../../domain/policy/Attempts.ts";
import { keyOf } from "../../domain/session/Models.ts";
import { COMPACT_TOOL } from "../../domain/Names.ts";
import { Memory } from "../../services/Memory.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { Settings } from "../../services/Settings.ts";
import { confirm } from "../compaction/pendingCommit.ts";
import { runDelegation } from "../compaction/delegate.ts";
import { dropIfStale, dropJob, type Services } from "../compaction/job.ts";
import { measureContext, type Situation } from "../compaction/observe.ts";
import { restorePins } from "../commands/pins.ts";
import { notifyOnce } from "../compaction/report.ts";
import { loadSettings } from "./loadSettings.ts";
import { answerTo, declareTools } from "../tools/compact.ts";

/** `/compact` aborts the run just before it asks for a compaction, so an abort leaves the job this long to be claimed. */
const CLAIM_MS = 250;

/** Brings the job and the tool declarations in line with the settings, the model and the branch. */
export const sync = Effect.fnUntraced(function* (
  upcoming?: AgentMessage,
): Effect.fn.Return<Situation, NoModel, Services> {
  const situation = yield* measureContext(upcoming ? [{ type: "message", message: upcoming }] : []);
  const { file } = yield* (yield* Settings).current;
  const { config, mode, snapshot } = situation;
  const key = keyOf(snapshot.model);
  yield* dropIfStale(situation);
  yield* declareTools(situation);
  if (
    config.enabled &&
    config.compactAt !== false &&
    config.mode === "model-led" &&
    mode !== "model-led" &&
    Config.entryFor(file, key)
  ) {
    yield* notifyOnce(
      `${key} gets automatic compaction: model-led mode needs mid-conversation system messages and the ${COMPACT_TOOL} tool.`,
      "warning",
    );
  }
  return situation;
});

/** A `compact` call that no boundary answered is answered now, and never carried out later. */
const answerDanglingCall = Effect.fnUntraced(function* ({
  snapshot,
  budget,
}: Situation): Effect.fn.Return<void, never, PiSession> {
  const isCalled = snapshot.context.some(
    ({ messages: [message] }) => message?.role === "toolResult" && message.toolName === COMPACT_TOOL,
  );
  const call = isCalled ? Attempts.fold(snapshot.branch(), budget.start).call : undefined;
  if (call) yield* (yield* PiSession).send(answerTo(call), false);
});

/** `before_agent_start`, with the message that starts the run. */
export const beforeRun = Effect.fnUntraced(function* (
  message: AgentMessage,
): Effect.fn.Return<void, NoModel, Services> {
  const { job } = yield* (yield* Memory).update({ running: true, cancellation: undefined });
  if (!job) yield* (yield* Reporter).status(undefined);
  yield* loadSettings;
  const situation = yield* sync(message);
  yield* restorePins(situation);
  if (message.role === "user") yield* answerDanglingCall(situation);
});

/** Escape: gives up a job that is still making requests. A finished one is paid for, and still true. */
export const stopWork = Effect.gen(function* (): Effect.fn.Return<void, never, Services> {
  const { job, asked } = yield* (yield* Memory).get;
  if (job && job.finishedAt === undefined && !asked) yield* dropJob("the run was aborted");
});

/** `agent_settled`. */
export const afterRun = Effect.fnUntraced(function* (aborted: boolean): Effect.fn.Return<void, NoModel, Services> {
  const memory = yield* Memory;
  const { job, delegation, requested } = yield* memory.update({ running: false, requested: false });
  yield* confirm;
  if (delegation) return yield* runDelegation(delegation);
  if (requested)
    yield* (yield* Reporter).notify(
      "The run ended before the requested compaction. Use /compaction now again.",
      "info",
    );
  if (aborted && job) {
    const isSameJob = Effect.map(memory.get, (state) => state.job?.drafted === job.drafted);
    yield* job.awaited
      ? stopWork
      : stopWork.pipe(Effect.when(isSameJob), Effect.delay(CLAIM_MS), Effect.forkIn(memory.scope));
  }
  yield* answerDanglingCall(yield* measureContext());
});

/** `session_compact` and `session_compact_failed`. With `redraws`, the receipt waits until Pi has drawn its own box. */
export const afterCompaction = Effect.fnUntraced(function* (
  isSaved: boolean,
  redraws: boolean,
): Effect.fn.Return<void, NoModel, Services> {
  const { scope } = yield* Memory;
  yield* redraws ? confirm.pipe(Effect.delay(1), Effect.forkIn(scope)) : confirm;
  const situation = yield* sync();
  if (isSaved) yield* restorePins(situation);
});

/** `session_tree`. The job may have read turns that are now on an abandoned branch. */
export const afterNavigation = Effect.gen(function* (): Effect.fn.Return<void, NoModel, Services> {
  yield* (yield* Memory).update({ live: undefined, unsaved: [], landing: undefined });
  yield* dropJob("the branch changed");
  yield* (yield* Reporter).status(undefined);
  yield* sync();
});

export const refresh: Effect.Effect<void, NoModel, Services> = loadSettings.pipe(Effect.andThen(sync()), Effect.asVoid);

export const shutDown: Effect.Effect<void, NoModel, Services> = Effect.andThen(dropJob("the session ended"), confirm);
