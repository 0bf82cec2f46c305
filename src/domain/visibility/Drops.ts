/**
 * The messages that the user has taken out with `/compaction drop`. A drop is an entry that names them, and the
 * messages stay in the session. Each is replaced by a pointer wherever the history is read:
 *
 * - `inContext` serves the measure of the context, and `inLines` serves checkpoints and summaries.
 * - `inMessages` serves the agent's requests and Pi's own summary, which get copies of the messages from Pi.
 * - Recall reads the branch `without` its drops, so it still finds and opens the originals.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import type { SessionBeforeCompactEvent, SessionBeforeTreeEvent, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Predicate from "effect/Predicate";
import { RECALL_TOOL } from "../Names.ts";
import type { HistoryMessage } from "../session/Branch.ts";
import { placesOf } from "../session/Copies.ts";
import { callsOf, messageIn } from "../session/Messages.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { allIn, dropIn } from "../session/Stored.ts";
import { slice } from "../Text.ts";
import { mayPlan } from "../tools/KnownTools.ts";
import * as ToolUse from "../tools/ToolUse.ts";

type Entries = ReadonlyArray<SessionEntry>;

/** The ids of the messages that are dropped at the end of `entries`. */
export const on = (entries: Entries): ReadonlySet<string> => {
  const dropped = new Set<string>();
  for (const drop of allIn(entries, dropIn)) {
    for (const id of drop.ids) {
      if (drop.dropped) dropped.add(id);
      else dropped.delete(id);
    }
  }
  return dropped;
};

/** `entries` as if nothing had been dropped. */
export const without = (entries: Entries): Entries => entries.filter((entry) => !dropIn(entry));

/** A path or a short command is kept whole, so that a call still says what it did. */
const MAX_ARGUMENT_CHARS = 200;
const KEPT_CHARS = 60;

/** An argument in short form. It keeps its type, because the model imitates its earlier calls. */
const shortened = (value: unknown): unknown => {
  if ((JSON.stringify(value) ?? "").length <= MAX_ARGUMENT_CHARS) return value;
  if (Predicate.isString(value)) return `${slice(value, 0, KEPT_CHARS)}[… dropped]`;
  return Array.isArray(value) ? [] : {};
};

const withShortArguments = <Call extends Partial<Pick<ToolCall, "arguments">>>(call: Call): Call => {
  const entries = Object.entries(call.arguments ?? {}).map(([key, value]) => [key, shortened(value)]);
  return { ...call, arguments: Object.fromEntries(entries) };
};

/**
 * What a dropped result keeps beside its text: how the call ended, the calls that it made, and a to-do list. The agent
 * is sent none of these, but a checkpoint reads from them what happened. Any other detail could repeat the text.
 */
const outcomeIn = (result: ToolResultMessage): Pick<ToolResultMessage, "details" | "nestedCalls"> => {
  const { details, failed, exitCode } = ToolUse.of(undefined, result);
  const { nestedCalls, toolName } = result;
  const calls = nestedCalls?.calls.map(({ error = "", ...call }) => ({
    ...withShortArguments(call),
    error: ToolUse.EXIT_STATUS.exec(error)?.[0] ?? "",
  }));
  const list = mayPlan(toolName) && (details as object);
  return {
    details: { ...list, success: !failed, ...(exitCode !== undefined && { exitCode }) },
    ...(nestedCalls && calls && { nestedCalls: { ...nestedCalls, calls } }),
  };
};

/** What stands in place of the text of the entry `id`. */
export const pointerTo = (id: string): string => `[The user dropped this message, entry ${id}.]`;

/**
 * `message` with only a pointer to the entry `id` for its text. A reply keeps its calls, since their results need them.
 */
const pointer = (message: AgentMessage, id: string, canRecall: boolean = false): AgentMessage => {
  const text = `${pointerTo(id)}${canRecall ? ` ${RECALL_TOOL} opens it by that id.` : ""}`;
  const content = [{ type: "text" as const, text }];
  if ("summary" in message) return { ...message, summary: text };
  switch (message.role) {
    case "bashExecution":
      return { ...message, command: String(shortened(message.command)), output: text, truncated: false };
    case "assistant":
      return { ...message, content: [...content, ...callsOf(message).map(withShortArguments)] };
    case "toolResult":
      return { ...message, ...outcomeIn(message), content };
    default:
      return { ...message, content };
  }
};

export const inLines = (lines: ReadonlyArray<HistoryMessage>, branch: Entries): ReadonlyArray<HistoryMessage> => {
  const dropped = on(branch);
  if (dropped.size === 0) return lines;
  return lines.map((line) => (dropped.has(line.id) ? { ...line, message: pointer(line.message, line.id) } : line));
};

/**
 * `context` with a pointer for each dropped message. A drop is stored after its messages, so the context holds every
 * drop that affects it.
 */
export const inContext = (context: Snapshot["context"]): Snapshot["context"] => {
  const dropped = on(context.map(({ sourceEntry }) => sourceEntry));
  if (dropped.size === 0) return context;
  return context.map((entry) => {
    const { id } = entry.sourceEntry;
    return dropped.has(id) ? { ...entry, messages: entry.messages.map((message) => pointer(message, id)) } : entry;
  });
};

/**
 * `messages`, which are copies of those in `entries`, with a pointer for each that is dropped. Providers sign a reply
 * together with its reasoning, so a dropped reply is passed off as another model's, whose signatures Pi leaves out.
 */
export const inMessages = (
  messages: ReadonlyArray<AgentMessage>,
  entries: Entries,
  canRecall: boolean,
): ReadonlyArray<AgentMessage> => {
  const dropped = on(entries);
  if (dropped.size === 0) return messages;
  const originals = entries.flatMap((entry) => {
    const message = messageIn(entry);
    return message ? { id: entry.id, message } : [];
  });
  const places = placesOf(
    originals.map(({ message }) => message),
    messages,
  );
  const ids = new Map(originals.map(({ id }, at) => [places[at], id]));
  return messages.map((message, at) => {
    const id = ids.get(at);
    if (id === undefined || !dropped.has(id)) return message;
    const short = pointer(message, id, canRecall);
    return short.role === "assistant" ? { ...short, model: `${short.model} (changed)` } : short;
  });
};

/** Pi writes its own summary from the very object that it shows the hook, so that object is changed. */
export const beforePisCompaction = ({ preparation }: SessionBeforeCompactEvent, branch: Entries): void => {
  const { messagesToSummarize, turnPrefixMessages } = preparation;
  const all = inMessages([...messagesToSummarize, ...turnPrefixMessages], branch, false);
  preparation.messagesToSummarize = all.slice(0, messagesToSummarize.length);
  preparation.turnPrefixMessages = all.slice(messagesToSummarize.length);
};

/** Pi writes its summary of a branch from the very array that it shows the hook, so that array is changed. */
export const beforePisBranchSummary = (
  { entriesToSummarize: entries }: SessionBeforeTreeEvent["preparation"],
  branch: Entries,
): void => {
  const dropped = on(branch);
  entries.forEach((entry, at) => {
    const message = dropped.has(entry.id) ? messageIn(entry) : undefined;
    if (message) entries[at] = { ...entry, type: "message", message: pointer(message, entry.id) };
  });
};
