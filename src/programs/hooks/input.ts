import * as Effect from "effect/Effect";
import type { AllServices } from "../../services/AllServices.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import { commitWhileIdle } from "../compaction/idle.ts";

/** `input`: the user has sent a prompt, and it has not started a run yet. */
export const onInput: Effect.Effect<void, NoModel, AllServices> = RunState.use((run) => run.prompted).pipe(
  Effect.andThen(commitWhileIdle()),
);
