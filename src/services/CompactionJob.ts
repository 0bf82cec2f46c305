/**
 * The one compaction that can be under way, as a single state.
 *
 *     Idle or Requested → Running → Ready → Committing → Idle
 *
 * A job that fails or is dropped goes straight back to Idle. With `summarizer: "pi"` there is no job, and the state is
 * Delegated until Pi has written its summary.
 */
import type { Usage } from "@earendil-works/pi-ai";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { ChainResult, Urgency } from "../domain/policy/Decision.ts";
import type { Summary } from "../domain/prompts/Summary.ts";
import type { Model } from "../domain/session/Models.ts";
import type { Breakdown, Receipt, Trigger } from "../domain/session/Stored.ts";
import { add, none } from "../domain/session/Usage.ts";

/** What one request cost, and on which model if that is known. */
export interface Spent {
  readonly usage: Usage;
  readonly model: Model | undefined;
}

export const totalOf = (spent: ReadonlyArray<Spent>): Usage => spent.map(({ usage }) => usage).reduce(add, none);

/** The commands that need a summary for something other than a new compaction. The policy ignores their jobs. */
export type SummaryCommand = "redo" | "/tree" | "handoff" | "export";

/** One run of the fallback chain. */
export interface Job {
  readonly id: symbol;
  /** The first entry that stays in context. */
  readonly cut: string;
  /** A fingerprint of the history before the cut. If it changes, the summary is out of date. */
  readonly basis: string;
  /** The session's model when the job began, as `provider/id`. */
  readonly model: string;
  readonly trigger: Trigger;
  /** Why it began when it did, in words for the user. */
  readonly why: string;
  /** Whether it began only to save money. */
  readonly isEarly: boolean;
  /** Who is waiting for the summary, and will take it. */
  readonly waiter: "nobody" | "agent" | SummaryCommand;
  readonly startedAt: number;
  readonly urgency: Urgency;
  readonly stage: string;
  /** The one-pass summary, while it is being verified. */
  readonly draft?: Summary;
  readonly spent: ReadonlyArray<Spent>;
  /** The cause of each retry so far. */
  readonly retries: ReadonlyArray<string>;
  /** The cause of the retry that is under way. */
  readonly retrying?: string | undefined;
  readonly warnings: ReadonlyArray<string>;
}

/**
 * A compaction that has been offered to Pi or to other extensions, and the figures from before it that its receipt
 * needs.
 */
export interface Offer {
  /** The id of the latest compaction before the offer. Once the branch shows another, a compaction has been saved. */
  readonly previous: string | undefined;
  readonly trigger: Trigger;
  readonly tokens: Breakdown;
  readonly at: number;
}

export interface Cancellation {
  readonly by: "user" | "extension";
  readonly reason: string;
}

export type JobState =
  /** `failed` tells whoever waited for the last job how it failed. */
  | {
      readonly _tag: "Idle";
      readonly failed?: { readonly id: symbol; readonly result: Exclude<ChainResult, { readonly _tag: "Commit" }> };
    }
  /** The user has run `/compaction now`, and the job has not begun. */
  | { readonly _tag: "Requested" }
  | { readonly _tag: "Running"; readonly job: Job }
  | {
      readonly _tag: "Ready";
      readonly job: Job;
      readonly summary: Summary;
      readonly report: Pick<Receipt, "elapsedMs" | "corrections">;
    }
  /** There is no `job` if Pi was left to write the summary, or for an undo or an edit. */
  | {
      readonly _tag: "Committing";
      readonly offer: Offer;
      readonly job?: Job | undefined;
      readonly cancellation?: Cancellation;
    }
  | {
      readonly _tag: "Delegated";
      readonly offer: Offer;
      readonly cut: string;
      readonly instructions: string | undefined;
      readonly cancellation?: Cancellation;
    };

export type StateOf<Tag extends JobState["_tag"]> = Extract<JobState, { readonly _tag: Tag }>;

export const IDLE: JobState = { _tag: "Idle" };

export class CompactionJob extends Context.Service<
  CompactionJob,
  {
    readonly state: Effect.Effect<JobState>;
    /** Enters `state` if nothing is under way, and says whether it did. */
    readonly begin: (state: JobState) => Effect.Effect<boolean>;
    /** Goes back to Idle if the state has this tag, and returns the state that was left. */
    readonly leave: <Tag extends JobState["_tag"]>(tag: Tag) => Effect.Effect<StateOf<Tag> | undefined>;
    /**
     * Any other change. It enters the state that `next` gives, and returns the state that was left. If `next` gives
     * undefined, nothing changes and the result is undefined. No other change can begin while `next` runs.
     */
    readonly move: <R = never>(
      next: (state: JobState) => Effect.Effect<JobState | undefined, never, R> | JobState | undefined,
    ) => Effect.Effect<JobState | undefined, never, R>;
    /** Waits for the first state, from the present one on, for which `isReached` holds. */
    readonly until: (isReached: (state: JobState) => boolean) => Effect.Effect<JobState>;
    /** Runs a job's work on the one worker fiber. */
    readonly run: <R>(work: Effect.Effect<void, never, R>) => Effect.Effect<void, never, R>;
    /** Interrupts the worker, and waits until its requests have ended and their cost is on the job. */
    readonly interrupt: Effect.Effect<void>;
  }
>()("pi-effect-compact/CompactionJob") {}

/** The job whose summary is being written, or is waiting to be taken. */
export const jobIn = (state: JobState): Job | undefined =>
  state._tag === "Running" || state._tag === "Ready" ? state.job : undefined;

export const isForCommand = ({ waiter }: Job): boolean => waiter !== "nobody" && waiter !== "agent";

/** The same as `jobIn`, but only if the summary is for a new compaction. */
export const activeJob = (state: JobState): Job | undefined => {
  const job = jobIn(state);
  return job && !isForCommand(job) ? job : undefined;
};

/** Whether the context is about to change, so that no request and no other change should begin. */
export const isBusy = (state: JobState): boolean =>
  state._tag === "Committing" || state._tag === "Delegated" || jobIn(state)?.waiter === "agent";
