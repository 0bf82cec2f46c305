import * as Effect from "effect/Effect";
import type { AllServices } from "../../services/AllServices.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { measureContext } from "../decide/measureContext.ts";
import { beginWork } from "../job/beginWork.ts";

/**
 * `tool_execution_start`, for the first call of a reply. In mid-run, background work begins here: the provider has cached
 * every result so far, and the agent has shown that it is going on, so the summary does not just miss a final answer.
 */
export const beforeTools: Effect.Effect<void, NoModel, AllServices> = Effect.flatMap(measureContext(), beginWork);
