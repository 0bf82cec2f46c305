/**
 * Checkpoints and shortened messages point at the recall tool. In a run that lacks the tool, as under `--tools`, this
 * takes those pointers out of a request. Text that only looks like one, in a file or in the user's words, is left
 * as it is.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { RECALL_TOOL } from "../Names.ts";
import { identityOf } from "../session/Messages.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { mapText } from "../visibility/Replace.ts";
import { USERS_INPUT } from "./Quoting.ts";

const GAP = String.raw`\[… [^\n…]{0,200}${RECALL_TOOL}[^\n…]{0,200}…\]`;
const ADVICE = `^Everything before this checkpoint .*${RECALL_TOOL}.*$|: ${RECALL_TOOL} opens it whole`;
const GAPS = new RegExp(GAP, "g");
const PARTS = new RegExp(`${USERS_INPUT.source}|(${GAP})|${ADVICE}`, "gm");
const LEFT_OUT = "[… left out …]";

/** A gap that this extension left in the text of the entry `id` names that entry. */
const withoutGaps = (text: string, id: string): string =>
  text.replace(GAPS, (gap) => (gap.includes(`id "${id}"`) ? LEFT_OUT : gap));

const inCheckpoint = (text: string): string =>
  text.replace(PARTS, (part, _tag, inputId?: string, _input?: string, gap?: string) =>
    inputId ? withoutGaps(part, inputId) : gap ? LEFT_OUT : "",
  );

/** `messages` are copies of those in `context`. */
export const without = (
  messages: ReadonlyArray<AgentMessage>,
  context: Snapshot["context"],
): ReadonlyArray<AgentMessage> => {
  const targets = new Set(
    context.flatMap(({ sourceEntry: entry }) => (entry.type === "context_edit" ? entry.targetId : [])),
  );
  const edited = Map.groupBy(
    context.filter((each) => targets.has(each.sourceEntry.id) && each.messages[0]),
    (each) => identityOf(each.messages[0]!),
  );
  const changed = messages.map((message) => {
    if ("summary" in message)
      return message.summary.includes(RECALL_TOOL) ? { ...message, summary: inCheckpoint(message.summary) } : message;
    const ids = edited.get(identityOf(message))?.map(({ sourceEntry }) => sourceEntry.id);
    return ids ? mapText(message, (text) => ids.reduce(withoutGaps, text)) : message;
  });
  return changed.some((message, at) => message !== messages[at]) ? changed : messages;
};
