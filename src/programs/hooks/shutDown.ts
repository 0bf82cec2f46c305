import * as Effect from "effect/Effect";
import type { AllServices } from "../../services/AllServices.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { dropJob } from "../compaction/abandon.ts";
import { confirmCommit } from "../compaction/pendingCommit.ts";

/** `session_shutdown`. A request that stayed open would keep Pi from exiting. */
export const shutDown: Effect.Effect<void, NoModel, AllServices> = Effect.andThen(
  dropJob("the session ended"),
  confirmCommit,
);
