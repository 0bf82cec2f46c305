/** The whole branch as the model was allowed to see it. Checkpoints, summaries and recall read nothing else. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { HistoryMessage } from "../session/Branch.ts";
import { foreignEdits } from "../session/Edits.ts";
import { isSent, messageIn } from "../session/Messages.ts";
import { allIn, type Mask, maskIn } from "../session/Stored.ts";
import * as Drops from "./Drops.ts";
import * as Forgotten from "./Forgotten.ts";
import * as Masks from "./Masks.ts";

/** What the model was shown in place of each message that another extension changed, by the id of its entry. */
const shownOn = (branch: ReadonlyArray<SessionEntry>): ReadonlyMap<string, Mask["shown"]> => {
  const edits = new Set(foreignEdits(branch));
  // If a message has both an edit and a mask, the later one was made from the earlier, so the later one counts.
  const shown = new Map<string, Mask["shown"]>();
  // If a result was shortened before its first request, no masking hook has seen the removed part. So in a session with
  // masks that part stays hidden.
  const hasMasks = allIn(branch, maskIn).length > 0;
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

/**
 * Leaves out system messages, failed replies, `!!` commands, forgotten text, and whatever another extension hides.
 * A message that the user has dropped is a pointer.
 */
export const lines = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<HistoryMessage> => {
  const shown = shownOn(branch);
  const sent: Array<HistoryMessage> = [];
  for (const entry of branch) {
    const { id } = entry;
    const message = messageIn(entry);
    const fields = shown.get(id);
    if (message && message.role !== "system" && isSent(message) && fields !== null)
      sent.push({ id, message: fields ? Masks.showing(message, fields) : message });
  }
  return Forgotten.filterOn(branch)(Drops.inLines(sent, branch));
};
