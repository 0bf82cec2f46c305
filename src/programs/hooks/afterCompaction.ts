import * as Effect from "effect/Effect";
import type { AllServices } from "../../services/AllServices.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import { restorePins } from "../commands/pins.ts";
import { confirmCommit } from "../compaction/pendingCommit.ts";
import { sync } from "../compaction/refresh.ts";

/** `session_compact` and `session_compact_failed`. With `redraws`, the receipt waits until Pi has drawn its own box. */
export const afterCompaction = Effect.fn("afterCompaction")(function* (
  isSaved: boolean,
  redraws: boolean,
): Effect.fn.Return<void, NoModel, AllServices> {
  yield* redraws ? (yield* RunState).fork(Effect.delay(confirmCommit, 1)) : confirmCommit;
  const situation = yield* sync();
  if (isSaved) yield* restorePins(situation);
});
