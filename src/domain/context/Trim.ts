/** `trimOldResults`: replaces old tool results with a pointer, in batches, since each edit breaks the prompt cache. */
import type { ContextEditEntryDraft } from "@earendil-works/pi-coding-agent";
import * as Prices from "../provider/Prices.ts";
import { trimmedTo } from "../session/Edits.ts";
import type { Model } from "../session/Models.ts";
import { UNSAVED } from "../session/Snapshot.ts";
import { isSkill, outcomeOf } from "../tools/KnownTools.ts";
import * as ToolUse from "../tools/ToolUse.ts";
import type { ContextSize, Item } from "./ContextSize.ts";

/** The newest this many tokens are spared, and a batch frees at least as many. */
const BATCH_TOKENS = 10_000;
const POINTER_TOKENS = 30;
const MIN_RESULT_TOKENS = 150;
/** The usual ratio of a cache write's price to a read's. It stands in for the time that a free model's cache saves. */
const TYPICAL_WRITE_TO_READ = 10;

/** The user's answers, to-do lists and skills still steer the work, however old they are. */
const isSpared = (use: ToolUse.ToolUse): boolean => {
  const outcome = outcomeOf(use);
  if (outcome.kind === "read") return outcome.paths.some(isSkill);
  return !use.caller || outcome.kind === "question" || outcome.kind === "todos" || /skill/i.test(use.tool);
};

/**
 * The edits of the next batch, if it is due. It is due when the cache is lost anyway, or when carrying the stale
 * results has cost more than refilling the cache would.
 */
export const plan = (
  { items }: ContextSize,
  model: Model,
  isCacheLost: boolean,
): ReadonlyArray<ContextEditEntryDraft> => {
  const uses = new Map(ToolUse.allIn(items).flatMap((use) => (use.by === "agent" ? [[use.id, use]] : [])));
  const stale: Array<Item> = [];
  // Walking back from the newest: the tokens after each item, and the requests that have carried it since it went
  // stale.
  const replies: Array<number> = [];
  let [after, freed, carried, rewritten, carriers] = [0, 0, 0, 0, 0];
  for (const item of items.toReversed()) {
    const { message, tokens } = item;
    while (after - (replies[carriers] ?? Infinity) >= BATCH_TOKENS) carriers++;
    if (message.role === "toolResult" && carriers > 0 && tokens >= MIN_RESULT_TOKENS && !item.id.startsWith(UNSAVED)) {
      const use = uses.get(item.id);
      if (use && !isSpared(use)) {
        stale.push(item);
        freed += tokens - POINTER_TOKENS;
        carried += (tokens - POINTER_TOKENS) * carriers;
        rewritten = after + tokens - freed;
      }
    }
    after += tokens;
    if (message.role === "assistant" && !item.predatesCompaction) replies.push(after);
  }
  const { read, write } = Prices.at(Prices.inForce(model, items), after);
  const isDue =
    freed >= BATCH_TOKENS &&
    (isCacheLost || carried >= rewritten * ((read > 0 ? write / read : TYPICAL_WRITE_TO_READ) - 1));
  return (isDue ? stale.toReversed() : []).map(({ id }) => ({
    type: "context_edit",
    targetId: id,
    replacement: { content: [{ type: "text", text: trimmedTo(id) }] },
  }));
};
