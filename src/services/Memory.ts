import type { Usage } from "@earendil-works/pi-ai";
import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Context from "effect/Context";
import type * as Deferred from "effect/Deferred";
import type * as Effect from "effect/Effect";
import type * as FiberHandle from "effect/FiberHandle";
import type * as Scope from "effect/Scope";
import type { Limits } from "../domain/context/Limits.ts";
import type { CachedPrefix } from "../domain/context/CachedPrefix.ts";
import type { Breakdown, Trigger } from "../domain/session/Stored.ts";
import type { Summary } from "../domain/checkpoint/Summary.ts";

/** The one summary under way, or finished and waiting for a boundary. */
export interface Job {
  readonly cut: string;
  /** Changes if the summary stops describing what lies before the cut. */
  readonly basis: string;
  readonly trigger: Trigger;
  /** Whether the agent has been waiting for it from the start. */
  readonly awaited: boolean;
  readonly startedAt: number;
  readonly finishedAt: number | undefined;
  readonly stage: string;
  /** The best rung so far. */
  readonly summary: Summary | undefined;
  /** Completes once there is a summary, or there never will be. It also identifies the job. */
  readonly drafted: Deferred.Deferred<void>;
  /** Completes once nothing more will change. */
  readonly ended: Deferred.Deferred<void>;
  readonly usage: Usage;
  readonly requests: number;
  readonly warnings: ReadonlyArray<string>;
}

/** A compaction that Pi has been handed, or left, and that the branch does not show yet. */
export interface Landing {
  readonly previous: string | undefined;
  readonly trigger: Trigger;
  readonly before: Breakdown;
  readonly since: number;
  /** Undefined if the summary is not this extension's. */
  readonly job: Job | undefined;
}

/** A compaction for Pi to run once the agent has stopped. */
export interface Delegation {
  readonly previous: string | undefined;
  readonly trigger: Trigger;
  readonly cut: string;
  readonly instructions: string | undefined;
}

/** What a row of refusals has taught, while it may still be taken back. */
export interface LimitGuess {
  readonly model: string;
  /** The entry of the last refusal. */
  readonly reply: string;
  /** The limits without any guess. */
  readonly certain: Limits;
  /** The server confirmed the known window, so the fault was in the estimate. */
  readonly wasUndercounted: boolean;
}

export interface State {
  readonly job: Job | undefined;
  readonly landing: Landing | undefined;
  readonly delegation: Delegation | undefined;
  /** By `provider/id`. */
  readonly limits: Readonly<Record<string, Limits>>;
  readonly lesson: LimitGuess | undefined;
  readonly live: CachedPrefix | undefined;
  /** The output limit that fits the request being sent. */
  readonly outputRoom: number;
  /** A rescue made before a request. Only a boundary can save it. */
  readonly unsaved: ReadonlyArray<SessionBoundaryDraft>;
  /** `/compaction now` is waiting for a boundary. */
  readonly requested: boolean;
  readonly running: boolean;
  /** Pi is waiting for an answer to `session_before_compact`. */
  readonly asked: boolean;
  /** Counts the user's prompts, to tell whether one came meanwhile. */
  readonly inputs: number;
  /** Another extension's reason for cancelling the compaction under way. */
  readonly cancellation: string | undefined;
  /** The abort signal of the compaction that Pi last asked about. It tells the user's cancel from an extension's. */
  readonly askSignal: AbortSignal | undefined;
  /** Notices that are given only once. */
  readonly told: ReadonlySet<string>;
}

/** The little that cannot be folded from the branch. It lasts as long as the Pi session. */
export class Memory extends Context.Service<
  Memory,
  {
    readonly get: Effect.Effect<State>;
    /** Applies `change` atomically, and returns the state from before it. */
    readonly update: (change: Partial<State> | ((state: State) => Partial<State>)) => Effect.Effect<State>;
    /** Holds the job's fiber. */
    readonly worker: FiberHandle.FiberHandle<void, never>;
    /** Closes with the session. */
    readonly scope: Scope.Scope;
  }
>()("pi-effect-compact/Memory") {}
