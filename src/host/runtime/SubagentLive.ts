import * as Layer from "effect/Layer";
import { agentLoop } from "../../programs/verifier/verify.ts";
import { Subagent } from "../../services/Subagent.ts";

/** Runs the verifier's own loop. It stands here because a file under `layers/` may not import a program. */
export const SubagentLive: Layer.Layer<Subagent> = Layer.succeed(Subagent, { run: agentLoop });
