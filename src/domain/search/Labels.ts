/** Short names for messages, by which the user can tell them apart in a list. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";
import * as Predicate from "effect/Predicate";
import { brief } from "../Format.ts";
import type { HistoryMessage } from "../session/Branch.ts";
import { callsOf } from "../session/Messages.ts";

const MAX_CHARS = 200;
/** The arguments that say most about a call, best first. A call with none of them is named by its first string. */
const TELLING = ["command", "cmd", "pattern", "query", "path", "file_path", "url"];

const describe = ({ name, arguments: given }: ToolCall): string => {
  const args = Predicate.isObject(given) ? given : {};
  const subject = [...TELLING.map((key) => args[key]), ...Object.values(args)].find(Predicate.isString);
  // Some models begin every command by changing to the project's folder.
  return brief(`${name} ${subject?.replace(/^cd \S+ && /, "") ?? ""}`, MAX_CHARS);
};

const subjectOf = (message: AgentMessage, calls: ReadonlyMap<string, ToolCall>): string => {
  if (message.role === "bashExecution") return brief(`! ${message.command}`, MAX_CHARS);
  if (message.role !== "toolResult") return callsOf(message).map(describe).join(", ");
  const call = calls.get(message.toolCallId);
  return call ? describe(call) : message.toolName;
};

/**
 * For each of `lines`, the tool and the file or command that it belongs to, such as "read src/tax.js". It is empty for
 * a message that is neither a call nor a result.
 */
export const subjectsOf = (lines: ReadonlyArray<HistoryMessage>): ReadonlyArray<string> => {
  // Some providers give every call the same id, so a result belongs to the latest call with its id.
  const calls = new Map<string, ToolCall>();
  return lines.map(({ message }) => {
    for (const call of callsOf(message)) calls.set(call.id, call);
    return subjectOf(message, calls);
  });
};

const KINDS: Readonly<Partial<Record<AgentMessage["role"], string>>> = {
  user: "prompt",
  assistant: "reply",
  custom: "note",
  branchSummary: "branch summary",
};

/** The kind of a message, and its `subject` or else the start of its `text`. A result goes by its subject alone. */
export const of = (message: AgentMessage, subject: string, text: string = ""): string =>
  brief([KINDS[message.role], subject || text].filter(Boolean).join(": "), MAX_CHARS);

/** `label` in at most `chars` characters. The folders of its paths are removed first, since a file's name says more. */
export const fit = (label: string, chars: number): string =>
  brief(label.length > chars ? label.replace(/(?<!\S)\S{4,}(?=[\\/][^\s\\/])/g, "…") : label, chars);
