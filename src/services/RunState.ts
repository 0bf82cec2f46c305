/**
 * What is remembered between Pi's hooks, apart from the compaction itself: whether the agent is running, its last
 * request, edits that wait to be saved, and which notices have been given. None of it outlives the session's runtime.
 */
import type { SessionBoundaryDraft, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Attached } from "../domain/checkpoint/Runs.ts";
import type { CachedPrefix } from "../domain/context/CachedPrefix.ts";

export interface AgentRun {
  readonly isRunning: boolean;
  /** What the user was last told is wrong with the settings. */
  readonly settingsError?: string | undefined;
  /** Counts the user's prompts, to tell whether one came meanwhile. */
  readonly prompts: number;
  /** The hidden messages that other extensions have attached, once this run has looked for them. */
  readonly attached?: Attached | undefined;
  /** The entry with which the user's last prompt began, if an extension has started a run since. */
  readonly promptEntry?: string | undefined;
  readonly departure?: Departure | undefined;
  readonly lastRequest?: CachedPrefix | undefined;
  /** Context edits made for one request. Pi can save them only at the next boundary. */
  readonly unsaved: ReadonlyArray<SessionBoundaryDraft>;
  /**
   * Pi's own list of messages may lack a compaction that the extension wrote, perhaps before a reload. Pi brings that
   * list up to date only at a boundary that has a listener.
   */
  readonly isPiBehind: boolean;
}

/** The branch that `/tree` is about to leave. */
export interface Departure {
  /** The entries that the new branch lacks. */
  readonly entries: ReadonlyArray<SessionEntry>;
  /**
   * If a summary was asked for, `said` has the user's messages among those entries, and `words` is the text to add to a
   * summary that Pi or another extension writes.
   */
  readonly said: ReadonlyArray<string>;
  readonly words: string;
}

/** Where Pi's run stands. */
export class RunState extends Context.Service<
  RunState,
  {
    readonly current: Effect.Effect<AgentRun>;
    /** Lays the fields that `change` gives over the state, and returns the state from before. */
    readonly update: (change: (run: AgentRun) => Partial<AgentRun>) => Effect.Effect<AgentRun>;
    /** True only the first time that it is given `key`, for what is said or done only once. */
    readonly isFirst: (key: string) => Effect.Effect<boolean>;
    /** Runs `effect` without waiting for it. It is interrupted when the session ends. */
    readonly fork: <E, R>(effect: Effect.Effect<unknown, E, R>) => Effect.Effect<void, never, R>;
  }
>()("pi-effect-compact/RunState") {}
