import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import { isQuiet } from "../../domain/policy/Quiet.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import { measureContext, type ObserverServices } from "../compaction/measureContext.ts";

/** `message_end`: whether the boundary after `message` could have anything to do. */
export const needsBoundary = Effect.fnUntraced(function* (
  message: AgentMessage,
): Effect.fn.Return<boolean, NoModel, ObserverServices> {
  const { unsaved } = yield* (yield* RunState).current;
  return unsaved.length > 0 || !isQuiet(yield* measureContext([{ type: "message", message }]));
});
