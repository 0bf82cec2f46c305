/** The policy's first rule. It needs no Effect, so the lazy start can ask it before the runtime is loaded. */
import type { Measurement } from "./Observation.ts";

export const isAtLimit = ({ worst, budget }: Measurement): boolean => worst >= budget.force;

/** True only if `Policy.decide` would wait after this turn. Pi's boundary hooks cost time, so such a turn goes without. */
export const isQuiet = (o: Measurement): boolean =>
  o.job === "none" &&
  (!o.config.enabled ||
    (["working", "finished", "failed"].includes(o.outcome) &&
      !o.requested &&
      !o.mustShorten &&
      !o.instructed &&
      o.used < o.budget.start &&
      !isAtLimit(o)));
