/** What the policy tells the fallback chain, and what the chain answers. */
import type { Summary } from "../prompts/Summary.ts";

/** `refused`: Pi's own request may fare better. `unusable`: the model wrote junk or stalled, and would for Pi too. */
export interface SummaryFailure {
  readonly kind: "refused" | "unusable";
  readonly message: string;
}

export interface Urgency {
  /** The context is at a hard limit that is certain, or the user asked, so a checkpoint with no summary is better than none. */
  readonly mustShrink: boolean;
  /** Pi is asking for this compaction or soon will, and its own summary has not just failed. */
  readonly canLeaveToPi: boolean;
  /** The model has just failed on nearly the same context, so it is not asked again. */
  readonly recentFailure?: SummaryFailure | undefined;
}

/** There is time to try again later, so a failure changes nothing. */
export const relaxed: Urgency = { mustShrink: false, canLeaveToPi: false };

export type ChainResult =
  | { readonly _tag: "Commit"; readonly summary: Summary }
  | { readonly _tag: "LeaveToPi"; readonly failure: SummaryFailure }
  | { readonly _tag: "Decline"; readonly failure: SummaryFailure };
