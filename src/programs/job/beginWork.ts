import * as Effect from "effect/Effect";
import * as Policy from "../../domain/policy/Policy.ts";
import type { Situation } from "../decide/measureContext.ts";
import { observe } from "../decide/observe.ts";
import { compact } from "./compact.ts";

/** Begins background work that is due while the agent is still working. It changes no entry, so it needs no boundary. */
export const beginWork = Effect.fnUntraced(function* (situation: Situation) {
  if (situation.job !== "none" || situation.outcome !== "working" || situation.pressure === "low") return;
  const observed = yield* observe(situation, { moment: "turn" });
  const decision = Policy.decide(observed);
  if (decision._tag === "Compact" && decision.waitFor === "nothing") yield* compact(observed, decision, []);
});
