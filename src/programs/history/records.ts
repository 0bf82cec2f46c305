/**
 * Turns sessions into the records that a search reads. Forgotten text is taken out of each message first, since a record
 * lays the text out anew, and the filter might not know it afterwards.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import * as Records from "../../domain/search/Records.ts";
import { isCompaction } from "../../domain/session/Messages.ts";
import * as Pending from "../../domain/session/Pending.ts";
import * as SessionFile from "../../domain/session/SessionFile.ts";
import { forgetIn } from "../../domain/session/Stored.ts";
import * as Drops from "../../domain/visibility/Drops.ts";
import type { Filter } from "../../domain/visibility/Forgotten.ts";
import { linesOf } from "../../services/History.ts";
import { SessionFiles, SessionUnreadable } from "../../services/SessionFiles.ts";
import type { Situation } from "../decide/measureContext.ts";
import type { Source } from "./otherSessions.ts";

type Entries = ReadonlyArray<SessionEntry>;

const episodesOn = (branch: Entries, filter: Filter): ReadonlyArray<Records.Record> =>
  filter(Notes.of(branch, Notes.writtenIn(branch, branch.findLast(isCompaction))).episodes).map(Records.ofEpisode);

/** Every message and episode of the present branch, dropped messages included. */
export const ownRecords = Effect.fnUntraced(function* ({ snapshot, size }: Situation, filter: Filter) {
  const branch = snapshot.branch();
  const inContext = new Set(size.items.map(({ id }) => id)).difference(Drops.on(branch));
  const lines = filter(yield* linesOf(Drops.without(branch)));
  return [...Records.ofLines(lines, inContext), ...episodesOn(branch, filter)];
});

/** The same for an entry and its copy in a fork. */
export const identityOf = ({ id, timestamp }: SessionEntry): string => `${id} ${timestamp}`;

/** Another session may have taken back a saved session's forget. So only the search's filter, which knows, applies. */
const isNoForget = (entry: SessionEntry): boolean => !forgetIn(entry);

/** The messages and episodes of a saved session, but for the entries that are in `seen`. It adds the others to `seen`. */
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
    const lines = filter((yield* linesOf(searchable)).filter(({ id }) => times.has(id)));
    const compaction = branch.findLast(isCompaction);
    return [
      ...Records.ofLines(lines, new Set()).map((record) =>
        saved(record, times.get(record.id) ?? header.timestamp, !onBranch.has(record.id)),
      ),
      ...(compaction ? episodesOn(branch, filter).map((episode) => saved(episode, compaction.timestamp, false)) : []),
    ];
  },
  // Only the outline of a saved entry has been checked, so one can still be too odd to read.
  (reading, { header }) => Effect.catchDefect(reading, () => Effect.fail(new SessionUnreadable({ file: header.file }))),
);
