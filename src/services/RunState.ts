import type { SessionBoundaryDraft, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { CachedPrefix } from "../domain/context/CachedPrefix.ts";

export interface Run {
  /** `new` until the first run starts. */
  readonly phase: "new" | "running" | "settled";
  /** Counts the user's prompts, to tell whether one came meanwhile. */
  readonly prompts: number;
  readonly departure?: Departure | undefined;
  readonly lastRequest?: CachedPrefix | undefined;
  /** Context edits made for one request. Pi can save them only at the next boundary. */
  readonly unsaved: ReadonlyArray<SessionBoundaryDraft>;
}

/** The branch that `/tree` is about to leave. */
export interface Departure {
  /** Those that the new branch lacks. */
  readonly entries: ReadonlyArray<SessionEntry>;
  /** If a summary was asked for: the user's messages among them, and the text to add to one that is not ours. */
  readonly said: ReadonlyArray<string>;
  readonly words: string;
}

/** Where Pi's run stands. Each method records one event. */
export class RunState extends Context.Service<
  RunState,
  {
    readonly current: Effect.Effect<Run>;
    readonly prompted: Effect.Effect<void>;
    readonly started: Effect.Effect<void>;
    readonly sent: (request: CachedPrefix) => Effect.Effect<void>;
    readonly settled: Effect.Effect<void>;
    readonly leaving: (departure: Departure) => Effect.Effect<void>;
    /** `/tree` has moved, so the last request and unsaved edits no longer apply. Returns what was left. */
    readonly navigated: Effect.Effect<Departure | undefined>;

    readonly holdEdits: (drafts: ReadonlyArray<SessionBoundaryDraft>) => Effect.Effect<void>;
    readonly takeEdits: Effect.Effect<ReadonlyArray<SessionBoundaryDraft>>;

    /** True only the first time that it is given `key`, for what is said or done only once. */
    readonly isFirst: (key: string) => Effect.Effect<boolean>;
    /** Runs `effect` without waiting for it. It is interrupted when the session ends. */
    readonly fork: <E, R>(effect: Effect.Effect<unknown, E, R>) => Effect.Effect<void, never, R>;
  }
>()("pi-effect-compact/RunState") {}
