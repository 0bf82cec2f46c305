/** The policy's first rule. It needs no Effect, so the lazy start can ask it before the runtime is loaded. */
import type { Measurement } from "./Observation.ts";

/** No compaction is early below this many tokens, however much it would save. */
export const EARLIEST = 80_000;

export const isAtLimit = ({ worst, budget }: Measurement): boolean => worst >= budget.force;

/** Below the hard limit: whether the context is large enough, or has cost enough, for a compaction to begin. */
export const isDue = ({ used, budget, thrift, pays }: Measurement): boolean => used >= (thrift ?? budget).start || pays;

/** True only if `Policy.decide` would wait after this turn. Pi's boundary hooks cost time, so such a turn goes without. */
export const isQuiet = (o: Measurement): boolean => {
  if (o.mustSave) return false;
  if (!o.config.enabled) return o.job === "none";
  const isOrdinary = ["working", "finished", "failed"].includes(o.outcome);
  const isWaiting = o.job === "none" ? !isDue(o) && !o.mustTrim : o.job === "drafting" || o.job === "verifying";
  return isOrdinary && isWaiting && !o.requested && !o.mustShorten && !o.instructed && !isAtLimit(o);
};
