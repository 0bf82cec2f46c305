/** Searches the history and opens its entries, for the model and for the user. Other sessions are read one at a time. */
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Records from "../../domain/search/Records.ts";
import * as Search from "../../domain/search/Search.ts";
import type { Reach } from "../../domain/settings/Config.ts";
import { Reporter } from "../../services/Reporter.ts";
import type { Situation } from "../decide/measureContext.ts";
import { otherSessions } from "./otherSessions.ts";
import { identityOf, ownRecords, savedRecords } from "./records.ts";

/** Pi's screen and keyboard get a turn after this many records. */
const RECORDS_PER_STEP = 500;

/** Sets the footer, if there is one: a program that calls `recall` need not provide it. */
const showProgress = (text: string | undefined): Effect.Effect<void> =>
  Effect.flatMap(
    Effect.serviceOption(Reporter),
    (reporter) => Option.getOrUndefined(reporter)?.status(text) ?? Effect.void,
  );

export const searchHistory = Effect.fn("searchHistory")(function* (situation: Situation, query: string, reach: Reach) {
  const branch = situation.snapshot.branch();
  const progress = (share: number): Effect.Effect<void> =>
    reach === "project"
      ? showProgress(`searching the project's sessions: ${Math.floor(share * 100)}% (Esc cancels)`)
      : Effect.void;
  if (reach === "project") yield* Effect.acquireRelease(progress(0), () => showProgress(undefined));
  const { sources, lost, filter } = yield* otherSessions(branch, reach);

  let search = Search.begin<Records.Record>(query);
  const add = Effect.fnUntraced(function* (records: ReadonlyArray<Records.Record>) {
    for (const some of Arr.chunksOf(records, RECORDS_PER_STEP)) {
      search = Search.add(search, some);
      yield* Effect.yieldNow;
    }
  });
  const seen = new Set(branch.map(identityOf));
  const [, unreadable] = yield* Effect.partition(sources, (source, index) =>
    progress(index / sources.length).pipe(Effect.andThen(savedRecords(source, filter, seen)), Effect.flatMap(add)),
  );
  yield* add(yield* ownRecords(situation, filter));
  const found: Records.Found = {
    hits: search.best,
    searched: search.documents,
    lost,
    unreadable: unreadable.map(({ file }) => file),
  };
  return found;
}, Effect.scoped);

/**
 * The record that `id` names. An id with no session in it is looked for on the branch, and then in the sessions that it
 * was handed off from, since a checkpoint keeps their ids.
 */
export const openRecord = Effect.fn("openRecord")(function* (situation: Situation, id: string, reach: Reach) {
  const isOfOther = Records.namesSession(id);
  const { sources, lost, filter } = yield* otherSessions(situation.snapshot.branch(), isOfOther ? reach : "session");
  let record = (yield* ownRecords(situation, filter)).find((own) => own.id === id);
  for (const source of sources.toReversed()) {
    const wanted = isOfOther ? id : Records.idIn(source.header, id);
    if (record || !wanted.startsWith(Records.idIn(source.header, ""))) continue;
    const records = yield* Effect.orElseSucceed(savedRecords(source, filter, new Set()), () => []);
    record = records.find((saved) => saved.id === wanted);
  }
  return { record, lost };
});
