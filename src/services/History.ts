/**
 * The past: the messages of a branch, and the project's saved sessions.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import { type HistoryMessage, isBookkeeping } from "../domain/session/Branch.ts";
import type { Header, SessionFile } from "../domain/session/SessionFile.ts";

/** The one way into past messages, for checkpoints, summaries, the verifier and recall. */
export class History extends Context.Service<
  History,
  {
    /** The messages of `branch` that the model may see, oldest first. */
    readonly read: (branch: ReadonlyArray<SessionEntry>) => Effect.Effect<ReadonlyArray<HistoryMessage>>;
  }
>()("pi-effect-compact/History") {}

/** The history that a summary or a search may read: the visible messages, less pins and continuations. */
export const historyOf = (
  branch: ReadonlyArray<SessionEntry>,
): Effect.Effect<ReadonlyArray<HistoryMessage>, never, History> =>
  History.use(({ read }) => Effect.map(read(branch), (lines) => lines.filter((line) => !isBookkeeping(line))));

/** The file is missing, cannot be opened, or is no session. */
export class SessionUnreadable extends Data.TaggedError("SessionUnreadable")<{ readonly file: string }> {}

export interface SessionReader {
  /** The sessions of the project that Pi is working in, oldest first. */
  readonly list: Effect.Effect<ReadonlyArray<Header>>;
  readonly read: (file: string) => Effect.Effect<SessionFile, SessionUnreadable>;
  /** False only if the file's JSON lacks `text`. That is much faster to find out than reading its entries. */
  readonly mentions: (file: string, text: string) => Effect.Effect<boolean>;
}

/** Pi's saved sessions, which are only ever read. */
export class SessionFiles extends Context.Service<SessionFiles, SessionReader>()("pi-effect-compact/SessionFiles") {}
