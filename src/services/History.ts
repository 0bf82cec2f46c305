import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { isBookkeeping, type Line } from "../domain/session/Branch.ts";

/** The one way into past messages, for checkpoints, summaries, the verifier and recall. */
export class History extends Context.Service<
  History,
  {
    /** The messages of `branch` that the model may see, oldest first. */
    readonly read: (branch: ReadonlyArray<SessionEntry>) => Effect.Effect<ReadonlyArray<Line>>;
  }
>()("pi-effect-compact/History") {}

/** The history that a summary or a search may read. */
export const linesOf = (branch: ReadonlyArray<SessionEntry>): Effect.Effect<ReadonlyArray<Line>, never, History> =>
  History.use(({ read }) => Effect.map(read(branch), (lines) => lines.filter((line) => !isBookkeeping(line))));
