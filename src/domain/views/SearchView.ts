/** The text of `/compaction search` and `/compaction open`, and what recall says in the same words. */
import { basename } from "node:path";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { wordsBeside } from "../context/ContextSize.ts";
import * as Format from "../Format.ts";
import * as Labels from "../search/Labels.ts";
import type { Found, Origin, Record } from "../search/Records.ts";
import * as Messages from "../session/Messages.ts";
import { textOf } from "../session/Messages.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import type { Reach } from "../settings/Config.ts";
import { paragraphs, slice } from "../Text.ts";
import { sum } from "../Tokens.ts";
import * as Drops from "../visibility/Drops.ts";
import * as Forgotten from "../visibility/Forgotten.ts";
import type { Choice, Page } from "./Page.ts";

const HITS: { readonly [reach in Reach]: number } = { session: 6, project: 10 };
const EXCERPT_CHARS = 240;
const PAGE_CHARS = 4000;

export const wordsOf = (query: string): ReadonlyArray<string> => query.toLowerCase().split(/\s+/, 24);

/**
 * The offset in `passage` of the excerpt that holds most of the query's words, or -1 if it holds none. The excerpt
 * begins `margin` characters before one of those words.
 */
const focus = (passage: string, query: string, margin: number = 50): number => {
  const [text, words] = [passage.toLowerCase(), wordsOf(query)];
  const starts = words
    .map((word) => text.indexOf(word))
    .filter((at) => at >= 0)
    .map((at) => Math.max(0, at - margin));
  const held = (start: number): number =>
    sum(words, (word) => (text.slice(start, start + EXCERPT_CHARS).includes(word) ? word.length : 0));
  return starts.toSorted((a, b) => held(b) - held(a))[0] ?? -1;
};

/** The line of `passage` at which the query matched, or at most an excerpt's length of it. */
const matchIn = (passage: string, query: string): string =>
  slice(passage, focus(passage, query, 0))
    .trimStart()
    .slice(0, EXCERPT_CHARS)
    .split("\n", 1)
    .join("");

/** The local date. The Swedish locale is used because it writes a date as 2025-06-10. */
const dayOf = (time: string | number): string => new Date(time).toLocaleDateString("sv");

/** The date of a record, and whether it is on an abandoned branch. */
export const when = (origin: Origin): string =>
  `${dayOf(origin.timestamp)}${origin.isAbandoned ? ", on an abandoned branch" : ""}`;

/** Says in words whether the model still sees a passage of a record, such as "in context" or "dropped". */
export type Sight = (record: Record, passage: string) => string;

/**
 * The ids of the entries that `checkpoint` quotes, in a tag or on an action's line. Such a line has the id of a result,
 * and quotes its call too.
 */
const quotedIn = (checkpoint: string, branch: ReadonlyArray<SessionEntry>): ReadonlySet<string> => {
  const ids = new Set([...checkpoint.matchAll(/^(?:<[\w-]+ id="|\[)([\w-]+)["\]]/gm)].map(([, id = ""]) => id));
  let caller = "";
  for (const entry of branch) {
    if (Messages.replyIn(entry)) caller = entry.id;
    else if (ids.has(entry.id) && Messages.messageIn(entry)?.role === "toolResult") ids.add(caller);
  }
  return ids;
};

/**
 * Looks for the passage's text and not only for its entry, because a message can be in the context in a shortened form,
 * and a checkpoint can quote a message that has left the context. The text alone is not enough either, since a short
 * passage such as a file's name can be in the checkpoint for another reason.
 */
export const sightIn = ({ context, branch }: Snapshot): Sight => {
  const forget = Forgotten.filterOn(branch());
  const entries = new Map(context.map((entry) => [entry.sourceEntry.id, entry]));
  const dropped = Drops.on(branch());
  const [head] = context;
  const summary = head?.sourceEntry.type === "compaction" ? head.messages.at(-1) : undefined;
  const checkpoint = summary ? forget(paragraphs(textOf(summary), wordsBeside(context).get(summary))) : "";
  const quoted = quotedIn(checkpoint, branch());
  return ({ id, origin, time }, passage) => {
    if (origin) return "another session";
    if (dropped.has(id)) return "dropped";
    const entry = entries.get(id);
    const isEpisode = time === undefined;
    if (!entry)
      return (isEpisode || quoted.has(id)) && checkpoint.includes(passage.trim())
        ? "in the checkpoint"
        : "out of context";
    const isEdited = entry.sourceEntry.type === "message" && entry.messages[0] !== entry.sourceEntry.message;
    const shown = (): string =>
      forget(entry.messages)
        .map((message) => Messages.body(message))
        .join("\n");
    return !isEdited || shown().includes(passage) ? "in context" : "out of context";
  };
};

/** The local date and time of a record. */
const momentOf = ({ origin, time }: Record): string => {
  const date = new Date(origin?.timestamp ?? time ?? Number.NaN);
  return date.getTime() > 0 ? date.toLocaleString("sv").slice(0, -3) : "";
};

const source = (record: Record, sight: string): string => {
  const { label, origin } = record;
  const session = origin?.name ? `session "${Format.brief(origin.name, 40)}"` : sight;
  const parts = [momentOf(record), session, origin?.isAbandoned && "on an abandoned branch", Labels.fit(label, 80)];
  return parts.filter(Boolean).join(" · ");
};

/** Names the history that could not be searched, so that nobody concludes from a missing hit that it was never said. */
export const gaps = (lost: Found["lost"], unreadable: Found["unreadable"]): string =>
  paragraphs(
    lost !== undefined &&
      `The history from before a handoff is missing: ${lost ? `${lost} is gone or unreadable` : "that session was never saved"}. Only the checkpoint still tells of it.`,
    unreadable.length > 0 &&
      `${Format.counted(unreadable.length, "session")} could not be read: ${Format.brief(unreadable.map((file) => basename(file)).join(", "), 200)}`,
  );

export const hits = ({ hits: found, lost, unreadable }: Found, query: string, reach: Reach, sight: Sight): string => {
  const nothing = `Nothing ${reach === "project" ? "in this project's sessions" : "on this branch"} contains "${Format.brief(query, 60)}" or any word of it. Try other words, or a shorter piece.${reach === "project" ? "" : " /compaction search --all looks in the project's other sessions too."}`;
  const rows = found.slice(0, HITS[reach]).map(({ document, offset, excerpt }, index) => {
    const start = focus(excerpt, query);
    // A match in another spelling cannot be placed, so all of its passage is shown.
    const text = Format.brief(slice(excerpt, start), start < 0 ? excerpt.length : EXCERPT_CHARS);
    const at = offset + Math.max(0, start);
    return `${index + 1}. ${source(document, sight(document, matchIn(excerpt, query)))} · /compaction open ${document.id}${at > PAGE_CHARS / 2 ? ` ${at}` : ""}\n${at > 0 ? "…" : ""}${text}`;
  });
  return paragraphs(...rows, rows.length === 0 && nothing, gaps(lost, unreadable));
};

export const whole = (record: Record, offset: number, sight: string): Page => ({
  title: `${record.id} · ${source(record, sight)}`,
  text: record.text,
  offset,
});

/** Explains the mark at the start of each of the `choices`. */
export const LEGEND = "● the model sees it";

/** The hits as a list. A row is short, so its excerpt begins a word or two before the match. */
export const choices = ({ hits: found }: Found, query: string, sight: Sight, now: number): ReadonlyArray<Choice> =>
  found.map(({ document, offset, excerpt }) => {
    const start = Math.max(0, focus(excerpt, query, 16));
    const text = slice(excerpt, start);
    const seen = sight(document, matchIn(excerpt, query));
    const [moment, today] = [momentOf(document), dayOf(now)];
    // Today's hits need no date, and the others need no time.
    const stamp = moment.startsWith(today) ? moment.slice(today.length + 1) : moment.slice(0, today.length);
    return {
      label: `${seen.startsWith("in ") ? "●" : "○"} ${stamp} ${Labels.fit(document.label, 26)}`,
      excerpt: offset + start > 0 ? `…${start > 0 ? text.replace(/^\S{0,15}\s/, "") : text}` : text,
      page: whole(document, offset + start, seen),
    };
  });

export const page = (record: Record, offset: number, sight: string): string => {
  const { id, text } = record;
  const end = Math.min(text.length, offset + PAGE_CHARS);
  return paragraphs(
    whole(record, offset, sight).title,
    slice(text, offset, end),
    end < text.length && `For more: /compaction open ${id} ${end}`,
  );
};
