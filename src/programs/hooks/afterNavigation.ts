import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import { EntryType, NAME } from "../../domain/Names.ts";
import { type KeptWords, VERSION } from "../../domain/session/Stored.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { carryOver } from "../carryOver.ts";
import { takeCommit } from "../commit/confirm.ts";
import { dropJob, recordAbandonedJob } from "../job/abandon.ts";
import { sync } from "../refresh.ts";

/** `session_tree`, with the summary of the branch that was left if there is one. The job may have read that branch. */
export const afterNavigation = Effect.fn("afterNavigation")(function* (
  branch: ReadonlyArray<SessionEntry>,
  all: ReadonlyArray<SessionEntry>,
  summary: { readonly id: string; readonly details?: unknown } | undefined,
) {
  const run = yield* RunState;
  const reporter = yield* Reporter;
  const session = yield* PiSession;
  const { departure: left } = yield* run.update(() => ({ departure: undefined, lastRequest: undefined, unsaved: [] }));
  const commit = yield* takeCommit;
  if (commit?.job) yield* recordAbandonedJob(commit.job, "dropped", "the branch changed");
  yield* dropJob("the branch changed");
  yield* reporter.status(undefined);
  if (summary && left && left.said.length > 0) {
    const isOwn = Predicate.hasProperty(summary.details, "format") && summary.details.format === NAME;
    const words: KeptWords = { version: VERSION, id: summary.id, text: isOwn ? "" : left.words, said: left.said };
    yield* session.append(EntryType.words, words);
  }
  yield* carryOver(branch, left?.entries ?? [], all);
  yield* sync();
});
