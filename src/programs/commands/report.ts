/**
 * `/compaction report` reads every saved session of the project, one at a time, and adds up what they cost and saved.
 * The footer shows how far it has got, and Escape cancels it. A file that cannot be read is left out and named.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { windowOf } from "../../domain/provider/Limits.ts";
import { replyIn } from "../../domain/session/Messages.ts";
import { authorOf } from "../../domain/session/Models.ts";
import * as SessionFile from "../../domain/session/SessionFile.ts";
import type { PiSettings } from "../../domain/session/Snapshot.ts";
import * as Report from "../../domain/views/Report.ts";
import * as Savings from "../../domain/views/Savings.ts";
import { SessionFiles, SessionUnreadable } from "../../services/History.ts";
import { ModelLimits } from "../../services/ModelClient.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { handoffsTo } from "../history.ts";

/** Looks up the prices and the window of each model that replied in `entries`. */
export const savingsTerms = Effect.fnUntraced(function* (entries: ReadonlyArray<SessionEntry>, pi: PiSettings) {
  const session = yield* PiSession;
  const limits = yield* ModelLimits;
  const authors = new Map<string, Savings.Author>();
  const replies = entries.flatMap((entry) => replyIn(entry) ?? []);
  for (const [key, written] of Map.groupBy(replies, authorOf)) {
    const model = yield* session.findModel(key);
    const author = model ? { model, window: windowOf(yield* limits.of(model)) } : Savings.unlisted(written, pi);
    if (author) authors.set(key, author);
  }
  return { pi, authors } satisfies Savings.Terms;
});

const readProject = Effect.fnUntraced(function* () {
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const sessionFiles = yield* SessionFiles;
  const sessionFile = yield* session.file;
  const { branch, pi } = yield* session.snapshot();
  const showProgress = (share: number): Effect.Effect<void> =>
    reporter.status(`reading the project's sessions: ${Math.floor(share * 100)}% (Esc cancels)`);
  yield* Effect.acquireRelease(showProgress(0), () => reporter.status(undefined));

  const figures = Report.empty();
  const addFile = Effect.fnUntraced(
    function* (file: string) {
      const saved = yield* sessionFiles.read(file);
      Report.add(figures, saved.entries, SessionFile.branchOf(saved), yield* savingsTerms(saved.entries, pi));
    },
    // Saved entries are checked only for their basic shape, so a malformed one can still throw here.
    (reading, file) => Effect.catchDefect(reading, () => Effect.fail(new SessionUnreadable({ file }))),
  );

  // `pi --session FILE` works on a file that can lie outside the project's folder, and so can the source of a handoff.
  const { sources } = yield* handoffsTo(branch());
  const headers = [...(yield* sessionFiles.list), ...sources.map(({ header }) => header)];
  const others = [...new Set(headers.map(({ file }) => file))].filter((file) => file !== sessionFile);
  const [, failures] = yield* Effect.partition(others, (file, index) =>
    Effect.andThen(showProgress(index / others.length), addFile(file)),
  );

  // This session is read from its file, which has its other branches too. If it is not saved, the branch must do.
  const own = yield* sessionFiles.read(sessionFile ?? "").pipe(
    Effect.map(({ entries }) => entries),
    Effect.orElseSucceed(branch),
  );
  if (own.some(({ type }) => type === "message")) Report.add(figures, own, branch(), yield* savingsTerms(own, pi));
  return { figures, unreadable: failures.map(({ file }) => file) };
}, Effect.scoped);

/** The report as text for the terminal, or as one line of JSON. */
export const report = Effect.fn("report")(function* (form: "json" | undefined) {
  const { escape } = yield* Reporter;
  const project = yield* Effect.raceFirst(readProject(), Effect.as(escape, undefined));
  if (!project) return "The report was cancelled.";
  const { figures, unreadable } = project;
  return form === "json" ? { json: Report.json(figures, unreadable) } : Report.text(figures, unreadable);
});
