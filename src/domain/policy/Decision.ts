/**
 * The policy's answers. A `Decision` says what a hook should do next. A decision to compact starts the fallback chain,
 * which tries one method of summarizing after another. `Urgency` tells the chain what it may fall back on, and
 * `ChainResult` is its outcome.
 */
import type { ResumeCause } from "../prompts/AgentNotes.ts";
import type { Summary } from "../prompts/Summary.ts";
import type { FailedAttempt, Trigger } from "../session/Stored.ts";

export type Reason =
  | "disabled"
  | "not due"
  | "working"
  | "backing off"
  | "not needed"
  | "input pending"
  | "left to Pi"
  | "left to the model"
  | FailedAttempt["kind"];

export type Decision =
  /** `tell` is set the first time that the user should hear why. */
  | {
      readonly _tag: "Wait";
      readonly reason: Reason;
      readonly tell?: { readonly kind: FailedAttempt["kind"]; readonly text: string };
    }
  /** Start the fallback chain, or join the one that is running. The agent waits for its `first` or `final` result. */
  | {
      readonly _tag: "Compact";
      readonly trigger: Trigger;
      readonly waitFor: "nothing" | "first" | "final";
      readonly urgency: Urgency;
    }
  /** Stop the run, and have Pi write the summary. */
  | { readonly _tag: "Delegate"; readonly trigger: Trigger }
  /** Replace old tool results with pointers. */
  | { readonly _tag: "Trim" }
  /** Tell the model to save its state and call `compact`. */
  | { readonly _tag: "AskModel" }
  /** Edit the context to fit. */
  | { readonly _tag: "Rescue" }
  | { readonly _tag: "Continue"; readonly cause: "retry" | "tool call" | ResumeCause };

export type DecisionOf<Tag extends Decision["_tag"]> = Extract<Decision, { readonly _tag: Tag }>;

export const wait = (reason: Reason): Decision => ({ _tag: "Wait", reason });

export const tell = (kind: FailedAttempt["kind"], text: string): Decision => ({
  _tag: "Wait",
  reason: kind,
  tell: { kind, text },
});

// --- The fallback chain's input and outcome ---

/** `refused`: Pi's own request may fare better. `unusable`: the model wrote junk or stalled, and would for Pi too. */
export interface SummaryFailure {
  readonly kind: "refused" | "unusable";
  readonly message: string;
}

export interface Urgency {
  /**
   * The context is at a hard limit that is certain, or the user asked, so a checkpoint with no summary is better than
   * none.
   */
  readonly mustShrink: boolean;
  /**
   * Pi may write the summary instead: Pi has started this compaction or soon will, and its own summary has not just
   * failed.
   */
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
