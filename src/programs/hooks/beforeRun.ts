import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import { activeJob, CompactionJob } from "../../services/CompactionJob.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { restorePins } from "../carryOver.ts";
import { commitReady, savePending } from "../commit/commit.ts";
import { measureContext } from "../decide/measureContext.ts";
import { syncJob } from "../job/abandon.ts";
import { loadSettings, sync } from "../refresh.ts";
import { answerDanglingCall } from "../tools/compact.ts";
import { awaitCompaction } from "./input.ts";

/** `before_agent_start`, with the message that starts the run. */
export const beforeRun = Effect.fn("beforeRun")(function* (message: AgentMessage) {
  const run = yield* RunState;
  const jobs = yield* CompactionJob;
  const reporter = yield* Reporter;
  yield* awaitCompaction;
  yield* loadSettings();
  yield* Effect.gen(function* () {
    const before = yield* measureContext();
    yield* savePending(before);
    yield* commitReady((yield* syncJob(before)) ? yield* measureContext() : before);
  }).pipe(Effect.ensuring(run.update(() => ({ isRunning: true }))));

  if (!activeJob(yield* jobs.state)) yield* reporter.status(undefined);
  const situation = yield* sync(message);
  yield* restorePins(situation);
  if (message.role === "user") yield* answerDanglingCall(situation);
});
