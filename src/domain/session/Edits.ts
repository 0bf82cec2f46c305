/**
 * A context edit is an entry that replaces or hides an earlier message in later requests. This extension's edits only
 * save room, so the original text may still be read. Another extension's edits may hide something on purpose.
 *
 * This module writes the pointers that this extension's edits leave behind, and tells the two kinds of edit apart.
 */
import type { ContextEditEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { RECALL_TOOL } from "../Names.ts";
import type { Block } from "./Messages.ts";
import { rescueIn } from "./Stored.ts";

export const IMAGE_PLACEHOLDER =
  "[An image was removed here to fit the request. Ask for it or read it again if you need it.]";

/** What an edit leaves in place of the text that it took from the entry `id`. It names the tool only if `canRecall`. */
export const pointerTo = (id: string, offset: number, canRecall: boolean): string =>
  canRecall
    ? `[… shortened to fit the context window. The rest: ${RECALL_TOOL} with id "${id}", offset ${offset} …]`
    : `[… shortened to fit the context window. The rest is left out of entry "${id}" …]`;

export const trimmedTo = (id: string): string =>
  `[… old output, trimmed. To see it again: ${RECALL_TOOL} with id "${id}" …]`;

export const withheldFrom = (id: string, calls: number, canRecall: boolean): string =>
  canRecall
    ? `[… ${calls} more calls ran but did not fit. Do not repeat them all at once: ${RECALL_TOOL} with id "${id}" lists them, and a query finds results …]`
    : `[… ${calls} more calls ran but did not fit, and are left out of entry "${id}". Do not repeat them all at once …]`;

const POINTER = new RegExp(
  String.raw`\n?\[… [^\n…]{0,80}(?:${RECALL_TOOL} with id|left out of entry) "[^"\n]{1,80}"[^\n…]{0,40}…\]\n?`,
  "g",
);

/**
 * Whether the entry shows that this extension removed something that the model may want to look up. The failed reply
 * that a retry hides does not count, because declaring the recall tool just for it would lose the prompt cache.
 */
export const pointsAtRecall = (entry: SessionEntry): boolean => {
  const rescue = rescueIn(entry);
  if (rescue) return rescue.edited.length > (rescue.retry ? 1 : 0);
  return entry.type === "context_edit" && textsIn(entry.replacement?.content).some((text) => text.search(POINTER) >= 0);
};

const stringsIn = (value: unknown): ReadonlyArray<string> => {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
};

/** The text and arguments of a message's content. */
export const textsIn = (content: unknown): ReadonlyArray<string> =>
  Array.isArray(content)
    ? content.flatMap((block: { text?: unknown; arguments?: unknown }) => stringsIn(block.text ?? block.arguments))
    : stringsIn(content);

/** Whether `after` is `before` with new pointers or placeholders in it, and nothing else added. */
const onlyShortens = (before: unknown, after: unknown): boolean => {
  const old = new Set(textsIn(before));
  const whole = textsIn(before).join("\n");
  const marksIn = (texts: ReadonlyArray<string>): ReadonlyArray<string> =>
    texts.flatMap((text) => (text === IMAGE_PLACEHOLDER ? [text] : (text.match(POINTER) ?? [])));
  const [was, is] = [marksIn(textsIn(before)), marksIn(textsIn(after))];
  const known = new Set(was);
  return (
    (is.length > was.length || is.some((mark) => !known.has(mark))) &&
    textsIn(after).every(
      (text) =>
        old.has(text) || text === IMAGE_PLACEHOLDER || text.split(POINTER).every((piece) => whole.includes(piece)),
    )
  );
};

const callIds = (content: unknown): ReadonlySet<string> =>
  new Set(Array.isArray(content) ? content.flatMap((block: Block) => (block.type === "toolCall" ? block.id : [])) : []);

/**
 * The context edits that other extensions made, in order. An edit is this extension's own if it only adds pointers, or
 * if a rescue entry names its target. The second test finds edits that leave no pointer, such as removed thinking.
 */
export const foreignEdits = (entries: ReadonlyArray<SessionEntry>): ReadonlyArray<ContextEditEntry> => {
  if (!entries.some(({ type }) => type === "context_edit")) return [];
  const contents = new Map<string, unknown>();
  const latest = new Map<string, ContextEditEntry>();
  const foreign = new Set<ContextEditEntry>();
  /** A result that is removed together with its call belongs to the edit that removed the call. */
  const results = new Map<string, string>();
  const withheld = new Set<string>();
  for (const entry of entries) {
    if (entry.type === "message" && "content" in entry.message) contents.set(entry.id, entry.message.content);
    if (entry.type === "message" && entry.message.role === "toolResult")
      results.set(entry.id, entry.message.toolCallId);
    if (entry.type === "custom_message") contents.set(entry.id, entry.content);
    for (const id of rescueIn(entry)?.edited ?? []) foreign.delete(latest.get(id) as ContextEditEntry);
    if (entry.type !== "context_edit") continue;
    if (onlyShortens(contents.get(entry.targetId), entry.replacement?.content))
      for (const id of callIds(contents.get(entry.targetId)).difference(callIds(entry.replacement?.content)))
        withheld.add(id);
    else if (entry.replacement || !withheld.has(results.get(entry.targetId) ?? "")) foreign.add(entry);
    contents.set(entry.targetId, entry.replacement?.content);
    latest.set(entry.targetId, entry);
  }
  return [...foreign];
};
