import * as Effect from "effect/Effect";
import { alternateRoles, fitOutput, modelIn } from "../../domain/provider/Payload.ts";
import { ModelLimits } from "../../services/ModelLimits.ts";
import { RunState } from "../../services/RunState.ts";

/**
 * `before_provider_request`: the payload to send instead, if it would break a limit that Pi does not know of. When Pi
 * repeats a request only to keep the cache warm, nobody reads the reply, so its output limit is never raised.
 */
export const fitPayload = Effect.fnUntraced(function* (payload: unknown, isWarming: boolean = false) {
  const run = yield* RunState;
  const modelLimits = yield* ModelLimits;
  const { lastRequest } = yield* run.current;
  if (!lastRequest) return undefined;
  // The limits are those of the model that answered last, and a router may have chosen another.
  if (lastRequest.isRouted && modelIn(payload) !== lastRequest.model.id) return undefined;
  const { alternates } = yield* modelLimits.of(lastRequest.model);
  const sized = fitOutput(payload, isWarming ? 0 : lastRequest.outputFloor, lastRequest.outputRoom);
  const fitted = alternates ? alternateRoles(sized) : sized;
  return fitted === payload ? undefined : fitted;
});
