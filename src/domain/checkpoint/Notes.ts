/**
 * What models have written about a branch: one state, which each summary rewrites, and an episode for each compaction,
 * which is kept for good. A compaction stores only its own episode, and names the compaction that it builds on.
 */
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Format from "../Format.ts";
import type { HistoryMessage } from "../session/Branch.ts";
import { body, isCompaction } from "../session/Messages.ts";
import {
  type Details,
  DETAILS_VERSION,
  detailsIn,
  type Episode,
  episodeId,
  type Rung,
  wordsIn,
} from "../session/Stored.ts";
import { paragraphs } from "../Text.ts";
import * as Forgotten from "../visibility/Forgotten.ts";
import * as Narrative from "./Narrative.ts";
import { escapeUserTags, wholeIn } from "./Quoting.ts";

/** The part of a compaction's details from which its checkpoint can be rendered again. */
export type Written = Pick<Details, "narrative" | "asOf" | "span" | "follows" | "earlier" | "uncoveredFrom" | "whole">;

export interface Notes {
  readonly state: string;
  /** Oldest first. */
  readonly episodes: ReadonlyArray<Episode>;
  /** The last message that the state's writer had seen, if that is known. */
  readonly lastSeen?: { readonly id: string; readonly text: string } | undefined;
}

type Branch = ReadonlyArray<SessionEntry>;

const isMessage = ({ type }: SessionEntry): boolean => type === "message";

/** What a walk along a branch has found so far. */
interface Walk {
  /** The notes of each compaction so far, by the compaction's id. */
  readonly written: Map<string, Written>;
  readonly branch: Branch;
  readonly firstMessage: string;
  previous?: CompactionEntry;
  lastOwn?: string;
}

/** The notes of the next compaction on a walk, whoever wrote it and in whichever format. */
const read = (entry: CompactionEntry, details: Details | undefined, walk: Walk): Written => {
  const { written, branch, firstMessage, previous, lastOwn } = walk;
  const follows = previous?.id ?? null;
  if (details?.version === DETAILS_VERSION) {
    const { narrative, asOf, span, earlier, uncoveredFrom, whole } = details;
    return {
      narrative,
      follows: details.follows === undefined ? follows : details.follows,
      ...(asOf && { asOf }),
      ...(span && { span }),
      ...(earlier && { earlier }),
      ...(uncoveredFrom && { uncoveredFrom }),
      ...(whole && { whole }),
    };
  }
  const firstKept = branch.find(({ id }) => id === entry.firstKeptEntryId);
  const span = { from: firstMessage, to: firstKept?.parentId ?? firstMessage };
  if (details) {
    // A format 1 narrative was rewritten each time, so it alone tells of everything before it.
    const narrative = Narrative.withProgress(details.narrative, details.turn);
    const { uncoveredFrom } = details;
    return { narrative, span, follows, earlier: [], ...(uncoveredFrom && { uncoveredFrom }) };
  }
  // A summary that Pi wrote covers the whole session, so it replaces Pi's earlier summaries. An empty one leaves its
  // span for the next summary.
  const narrative = Narrative.withoutFileLists(entry.summary);
  const gap = written.get(follows ?? "")?.uncoveredFrom;
  return narrative
    ? { narrative, span, follows, earlier: episodesOf(written, lastOwn), ...(gap && { uncoveredFrom: gap }) }
    : { narrative, follows, uncoveredFrom: gap ?? previous?.firstKeptEntryId ?? firstMessage };
};

/** The notes of each compaction on `branch`, by its id. */
const writtenOn = (branch: Branch): ReadonlyMap<string, Written> => {
  const forget = Forgotten.filterOn(branch);
  const walk: Walk = { written: new Map(), branch, firstMessage: branch.find(isMessage)?.id ?? "" };
  for (const entry of branch.filter(isCompaction)) {
    const details = detailsIn(entry);
    walk.written.set(entry.id, forget(read(entry, details, walk)));
    walk.previous = entry;
    if (details) walk.lastOwn = entry.id;
  }
  return walk.written;
};

/**
 * Every checkpoint needs the episodes of all the compactions before it, so each narrative is split only once. The
 * key is the span that is stored beside the narrative.
 */
const episodeTexts = new WeakMap<object, { readonly narrative: string; readonly text: string }>();

const ownEpisode = ({ narrative, span }: Written): ReadonlyArray<Episode> => {
  if (!span) return [];
  const known = episodeTexts.get(span);
  const text = known?.narrative === narrative ? known.text : Narrative.split(narrative).episode;
  episodeTexts.set(span, { narrative, text });
  return text ? [{ ...span, text }] : [];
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

/** The user's inputs that the model sees whole: those that `previous` kept in the context, and those that it quotes. */
const seenWhole = (branch: Branch, previous: CompactionEntry | undefined): NonNullable<Written["whole"]> => {
  if (!previous) return { from: branch[0]?.id ?? "", ids: [] };
  const beside = branch.map(wordsIn).findLast((words) => words?.id === previous.id);
  const isOnBranch = branch.some(({ id }) => id === previous.firstKeptEntryId);
  return { from: isOnBranch ? previous.firstKeptEntryId : previous.id, ids: wholeIn(beside?.text ?? previous.summary) };
};

/**
 * What a new compaction stores, for a `summary` of everything from `previous` up to the entry `cut`. An early
 * compaction was not forced by the window, so it also records which of the user's inputs must stay whole.
 */
export const after = (
  branch: Branch,
  previous: CompactionEntry | undefined,
  summary: { readonly rung: Rung; readonly narrative: Narrative.Narrative; readonly asOf?: string | undefined },
  cut: string,
  isEarly: boolean = false,
): Written => {
  const leaving = branch.slice(
    0,
    branch.findLastIndex(({ id }) => id === cut),
  );
  const before = writtenIn(branch, previous);
  const from = before?.uncoveredFrom ?? previous?.firstKeptEntryId ?? leaving.find(isMessage)?.id ?? cut;
  const narrative = Forgotten.filterOn(branch)(summary.narrative.text);
  // An offline checkpoint repeats the state before it.
  const [asOf, covered] =
    summary.rung === "offline"
      ? [before?.asOf, { uncoveredFrom: from }]
      : [summary.asOf, { span: { from, to: leaving.findLast(isMessage)?.id ?? from } }];
  const whole = isEarly && (before?.whole ?? seenWhole(branch, previous));
  return { narrative, ...(asOf && { asOf }), ...covered, ...(whole && { whole }) };
};

const messageAt = (lines: ReadonlyArray<HistoryMessage>, id: string | undefined): Notes["lastSeen"] => {
  const line = lines.findLast((each) => each.id === id);
  return line && { id: line.id, text: body(line.message) };
};

/**
 * The notes of the compaction that stores `own`. If `own` has no `follows`, that compaction is about to be added to
 * `branch`. The last message that the writer saw is looked up in `lines`.
 */
export const of = (branch: Branch, own: Written | undefined, lines: ReadonlyArray<HistoryMessage> = []): Notes =>
  own
    ? {
        state: Narrative.split(own.narrative).state,
        episodes: [
          ...(own.earlier ??
            episodesOf(writtenOn(branch), own.follows === undefined ? branch.findLast(isCompaction)?.id : own.follows)),
          ...ownEpisode(own),
        ],
        lastSeen: messageAt(lines, own.asOf),
      }
    : { state: "", episodes: [] };

const OPENING_CHARS = 80;

/**
 * The heading of the notes in a checkpoint. It quotes the start of the last message that the notes cover, because the
 * model sees no ids on its messages.
 */
export const heading = ({ state, episodes, lastSeen }: Notes): string => {
  if (!state && episodes.length === 0) return "";
  const moment = lastSeen
    ? `the message that begins ${escapeUserTags(JSON.stringify(Format.brief(lastSeen.text, OPENING_CHARS)))} (entry ${lastSeen.id})`
    : "an earlier point in the conversation";
  return `# Notes\nThese notes hold as of ${moment}. Later messages outrank them, episodes included: a next step may be done by now, or a decision reversed.`;
};

// --- The notes as one text that the user can edit ---

const MARKER = /^# episode-(\d+)\b.*$/m;

export const toText = ({ state, episodes }: Notes): string =>
  paragraphs(state, ...episodes.map(({ text }, index) => `# ${episodeId(index)}\n${text}`));

const HEADING = new RegExp(`^## (?:${Object.keys(Narrative.SECTIONS).join("|")}) *$`, "m");

/** Text above the first heading belongs to no section, so it opens Critical Context. */
const underHeadings = (head: string): string => {
  const first = head.search(HEADING);
  if (first === 0 || Narrative.split(head).state) return head;
  const sections = new Map(first < 0 ? [] : Narrative.sectionsOf(head.slice(first)));
  const loose = first < 0 ? head : head.slice(0, first).trim();
  return Narrative.join(sections.set("Critical Context", paragraphs(loose, sections.get("Critical Context"))));
};

/**
 * `written` with the notes from the edited `text`. An episode whose text was deleted is removed, and text under a new
 * episode heading is kept.
 */
export const fromText = (text: string, written: Written, { episodes }: Notes): Written => {
  const [head = "", ...marked] = text
    .replaceAll("\r\n", "\n")
    .split(MARKER)
    .map((piece) => piece.trim());
  const range = written.span ?? episodes.at(-1) ?? { from: "", to: "" };
  const edited = marked.flatMap((number, at) => {
    const { from, to } = episodes[Number(number) - 1] ?? range;
    return at % 2 === 0 && marked[at + 1] ? { from, to, text: marked[at + 1] ?? "" } : [];
  });
  // The newest episode shares one text with the state, where only the known headings tell them apart.
  const own = written.span && edited.at(-1)?.to === written.span.to ? edited.pop()?.text : undefined;
  const narrative = paragraphs(
    head && underHeadings(head),
    own && (own.startsWith("## Progress") || !head ? own : `## Progress\n${own}`),
  );
  return { ...written, narrative, earlier: edited, span: written.span ?? { from: range.from, to: range.to } };
};
