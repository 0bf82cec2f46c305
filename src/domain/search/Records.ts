/** The history as `recall_history` searches and opens it. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ImageContent } from "@earendil-works/pi-ai";
import { RECALL_TOOL } from "../Names.ts";
import type { HistoryMessage } from "../session/Branch.ts";
import * as Messages from "../session/Messages.ts";
import { blocksOf, callsOf, imagesOf } from "../session/Messages.ts";
import type { Header } from "../session/SessionFile.ts";
import { type Episode, episodeId } from "../session/Stored.ts";
import * as Labels from "./Labels.ts";
import type * as Search from "./Search.ts";

export interface Record extends Search.Document {
  readonly id: string;
  readonly from: string;
  /** Its name in a list for the user, with the file or command that it belongs to. */
  readonly label: string;
  /** When it was written, in milliseconds. An episode has no time of its own. */
  readonly time?: number;
  readonly images: ReadonlyArray<ImageContent>;
  /** Present if it was read from a saved session, and not from the present branch. */
  readonly origin?: Origin;
}

export interface Origin {
  /** The name that the user gave the session. */
  readonly name: string | undefined;
  /** When the record was written. */
  readonly timestamp: string;
  /** Whether the user went back with `/tree` and left it behind. */
  readonly isAbandoned: boolean;
}

/** The outcome of a search of the history. */
export interface Found {
  /** Best first. */
  readonly hits: ReadonlyArray<Search.Hit<Record>>;
  /** How many records were read. */
  readonly searched: number;
  /** The file of a handed-off session that is gone, or "" if that session was never saved. */
  readonly lost: string | undefined;
  /** Other files that could not be read. */
  readonly unreadable: ReadonlyArray<string>;
}

/**
 * The id of a record in another session. It uses the end of the session's id, because the start is only a timestamp.
 */
export const idIn = (session: Header, id: string): string => `${session.id.slice(-8)}:${id}`;

/** The id that a record has within its own session. */
export const entryOf = (id: string): string => id.slice(id.indexOf(":") + 1);

export const namesSession = (id: string): boolean => id.includes(":");

/** The model can already see an entry that is in context, so an equal match that has left the context ranks higher. */
const IN_CONTEXT_WEIGHT = 0.85;

/** Removes the recall tool's own calls and results, which would match every repeated query. */
const withoutEchoes = (message: AgentMessage): AgentMessage => {
  if (message.role === "toolResult" && message.toolName === RECALL_TOOL) return { ...message, content: [] };
  if (message.role !== "assistant" || !callsOf(message).some(({ name }) => name === RECALL_TOOL)) return message;
  return {
    ...message,
    content: message.content.filter((block) => block.type !== "toolCall" || block.name !== RECALL_TOOL),
  };
};

/** The names that editing tools give to the text that they replace. */
const REPLACED = /^old(?:_?(?:text|str|string|content))?$/i;

/** `value` without the text that it replaces, which is added to `replaced`. */
const written = <A>(value: A, replaced: Array<string>): A => {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item: unknown) => written(item, replaced)) as A;
  const kept = Object.entries(value).flatMap(([key, item]) => {
    if (!REPLACED.test(key) || typeof item !== "string") return [[key, written(item, replaced)]];
    replaced.push(`${key}, which was replaced:\n${item}`.replaceAll("\n", "\n- "));
    return [];
  });
  return Object.fromEntries(kept) as A;
};

/**
 * The searchable text of a message. The old text of an edit comes after the new text, because a search shows the first
 * of equal passages. Each old line begins with a minus, as in a diff, so that no excerpt of it is mistaken for the
 * current text.
 */
const textOf = (message: AgentMessage): string => {
  const replaced: Array<string> = [];
  const content = blocksOf(message).map((block) => (block.type === "toolCall" ? written(block, replaced) : block));
  const body = Messages.body(replaced.length > 0 ? ({ ...message, content } as AgentMessage) : message);
  return [body, ...replaced].filter(Boolean).join("\n");
};

/** `inContext` holds the ids of the messages that the model still sees. */
export const ofLines = (
  lines: ReadonlyArray<HistoryMessage>,
  inContext: ReadonlySet<string>,
): ReadonlyArray<Record> => {
  const subjects = Labels.subjectsOf(lines);
  return lines.map(({ id, message: original }, at) => {
    const message = withoutEchoes(original);
    return {
      id,
      from: Messages.speaker(message),
      label: Labels.of(message, subjects[at] ?? ""),
      time: message.timestamp,
      text: textOf(message),
      images: imagesOf(message),
      weight: inContext.has(id) ? IN_CONTEXT_WEIGHT : 1,
    };
  });
};

export const ofEpisode = ({ from, to, text }: Episode, index: number): Record => ({
  id: episodeId(index),
  from: `summary of entries ${from} to ${to}`,
  label: "episode",
  text,
  images: [],
});
