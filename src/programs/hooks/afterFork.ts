import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as SessionFile from "../../domain/session/SessionFile.ts";
import { Reporter } from "../../services/Reporter.ts";
import { SessionFiles } from "../../services/SessionFiles.ts";
import { carryOver } from "../carryOver.ts";

/** The file of the session that was forked, or its branch if it has no file. */
export type Parent = string | ReadonlyArray<SessionEntry>;

/** `session_start` in a new fork, whose `branch` lacks whatever came after its point in the `parent`. */
export const afterFork = Effect.fn("afterFork")(function* (branch: ReadonlyArray<SessionEntry>, parent: Parent) {
  const sessionFiles = yield* SessionFiles;
  if (typeof parent !== "string") return yield* carryOver(branch, parent, parent);
  const reporter = yield* Reporter;
  yield* sessionFiles.read(parent).pipe(
    Effect.flatMap((session) => carryOver(branch, SessionFile.branchOf(session), session.entries)),
    Effect.catchTag("SessionUnreadable", () =>
      reporter.notify(
        `${parent} cannot be read, so text that was forgotten after this point is not forgotten here.`,
        "warning",
      ),
    ),
  );
});
