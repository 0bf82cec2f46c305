/**
 * Renders the text that replaces the summarized history: the latest request, the notes, the pins, the conversation in
 * order with the work folded into it, and lists of files and names.
 *
 * The parts claim the budget in turn: the request, the pins, the current items, the user's typed messages, the state, the
 * episodes, the user's pastes, and last the answers and the work. Each later part has a floor that earlier ones leave it.
 * Words that an early compaction promised to keep are never shortened, and the budget grows for them if it must.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { present } from "../Format.ts";
import { RECALL_TOOL } from "../Names.ts";
import * as Branch from "../session/Branch.ts";
import type { Line } from "../session/Branch.ts";
import * as Stored from "../session/Stored.ts";
import { escapeClosers, fit, paragraphs, quote } from "../Text.ts";
import { type Counter, fairShare, sum } from "../Tokens.ts";
import * as Forgotten from "../visibility/Forgotten.ts";
import * as Conversation from "./Conversation.ts";
import { isUsersInput, type Item } from "./Conversation.ts";
import * as Episodes from "./Episodes.ts";
import * as Notes from "./Notes.ts";
import { inert, type Reader, type Row, type Section, type Tally } from "./Quoting.ts";
import * as Repeats from "./Repeats.ts";
import * as Talk from "./Talk.ts";
import * as Work from "./work/Work.ts";

export interface Layout extends Reader {
  readonly maxRequestChars: number;
  readonly budget: number;
  /** If the promised words take more tokens than this, the window has no room for the promise. */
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

/** Shares of the budget that these parts get, if they need them, however much the parts with an earlier claim want. */
const FLOORS = {
  pins: Stored.MAX_PINS_SHARE + 0.03,
  current: 0.08,
  typed: 0.1,
  state: 0.12,
  episodes: 0.12,
  rest: 0.15,
} as const;
type Claim = keyof typeof FLOORS;

/** The most of the budget that the current items take, and that promised words take before the budget grows. */
const CURRENT_SHARE = 0.3;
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
  const words = Talk.sized(Repeats.once(older.filter(isUsersInput), shown), reader);
  const sizeOf = (some: ReadonlyArray<Talk.Sized>): number => sum(some, ({ size }) => size);
  const [promised, unpromised] = [words.filter((each) => each.isPromised), words.filter((each) => !each.isPromised)];
  const promisedRequest = sum(shown, (item) => (item.isPromised && item.at < end ? count(Talk.block(item)) : 0));
  const promisedTokens = sizeOf(promised) + promisedRequest;
  if (promisedTokens > layout.maxPromised) return render(withoutPromises(contents), layout);

  const currentWithin = (room: number): ReturnType<typeof Talk.current> =>
    Talk.current(items.filter(isCurrent), Math.min(room, budget * CURRENT_SHARE), reader);
  const answers = older.filter(({ type }) => type === "answer");
  const notices = older.filter(({ type }) => type === "extension");
  const work = Work.prepare(contents.work, reader);
  const forAnswers = Talk.tokensOf(Talk.answers(answers, Infinity, reader).rows, reader);
  const forNotices = Talk.tokensOf(Talk.notices(notices, MAX_NOTICE_TOKENS, reader), reader);
  const newestEpisode = Episodes.render(notes.episodes.slice(-1), Infinity, reader);
  const wanted: Record<Claim, number> = {
    pins: count(pinSection(contents.pins, Infinity, count).text) + 10 * contents.pins.length,
    current: Talk.tokensOf(currentWithin(Infinity).rows, reader),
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
  /** What is left for `claim` once each later part has its floor. */
  const roomFor = (claim: Claim | "request"): number => {
    const claims = Object.keys(FLOORS) as ReadonlyArray<Claim>;
    const later = claims.slice(claims.findIndex((each) => each === claim) + 1);
    return left - sum(later, (each) => Math.min(wanted[each], budget * FLOORS[each]));
  };
  /** What is left for episodes or pastes once the answers and the work have their share, but at least `floor`. */
  const spare = (floor: number): number =>
    Math.max(left - Math.min(wanted.rest, budget * REST_SHARE), Math.min(floor, roomFor("episodes")));

  // Past half of the budget a request is mostly a paste, and yields to all that the other parts want.
  const unwanted = left - sum(Object.values(wanted), (tokens) => tokens);
  const request = requestWithin(Math.min(roomFor("request"), Math.max(budget / 2, unwanted)));
  left -= count(request.text) - promisedRequest;
  const pins = pinSection(contents.pins, roomFor("pins"), count);
  left -= count(pins.text);
  const current = currentWithin(roomFor("current"));
  left -= Talk.tokensOf(current.rows, reader);
  const typed = Talk.typed(unpromised, roomFor("typed"));
  left -= sizeOf(typed);
  const state = notes.state && fit(inert(notes.state), roomFor("state"), count);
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
      ...(state === inert(notes.state) ? [] : ["the middle of the state"]),
    ],
    warnings: present([pins.cut, "pin"]).map(
      (what) =>
        `This model's window is too small for all pins, so the model sees only the start and end of ${what}. Unpin some, or use a larger model.`,
    ),
  };
};

// Everything that a checkpoint would hold if it had room. It is read from the branch each time, so nothing decays from
// one compaction to the next. Its texts are whole, so that secrets can be taken out before anything is clipped.

export interface Contents {
  readonly conversation: Conversation.Conversation;
  /** How many of the lines leave the context. */
  readonly end: number;
  readonly notes: Notes.Notes;
  /** Whether the notes stop short of the cut. */
  readonly provisional: boolean;
  readonly pins: ReadonlyArray<string>;
  readonly work: Work.Work;
}

/** For a cut before the entry `cut`, or after all of `lines`. Paths are given relative to `cwd`. */
export const contentsOf = (
  branch: ReadonlyArray<SessionEntry>,
  lines: ReadonlyArray<Line>,
  cut: string | undefined,
  written: Notes.Written | undefined,
  cwd: string,
): Contents => {
  const end = cut === undefined ? lines.length : Branch.splitAt(branch, lines, cut)[0].length;
  // Pins, and words from other branches and sessions, do not come from `lines`, which alone have been filtered.
  return Forgotten.filterOn(branch)({
    conversation: Conversation.of(branch, lines, end, written?.whole),
    end,
    notes: Notes.of(branch, written, lines),
    provisional: written?.uncoveredFrom !== undefined,
    pins: Stored.pinsOn(branch),
    work: Work.of(branch, lines, end, cwd),
  });
};
