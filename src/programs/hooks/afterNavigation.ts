import * as Effect from "effect/Effect";
import type { AllServices } from "../../services/AllServices.ts";
import { CompactionJob } from "../../services/CompactionJob.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { dropJob } from "../compaction/abandon.ts";
import { sync } from "../compaction/refresh.ts";

/** `session_tree`. The job may have read turns that are now on an abandoned branch. */
export const afterNavigation = Effect.gen(function* (): Effect.fn.Return<void, NoModel, AllServices> {
  yield* (yield* RunState).navigated;
  yield* (yield* CompactionJob).close("Committing");
  yield* dropJob("the branch changed");
  yield* (yield* Reporter).status(undefined);
  yield* sync();
});
