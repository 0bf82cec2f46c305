/**
 * A branch is the path of entries from the session's root to its newest entry. Most of the domain reads a branch as a
 * list of `HistoryMessage`s, each of which is a whole message with the id of its entry.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { parseSkillBlock, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { MessageType } from "../Names.ts";
import { imagesOf, textOf } from "./Messages.ts";

/** A message, and the id of its entry. */
export interface HistoryMessage {
  readonly id: string;
  readonly message: AgentMessage;
}

/**
 * Leaves out everything after the last reply. No request has carried those messages yet, so other extensions' hooks
 * have had no chance to mask them.
 */
export const withoutUnsent = (lines: ReadonlyArray<HistoryMessage>): ReadonlyArray<HistoryMessage> =>
  lines.slice(0, lines.findLastIndex(({ message }) => message.role === "assistant") + 1);

/** Splits `lines` before the entry `id`, which need not be one of them. */
export const splitAt = (
  branch: ReadonlyArray<SessionEntry>,
  lines: ReadonlyArray<HistoryMessage>,
  id: string | undefined,
): readonly [before: ReadonlyArray<HistoryMessage>, from: ReadonlyArray<HistoryMessage>] => {
  const from = branch.findLastIndex((entry) => entry.id === id);
  const later = new Set(branch.slice(Math.max(0, from)).map((entry) => entry.id));
  const at = lines.findLastIndex((line) => !later.has(line.id)) + 1;
  return [lines.slice(0, at), lines.slice(at)];
};

/**
 * Whether the message is a pin notice or a continuation. A summary must not see these: a pin that was copied into the
 * notes would stay there after the user removed it.
 */
export const isBookkeeping = ({ message }: HistoryMessage): boolean =>
  message.role === "custom" &&
  (message.customType === MessageType.pin || message.customType === MessageType.continuation);

export interface Said {
  readonly id: string;
  readonly text: string;
  /** The file of the skill that the message invoked. */
  readonly skill?: string;
  /** The text of that skill. */
  readonly steps?: string;
  /** How many images came with it. */
  readonly images?: number;
}

/**
 * What the user typed. Pi stores `/skill:name words` with the skill's whole text in front, and that text is separated
 * here because the user did not write it.
 */
export const said = ({ id, message }: HistoryMessage): Said | undefined => {
  if (message.role !== "user") return undefined;
  const text = textOf(message);
  const images = imagesOf(message).length;
  if (text.trim() === "" && images === 0) return undefined;
  const base = { id, ...(images > 0 && { images }) };
  const block = parseSkillBlock(text);
  if (!block) return { ...base, text };
  const { name, location, content, userMessage = "" } = block;
  return { ...base, skill: location, steps: content, text: `/skill:${name} ${userMessage}`.trimEnd() };
};

export const allSaid = (lines: ReadonlyArray<HistoryMessage>): ReadonlyArray<Said> =>
  lines.filter(({ message }) => message.role === "user").flatMap((line) => said(line) ?? []);
