import * as Context from "effect/Context";
import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type { Header, SessionFile } from "../domain/session/SessionFile.ts";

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
