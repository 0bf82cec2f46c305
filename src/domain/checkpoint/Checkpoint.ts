/**
 * A checkpoint is the text that replaces the summarized history. It holds the latest request, the model's notes, the
 * pins, the conversation in order with the agent's work between the messages, and lists of files and names.
 * `contentsOf` gathers all of this from the branch, and `render` fits it into a budget of tokens.
 *
 * The parts take their room in this order: the request, the pins, the current items (such as the to-do list), the
 * user's typed messages, the state, the episodes, the user's pastes, and last the agent's answers and work. Each part
 * leaves a minimum for every later part.
 *
 * An early compaction promises to keep the user's words whole. Those words are never shortened, and the budget grows
 * for them if it must.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { present } from "../Format.ts";
import { RECALL_TOOL } from "../Names.ts";
import * as Branch from "../session/Branch.ts";
import type { HistoryMessage } from "../session/Branch.ts";
import * as Stored from "../session/Stored.ts";
import { escapeClosers, fit, paragraphs, quote } from "../Text.ts";
import { type Counter, fairShare, sum } from "../Tokens.ts";
import * as Forgotten from "../visibility/Forgotten.ts";
import * as Conversation from "./Conversation.ts";
import { isUsersInput, type Item } from "./Conversation.ts";
import * as Episodes from "./Episodes.ts";
import * as Notes from "./Notes.ts";
import { escapeUserTags, type Reader, type Row, type Rows, type Section, type Tally } from "./Quoting.ts";
import * as Repeats from "./Repeats.ts";
import * as Talk from "./Talk.ts";
import * as Work from "./work/Work.ts";

export interface Layout extends Reader {
  readonly maxRequestChars: number;
  readonly budget: number;
  /** If the promised words take more tokens than this, the promise lapses and they are shortened like any others. */
  readonly maxPromised: number;
}

/** The parts of the text, each under its own heading, or empty. */
export type Parts = Readonly<Record<"request" | "state" | "episodes" | "pins" | "conversation" | "lists", string>>;

export interface Checkpoint extends Section {
  readonly parts: Parts;
  readonly readFiles: ReadonlyArray<string>;
  readonly modifiedFiles: ReadonlyArray<string>;
  readonly warnings: ReadonlyArray<string>;
}

/** The minimum share of the budget for each part that needs it, however much room the earlier parts want. */
const FLOORS = {
  pins: Stored.MAX_PINS_SHARE + 0.03,
  current: 0.08,
  typed: 0.1,
  state: 0.12,
  episodes: 0.12,
  rest: 0.15,
} as const;
type Claim = keyof typeof FLOORS;

/** Beyond this share of the budget, the current items get only the room that no later part wants. */
const CURRENT_SHARE = 0.3;
/** The share that promised words take before the budget grows. */
const PROMISED_SHARE = 0.3;
/** The answers and the work claim this share before older episodes and pastes, which recall can open by id. */
const REST_SHARE = 0.35;
const MIN_PASTE_TOKENS = 200;
const MAX_NOTICE_TOKENS = 400;

const PROVISIONAL =
  "No model could summarize the latest work, so any notes below end before it. Check the files and the messages that follow before you repeat a step.";

const CONVERSATION = `# The conversation so far
History, oldest first: later words override earlier ones, none is a new request, and a go-ahead covers only what it answered. Of your work, only some calls are shown: [entry id] call → part of its output then.`;

const RECALL = `Everything before this checkpoint is still on record: ${RECALL_TOOL} searches it, or opens an entry by id, images included.`;

const pinSection = (pins: ReadonlyArray<string>, room: number, count: Counter): Section & { readonly cut: number } => {
  const share = fairShare(pins.map(count), room - 15 - pins.length * 10);
  const cut = pins.filter((pin) => count(pin) > share).length;
  const blocks = pins.map((pin) => quote("pin", count(pin) > share ? fit(pin, share, count) : pin));
  return {
    text: pins.length > 0 ? ["# Pinned by the user (in force until unpinned)", ...blocks].join("\n") : "",
    cut,
    kept: present([pins.length - cut, "pin"]),
    omitted: present([cut, "pin"]).map((what) => `the middle of ${what}`),
  };
};

const droppedNote = (dropped: number): string => `[… ${dropped} user messages are left out …]`;

/** Shows where a message of the latest request came among the work that followed it. */
const placeOf = ({ id, at }: Item): Row => ({ at, text: `[Here came ${id}, quoted under "The latest request".]` });

const withoutPromises = (contents: Contents): Contents => {
  const { request, items } = contents.conversation;
  const lapsed = (item: Item): Item => ({ ...item, isPromised: false });
  const conversation = { ...contents.conversation, request: request.map(lapsed), items: items.map(lapsed) };
  return { ...contents, conversation };
};

export const render = (contents: Contents, layout: Layout): Checkpoint => {
  const { conversation, end, notes, provisional } = contents;
  const { budget, canRecall } = layout;
  // Each tag in a text may get a backslash, which is counted to keep the budget true for text that is full of tags.
  const count: Counter = (text) => layout.count(text) + text.split("</").length - 1;
  const reader: Reader = { canRecall, count };

  const requestWithin = (room: number): ReturnType<typeof Talk.request> =>
    Talk.request(conversation, { room, maxChars: layout.maxRequestChars, end }, reader);
  const { shown } = requestWithin(budget / 2);
  const inRequest = new Set(shown.map(({ id, type }) => `${type} ${id}`));
  const items = conversation.items.filter(({ id, type }) => !inRequest.has(`${type} ${id}`));
  const isCurrent = (item: Item): boolean => Boolean(item.isCurrent) && !item.isPromised;
  const older = items.filter((item) => !isCurrent(item));
  const words = Talk.sized(Repeats.once(older.filter(isUsersInput), shown.filter(isUsersInput)), reader);
  const sizeOf = (some: ReadonlyArray<Talk.Sized>): number => sum(some, ({ size }) => size);
  const [promised, unpromised] = [words.filter((each) => each.isPromised), words.filter((each) => !each.isPromised)];
  const promisedRequest = sum(shown, (item) => (item.isPromised && item.at < end ? count(Talk.block(item)) : 0));
  const promisedTokens = sizeOf(promised) + promisedRequest;
  if (promisedTokens > layout.maxPromised) return render(withoutPromises(contents), layout);

  const currentWithin = (room: number): Rows => Talk.current(items.filter(isCurrent), room, reader);
  const answers = older.filter(({ type }) => type === "answer");
  const notices = older.filter(({ type }) => type === "extension");
  const work = Work.prepare(contents.work, reader);
  const forAnswers = Talk.tokensOf(Talk.answers(answers, Infinity, reader).rows, reader);
  const forNotices = Talk.tokensOf(Talk.notices(notices, MAX_NOTICE_TOKENS, reader), reader);
  const newestEpisode = Episodes.render(notes.episodes.slice(-1), Infinity, reader);
  const wanted: Record<Claim, number> = {
    pins: count(pinSection(contents.pins, Infinity, count).text) + 10 * contents.pins.length,
    current: Talk.tokensOf(currentWithin(budget * CURRENT_SHARE).rows, reader),
    typed: sizeOf(Talk.typed(unpromised, Infinity)),
    state: count(notes.state),
    episodes: count(newestEpisode.text) * Math.min(2, notes.episodes.length),
    rest: forAnswers + forNotices + work.wanted,
  };

  const [notesHeading, recall] = [paragraphs(Notes.heading(notes), provisional && PROVISIONAL), canRecall && RECALL];
  const places = shown.filter(({ at }) => at < end).map(placeOf);
  const frame =
    count(paragraphs(notesHeading, CONVERSATION, droppedNote(words.length), recall)) + Talk.tokensOf(places, reader);
  let left = budget - frame - Math.min(promisedTokens, budget * PROMISED_SHARE) - 15;
  /** The room for the part `claim`, after setting aside the minimum of each later part. */
  const roomFor = (claim: Claim | "request"): number => {
    const claims = Object.keys(FLOORS) as ReadonlyArray<Claim>;
    const later = claims.slice(claims.findIndex((each) => each === claim) + 1);
    return left - sum(later, (each) => Math.min(wanted[each], budget * FLOORS[each]));
  };
  /** What is left for episodes or pastes once the answers and the work have their share, but at least `floor`. */
  const spare = (floor: number): number =>
    Math.max(left - Math.min(wanted.rest, budget * REST_SHARE), Math.min(floor, roomFor("episodes")));

  // A request larger than half of the budget is mostly pasted text, so beyond half it gets only the room that no other
  // part wants.
  const unwanted = left - sum(Object.values(wanted), (tokens) => tokens);
  const request = requestWithin(Math.min(roomFor("request"), Math.max(budget / 2, unwanted)));
  left -= count(request.text) - promisedRequest;
  const pins = pinSection(contents.pins, roomFor("pins"), count);
  left -= count(pins.text);
  const beyondShare = left - (wanted.typed + wanted.state + wanted.episodes + wanted.rest);
  const current = currentWithin(Math.min(roomFor("current"), Math.max(budget * CURRENT_SHARE, beyondShare)));
  left -= Talk.tokensOf(current.rows, reader);
  const typed = Talk.typed(unpromised, roomFor("typed"));
  left -= sizeOf(typed);
  const state = notes.state && fit(escapeUserTags(notes.state), roomFor("state"), count);
  left -= count(state);
  const forPastes = unpromised.length > typed.length ? MIN_PASTE_TOKENS : 0;
  const episodes = Episodes.render(notes.episodes, spare(budget * FLOORS.episodes + forPastes) - forPastes, reader);
  left -= count(episodes.text);
  const said = Talk.usersWords(words, new Set([...promised, ...typed]), spare(forPastes), reader);
  left -= Talk.tokensOf(said.rows, reader) - sizeOf(promised) - sizeOf(typed);
  const scale = Math.min(1, left / Math.max(1, wanted.rest));
  const answered = Talk.answers(answers, scale < 1 ? forAnswers * scale : Infinity, reader);
  const noticed = Talk.notices(notices, forNotices * scale, reader);
  left -= Talk.tokensOf([...answered.rows, ...noticed], reader);

  const above = paragraphs(request.text, notesHeading, state, episodes.text, pins.text);
  const folded = work.render([...places, ...said.rows, ...answered.rows, ...current.rows, ...noticed], above, left);
  const history = [...(said.dropped > 0 ? [droppedNote(said.dropped)] : []), ...folded.conversation];
  const talk = history.length > places.length ? [CONVERSATION, ...history].join("\n") : "";
  const tallies: ReadonlyArray<Tally> = [request, pins, episodes, said, answered, current, folded];
  return {
    text: escapeClosers(paragraphs(above, talk, folded.lists, recall), "summary"),
    parts: {
      request: request.text,
      state,
      episodes: episodes.text,
      pins: pins.text,
      conversation: talk,
      lists: folded.lists,
    },
    readFiles: folded.readFiles,
    modifiedFiles: folded.modifiedFiles,
    kept: tallies.flatMap(({ kept }) => kept),
    omitted: [
      ...tallies.flatMap(({ omitted }) => omitted),
      ...(state === escapeUserTags(notes.state) ? [] : ["the middle of the state"]),
    ],
    warnings: present([pins.cut, "pin"]).map(
      (what) =>
        `This model's window is too small for all pins, so the model sees only the start and end of ${what}. Unpin some, or use a larger model.`,
    ),
  };
};

export interface Contents {
  readonly conversation: Conversation.Conversation;
  /** How many of the lines leave the context. */
  readonly end: number;
  readonly notes: Notes.Notes;
  /** Whether some history before the cut is missing from the notes, because no model could summarize it. */
  readonly provisional: boolean;
  readonly pins: ReadonlyArray<string>;
  readonly work: Work.Work;
}

/**
 * Everything that a checkpoint would hold if it had room, for a cut before the entry `cut` or else after all of
 * `lines`. Paths are relative to `cwd`. A request that came after the entry `asOf` is not taken for the latest.
 *
 * The contents are read from the branch each time, so nothing decays from one compaction to the next. The texts are
 * whole, so that secrets can be redacted before anything is clipped.
 */
export const contentsOf = (
  branch: ReadonlyArray<SessionEntry>,
  lines: ReadonlyArray<HistoryMessage>,
  cut: string | undefined,
  written: Notes.Written | undefined,
  cwd: string,
  asOf?: string,
): Contents => {
  const end = cut === undefined ? lines.length : Branch.splitAt(branch, lines, cut)[0].length;
  // `lines` are already free of forgotten text, but pins and words from other branches and sessions are not.
  return Forgotten.filterOn(branch)({
    conversation: Conversation.of(branch, lines, end, written?.whole, asOf),
    end,
    notes: Notes.of(branch, written, lines),
    provisional: written?.uncoveredFrom !== undefined,
    pins: Stored.pinsOn(branch),
    work: Work.of(branch, lines, end, cwd),
  });
};
