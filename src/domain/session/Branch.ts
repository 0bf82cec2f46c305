/** The whole branch as the model was allowed to see it. Checkpoints, summaries and recall read nothing else. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { MessageType } from "../Names.ts";
import { foreignEdits } from "./Edits.ts";
import { imagesOf, isSent, textOf } from "./Messages.ts";

/** A message, and the id of its entry. */
export interface Line {
  readonly id: string;
  readonly message: AgentMessage;
}

const messageIn = (entry: SessionEntry): AgentMessage | undefined => {
  const timestamp = Date.parse(entry.timestamp);
  switch (entry.type) {
    case "message":
      return entry.message;
    case "custom_message":
      return {
        role: "custom",
        customType: entry.customType,
        content: entry.content,
        display: entry.display,
        timestamp,
      };
    case "branch_summary":
      return { role: "branchSummary", summary: entry.summary, fromId: entry.fromId, timestamp };
    default:
      return undefined;
  }
};

/** An edit replaces only the content, but a result's details and the errors of nested calls repeat it. */
const edited = (message: AgentMessage, content: unknown): AgentMessage => {
  const nested = message.role === "toolResult" ? message.nestedCalls : undefined;
  const nestedCalls = nested && { ...nested, calls: nested.calls.filter(({ status }) => status === "ok") };
  return { ...message, content, details: undefined, ...(nestedCalls && { nestedCalls }) } as AgentMessage;
};

/** Leaves out system messages, failed replies, `!!` commands, and whatever another extension edited away. */
export const visible = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<Line> => {
  const edits = new Map(foreignEdits(branch).map((edit) => [edit.targetId, edit.replacement]));
  return branch.flatMap((entry) => {
    const message = messageIn(entry);
    const replacement = edits.get(entry.id);
    if (!message || message.role === "system" || !isSent(message) || replacement === null) return [];
    return [{ id: entry.id, message: replacement ? edited(message, replacement.content) : message }];
  });
};

/** Splits `lines` before the entry `id`, which need not be one of them. */
export const splitAt = (
  branch: ReadonlyArray<SessionEntry>,
  lines: ReadonlyArray<Line>,
  id: string | undefined,
): readonly [before: ReadonlyArray<Line>, from: ReadonlyArray<Line>] => {
  const earlier = new Set(
    branch
      .slice(
        0,
        Math.max(
          0,
          branch.findIndex((entry) => entry.id === id),
        ),
      )
      .map((entry) => entry.id),
  );
  const at = lines.findLastIndex((line) => earlier.has(line.id)) + 1;
  return [lines.slice(0, at), lines.slice(at)];
};

/** Pins and continuations are bookkeeping. In a narrative, a pin would outlive its removal. */
export const isBookkeeping = ({ message }: Line): boolean =>
  message.role === "custom" &&
  (message.customType === MessageType.pin || message.customType === MessageType.continuation);

export interface Said {
  readonly id: string;
  readonly text: string;
  /** The file of the skill that the message invoked. */
  readonly skill?: string;
  /** How many images came with it. */
  readonly images?: number;
}

/** What the user typed. Pi stores `/skill:name words` with the skill's whole text in front, which is not theirs. */
export const said = ({ id, message }: Line): Said | undefined => {
  if (message.role !== "user") return undefined;
  const text = textOf(message);
  const images = imagesOf(message).length;
  if (text.trim() === "" && images === 0) return undefined;
  const base = { id, ...(images > 0 && { images }) };
  const [, name, skill] = /^<skill name="([^"]+)" location="([^"]+)">\n/.exec(text) ?? [];
  const end = text.search(/\n<\/skill>(?:\n\n|$)/);
  if (skill === undefined || end < 0) return { ...base, text };
  return { ...base, skill, text: `/skill:${name} ${text.slice(end + "\n</skill>".length).trimStart()}`.trimEnd() };
};
