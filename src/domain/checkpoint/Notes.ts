/** What models have written about a branch: one state, and an episode for each compaction. */
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Forgotten from "../session/Forgotten.ts";
import { type Details, DETAILS_VERSION, detailsIn, type Episode } from "../session/Stored.ts";
import * as Narrative from "./Narrative.ts";
import type { Summary } from "./Summary.ts";

/** The part of a compaction's details that holds its notes. */
export type Written = Pick<Details, "narrative" | "span" | "follows" | "earlier" | "uncoveredFrom">;

export interface Notes {
  readonly state: string;
  /** Oldest first. */
  readonly episodes: ReadonlyArray<Episode>;
}

type Branch = ReadonlyArray<SessionEntry>;

const isCompaction = (entry: SessionEntry): entry is CompactionEntry => entry.type === "compaction";

/** The notes of each compaction on `branch` by its id, whoever wrote it and in whichever format. */
const writtenOn = (branch: Branch): ReadonlyMap<string, Written> => {
  const written = new Map<string, Written>();
  const parents = new Map(branch.map(({ id, parentId }) => [id, parentId]));
  const from = branch.find(({ type }) => type === "message")?.id ?? "";
  let previous: CompactionEntry | undefined;
  let lastOwn: string | null = null;
  for (const entry of branch.filter(isCompaction)) {
    const details = detailsIn(entry);
    const span = { from, to: parents.get(entry.firstKeptEntryId) ?? from };
    if (details?.version === DETAILS_VERSION) {
      const { narrative, span: own, earlier, uncoveredFrom, follows = previous?.id ?? null } = details;
      written.set(entry.id, {
        narrative,
        follows,
        ...(own && { span: own }),
        ...(earlier && { earlier }),
        ...(uncoveredFrom && { uncoveredFrom }),
      });
    } else if (details) {
      // A format 1 narrative was rewritten each time, so it alone tells of everything before it.
      const narrative = Narrative.withProgress(details.narrative, details.turn);
      const { uncoveredFrom } = details;
      written.set(entry.id, {
        narrative,
        span,
        follows: previous?.id ?? null,
        earlier: [],
        ...(uncoveredFrom && { uncoveredFrom }),
      });
    } else {
      // So was Pi's, which replaces any of Pi's before it. One with no text leaves its span for the next summary.
      const narrative = Narrative.withoutFileLists(entry.summary);
      const gap = written.get(previous?.id ?? "")?.uncoveredFrom;
      const uncoveredFrom = gap ?? previous?.firstKeptEntryId ?? from;
      const follows = previous?.id ?? null;
      written.set(
        entry.id,
        narrative
          ? { narrative, span, follows, earlier: episodesOf(written, lastOwn), ...(gap && { uncoveredFrom: gap }) }
          : { narrative, follows, uncoveredFrom },
      );
    }
    previous = entry;
    if (details) lastOwn = entry.id;
  }
  const forget = Forgotten.filterOn(branch);
  return new Map([...written].map(([id, each]) => [id, forget(each)]));
};

const ownEpisode = ({ narrative, span }: Written): ReadonlyArray<Episode> => {
  const { episode } = Narrative.split(narrative);
  return span && episode ? [{ ...span, text: episode }] : [];
};

/** The episodes of the compaction `id`, and of those that it builds on. */
const episodesOf = (written: ReadonlyMap<string, Written>, id: string | null | undefined): ReadonlyArray<Episode> => {
  const chain = new Set<Written>();
  for (
    let at = written.get(id ?? "");
    at && !chain.has(at);
    at = at.earlier ? undefined : written.get(at.follows ?? "")
  )
    chain.add(at);
  return [...chain].toReversed().flatMap((each) => [...(each.earlier ?? []), ...ownEpisode(each)]);
};

export const writtenIn = (branch: Branch, compaction: CompactionEntry | undefined): Written | undefined =>
  compaction && writtenOn(branch).get(compaction.id);

/** What a new compaction stores, for a `summary` of everything from `previous` up to the entry `cut`. */
export const after = (
  branch: Branch,
  previous: CompactionEntry | undefined,
  summary: Summary,
  cut: string,
): Written => {
  const messages = branch
    .slice(
      0,
      branch.findIndex(({ id }) => id === cut),
    )
    .filter(({ type }) => type === "message");
  const from = writtenIn(branch, previous)?.uncoveredFrom ?? previous?.firstKeptEntryId ?? messages[0]?.id ?? cut;
  const narrative = Forgotten.filterOn(branch)(summary.narrative.text);
  return summary.rung === "offline"
    ? { narrative, uncoveredFrom: from }
    : { narrative, span: { from, to: messages.at(-1)?.id ?? from } };
};

/** The notes that a compaction holding `own` shows. Without `follows`, it is about to be added to `branch`. */
export const of = (branch: Branch, own: Written | undefined): Notes =>
  own
    ? {
        state: Narrative.split(own.narrative).state,
        episodes: [
          ...(own.earlier ??
            episodesOf(writtenOn(branch), own.follows === undefined ? branch.findLast(isCompaction)?.id : own.follows)),
          ...ownEpisode(own),
        ],
      }
    : { state: "", episodes: [] };

/** The id by which `recall_history` opens the episode at `index`. */
export const episodeId = (index: number): string => `episode-${index + 1}`;
