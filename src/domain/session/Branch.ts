/** The whole branch as the model was allowed to see it. Checkpoints, summaries and recall read nothing else. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { memoize } from "effect/Function";
import { MessageType } from "../Names.ts";
import { foreignEdits } from "./Edits.ts";
import * as Entries from "./Entries.ts";
import * as Forgotten from "./Forgotten.ts";
import * as Incremental from "./Incremental.ts";
import * as Masks from "./Masks.ts";
import { imagesOf, isSent, messageIn, textOf } from "./Messages.ts";
import { type Mask, maskIn } from "./Stored.ts";

/** A message, and the id of its entry. */
export interface Line {
  readonly id: string;
  readonly message: AgentMessage;
}

/** The entry as one line, or none if the model is never sent it. It is the same object each time. */
const linesIn = memoize((entry: SessionEntry): ReadonlyArray<Line> => {
  const message = messageIn(entry);
  return message && message.role !== "system" && isSent(message) ? [{ id: entry.id, message }] : [];
});

const linesOn = Incremental.flatMap(linesIn);

/** What the model was shown in place of each message that another extension changed, by the id of its entry. */
const shownOn = (branch: ReadonlyArray<SessionEntry>): ReadonlyMap<string, Mask["shown"]> => {
  const edits = new Set(Entries.edits(branch).length > 0 ? foreignEdits(branch) : []);
  // Of an edit and a mask of the same message, the later one was made from the earlier.
  const shown = new Map<string, Mask["shown"]>();
  // Beside a hook that masks, what was cut from a result before it was ever sent has not been through that hook.
  const hasMasks = Entries.custom(branch).some(maskIn);
  const unsent = new Set<string>();
  for (const entry of hasMasks || edits.size > 0 ? branch : []) {
    const message = entry.type === "message" ? entry.message : undefined;
    if (message?.role === "assistant" && isSent(message)) unsent.clear();
    if (message?.role === "toolResult" && hasMasks) unsent.add(entry.id);
    const mask = maskIn(entry);
    if (mask) shown.set(mask.id, mask.shown);
    if (
      entry.type === "context_edit" &&
      (edits.has(entry) || (unsent.has(entry.targetId) && !shown.has(entry.targetId)))
    )
      shown.set(entry.targetId, entry.replacement);
  }
  return shown;
};

/** Leaves out system messages, failed replies, `!!` commands, forgotten text, and whatever another extension hides. */
export const visible = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<Line> => {
  const shown = shownOn(branch);
  const asShown = (line: Line): Line | ReadonlyArray<Line> => {
    const fields = shown.get(line.id);
    if (fields === undefined) return line;
    return fields ? { id: line.id, message: Masks.showing(line.message, fields) } : [];
  };
  const lines = linesOn(branch);
  return Forgotten.filterOn(branch)(shown.size > 0 ? lines.flatMap(asShown) : lines);
};

/** Results that are newer than the last reply have not been through other extensions' hooks, which might mask them. */
export const withoutUnsent = (lines: ReadonlyArray<Line>): ReadonlyArray<Line> =>
  lines.slice(0, lines.findLastIndex(({ message }) => message.role === "assistant") + 1);

/** Splits `lines` before the entry `id`, which need not be one of them. */
export const splitAt = (
  branch: ReadonlyArray<SessionEntry>,
  lines: ReadonlyArray<Line>,
  id: string | undefined,
): readonly [before: ReadonlyArray<Line>, from: ReadonlyArray<Line>] => {
  const from = branch.findLastIndex((entry) => entry.id === id);
  const later = new Set(branch.slice(Math.max(0, from)).map((entry) => entry.id));
  const at = lines.findLastIndex((line) => !later.has(line.id)) + 1;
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

export const allSaid: (lines: ReadonlyArray<Line>) => ReadonlyArray<Said> = Incremental.flatMap((line: Line) => {
  const words = said(line);
  return words ? [words] : [];
});

const indexOf = Incremental.fold<Line, Map<string, number>>(
  () => new Map(),
  (index, { id }, at) => void index.set(id, at),
);

/** Looks up where the line of an entry stands among `lines`. An entry with none comes after them all. */
export const positionsIn = (lines: ReadonlyArray<Line>): ((id: string) => number) => {
  const index = indexOf(lines);
  return (id) => Math.min(index.get(id) ?? Infinity, lines.length);
};
