/**
 * Searches the history and opens its entries, for the model's recall and for the user's commands. It finds the saved
 * sessions that a search may read, turns each into records with forgotten text taken out, and searches them one
 * session at a time.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Notes from "../domain/checkpoint/Notes.ts";
import { EntryType } from "../domain/Names.ts";
import * as Records from "../domain/search/Records.ts";
import * as Search from "../domain/search/Search.ts";
import { isCompaction } from "../domain/session/Messages.ts";
import * as Pending from "../domain/session/Pending.ts";
import * as SessionFile from "../domain/session/SessionFile.ts";
import { forgetIn, handoffIn } from "../domain/session/Stored.ts";
import type { Reach } from "../domain/settings/Config.ts";
import * as Drops from "../domain/visibility/Drops.ts";
import * as Forgotten from "../domain/visibility/Forgotten.ts";
import type { Filter } from "../domain/visibility/Forgotten.ts";
import { historyOf, SessionFiles, SessionUnreadable } from "../services/History.ts";
import { Reporter } from "../services/Reporter.ts";
import type { Situation } from "./situation.ts";

// Which saved sessions a search may read, and what it must leave out of them.

export interface Source {
  readonly header: SessionFile.Header;
  /** The entry at which the session was handed off. Without it, all of the session's branches are read. */
  readonly leaf?: string;
}

interface OtherSessions {
  /** Oldest first. */
  readonly sources: ReadonlyArray<Source>;
  /** The file of the session at which the handoffs could be followed no further, or "" if that was never saved. */
  readonly lost: string | undefined;
  readonly filter: Forgotten.Filter;
}

/** The forgets that hold in one session, and the keys of those that were taken back there. */
interface Forgets {
  readonly inForce: ReadonlyArray<Forgotten.Forgotten>;
  readonly takenBack: ReadonlySet<string>;
}

const forgetsAmong = (entries: ReadonlyArray<SessionEntry>): Forgets => ({
  inForce: Forgotten.on(entries),
  takenBack: Forgotten.takenBack(entries),
});

/** Forks and handoffs copy a forget, and taking back any copy takes back them all. */
const inForceAcross = (sessions: ReadonlyArray<Forgets>): ReadonlyArray<Forgotten.Forgotten> => {
  const takenBack = new Set(sessions.flatMap((session) => [...session.takenBack]));
  return sessions.flatMap(({ inForce }) => inForce).filter(({ key }) => !takenBack.has(key));
};

/** The sessions that `branch` was handed off from, and the forgets that hold in them. */
export const handoffsTo = Effect.fnUntraced(function* (branch: ReadonlyArray<SessionEntry>) {
  const files = yield* SessionFiles;
  const sources: Array<Source> = [];
  const forgets: Array<Forgets> = [];
  let lost: string | undefined;
  for (let origin = branch.map(handoffIn).find(Boolean); origin;) {
    const { file = "", leaf } = origin;
    if (sources.some(({ header }) => header.file === file)) break;
    const session = yield* Effect.orElseSucceed(files.read(file), () => undefined);
    if (!session) {
      lost = file;
      break;
    }
    sources.unshift({ header: session.header, leaf });
    forgets.unshift(forgetsAmong(session.entries));
    origin = SessionFile.branchOf(session, leaf).map(handoffIn).find(Boolean);
  }
  return { sources, lost, forgets, forgotten: inForceAcross(forgets) };
});

const forgetsIn = Effect.fnUntraced(function* ({ file }: SessionFile.Header) {
  const files = yield* SessionFiles;
  if (!(yield* files.mentions(file, `"${EntryType.forget}"`))) return forgetsAmong([]);
  const { entries } = yield* Effect.orElseSucceed(files.read(file), () => ({ entries: [] }));
  return forgetsAmong(entries);
});

/**
 * The saved sessions that a search may read, and the filter for forgotten text. Forks and handoffs copy text from one
 * file to another, and people paste it again, so what was forgotten in any session of the project is left out of them
 * all. A forget on `branch` holds even if another session has taken its copy back.
 */
export const otherSessions = Effect.fn("otherSessions")(function* (branch: ReadonlyArray<SessionEntry>, reach: Reach) {
  const files = yield* SessionFiles;
  const { sources, lost, forgets } = yield* handoffsTo(branch);
  const project = reach === "project" || sources.length > 0 ? yield* files.list : [];
  const own = forgetsAmong(branch);
  const elsewhere = yield* Effect.forEach(project, forgetsIn);
  const filter = Forgotten.filterOf([...own.inForce, ...inForceAcross([own, ...forgets, ...elsewhere])]);
  if (reach === "session") return { sources, lost, filter } satisfies OtherSessions;
  // `pi --session FILE` works on a file that can lie outside the project's folder.
  const outside = sources.filter(({ header }) => !project.some(({ file }) => file === header.file));
  const all: ReadonlyArray<Source> = [...outside, ...project.map((header) => ({ header }))];
  return { sources: all, lost, filter } satisfies OtherSessions;
});

// Turns sessions into the records that a search reads. Forgotten text is taken out of each message first, since a
// record lays the text out anew, and the filter might not know it afterwards.

type Entries = ReadonlyArray<SessionEntry>;

const episodesOn = (branch: Entries, filter: Filter): ReadonlyArray<Records.Record> =>
  filter(Notes.of(branch, Notes.writtenIn(branch, branch.findLast(isCompaction))).episodes).map(Records.ofEpisode);

/** Every message and episode of the present branch, dropped messages included. */
export const ownRecords = Effect.fnUntraced(function* ({ snapshot, size }: Situation, filter: Filter) {
  const branch = snapshot.branch();
  const inContext = new Set(size.items.map(({ id }) => id)).difference(Drops.on(branch));
  const lines = filter(yield* historyOf(Drops.without(branch)));
  return [...Records.ofLines(lines, inContext), ...episodesOn(branch, filter)];
});

/** A key that is the same for an entry and for its copy in a fork. */
export const identityOf = ({ id, timestamp }: SessionEntry): string => `${id} ${timestamp}`;

/**
 * A saved session's own forgets are left out, because another session may have taken them back. The search's filter
 * takes that into account, so it alone is applied.
 */
const isNoForget = (entry: SessionEntry): boolean => !forgetIn(entry);

/**
 * The messages and episodes of a saved session. Entries that are in `seen` are skipped, and the rest are added to it.
 */
export const savedRecords = Effect.fnUntraced(
  function* ({ header, leaf }: Source, filter: Filter, seen: Set<string>) {
    const files = yield* SessionFiles;
    const session = yield* files.read(header.file);
    const branch = SessionFile.branchOf(session, leaf)
      .filter(isNoForget)
      .map((entry) => Pending.compactionIn(entry) ?? entry);
    const unseen = (leaf === undefined ? session.entries : branch).filter((entry) => !seen.has(identityOf(entry)));
    for (const entry of unseen) seen.add(identityOf(entry));

    const name = filter(SessionFile.nameOf(session));
    const onBranch = new Set(branch.map(({ id }) => id));
    const times = new Map(unseen.map(({ id, timestamp }) => [id, timestamp]));
    const saved = (record: Records.Record, timestamp: string, isAbandoned: boolean): Records.Record => ({
      ...record,
      id: Records.idIn(header, record.id),
      origin: { name, timestamp, isAbandoned },
    });
    // The whole file is given, so that whatever was hidden on one branch is hidden on all.
    const searchable = Drops.without(session.entries).filter(isNoForget);
    const lines = filter((yield* historyOf(searchable)).filter(({ id }) => times.has(id)));
    const compaction = branch.findLast(isCompaction);
    return [
      ...Records.ofLines(lines, new Set()).map((record) =>
        saved(record, times.get(record.id) ?? header.timestamp, !onBranch.has(record.id)),
      ),
      ...(compaction ? episodesOn(branch, filter).map((episode) => saved(episode, compaction.timestamp, false)) : []),
    ];
  },
  // Saved entries are checked only for their basic shape, so a malformed one can still throw here.
  (reading, { header }) => Effect.catchDefect(reading, () => Effect.fail(new SessionUnreadable({ file: header.file }))),
);

// Searching, and opening one entry.

/** Pi's screen and keyboard get a turn after this many records. */
const RECORDS_PER_STEP = 500;

/** Sets the footer if a `Reporter` is provided. A program that calls `recall` need not provide one. */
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
