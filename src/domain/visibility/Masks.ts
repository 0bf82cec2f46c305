/**
 * A mask records what another extension's `context` hook hid from the model, so that checkpoints, summaries and recall
 * hide it too. Pi offers no way to ask a hook what it hides. So `compare` checks the messages that are sent against
 * those in the session, and each difference is stored as a mask.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { HistoryMessage } from "../session/Branch.ts";
import { placesOf } from "../session/Copies.ts";
import { textsIn } from "../session/Edits.ts";
import { blocksOf, imagesOf, textOf } from "../session/Messages.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { type Mask, maskIn, VERSION } from "../session/Stored.ts";

const fieldsOf = (message: AgentMessage): NonNullable<Mask["shown"]> => {
  if (message.role === "bashExecution") return { command: message.command, output: message.output };
  return "summary" in message ? { summary: message.summary } : { content: message.content };
};

/**
 * The message as the model was shown it. A result's details and its failed nested calls are removed, because they could
 * repeat the hidden text.
 */
export const showing = (message: AgentMessage, shown: NonNullable<Mask["shown"]>): AgentMessage => {
  const nested = message.role === "toolResult" ? message.nestedCalls : undefined;
  const nestedCalls = nested && { ...nested, calls: nested.calls.filter(({ status }) => status === "ok") };
  return { ...message, ...shown, details: undefined, ...(nestedCalls && { nestedCalls }) } as AgentMessage;
};

/** What the model was shown, by the id of the masked entry. Null means that the whole message was withheld. */
export const on = (context: Snapshot["context"]): ReadonlyMap<string, Mask["shown"]> => {
  const masks = new Map<string, Mask["shown"]>();
  for (const { sourceEntry } of context) {
    const mask = maskIn(sourceEntry);
    if (mask) masks.set(mask.id, mask.shown);
  }
  return masks;
};

/** `items` with the text that the model is shown, and the sizes that they have in the session. */
export const asShown = <A extends HistoryMessage>(
  items: ReadonlyArray<A>,
  masks: ReadonlyMap<string, Mask["shown"]>,
): ReadonlyArray<A> =>
  items.map((item) => {
    const shown = masks.get(item.id);
    return shown ? { ...item, message: showing(item.message, shown) } : item;
  });

/** Whether `shown` has all the text and images of `message`, with or without more. */
const covers = (shown: AgentMessage, message: AgentMessage): boolean => {
  const [blocks, original] = [blocksOf(shown), blocksOf(message)];
  const [texts, wanted] = [textsIn(blocks), textsIn(original)];
  if (imagesOf(shown).length < imagesOf(message).length) return false;
  if (wanted.every((text, at) => text === texts[at])) return true;
  const whole = texts.join("\n");
  return wanted.every((text) => whole.includes(text));
};

/** Whether `copy` has every field of `value`, unchanged. */
const holds = (copy: unknown, value: unknown): boolean => {
  if (copy === value) return true;
  if (typeof copy !== "object" || typeof value !== "object" || !copy || !value) return false;
  if (Array.isArray(value)) return Array.isArray(copy) && value.every((each, at) => holds(copy[at], each));
  for (const key in value) if (!holds(Reflect.get(copy, key), Reflect.get(value, key))) return false;
  return true;
};

/**
 * Whether all of `items` are sent unchanged and in order. This is true on nearly every turn, so the check is kept cheap
 * and builds no index.
 */
const isIntact = (items: ReadonlyArray<HistoryMessage>, sent: ReadonlyArray<AgentMessage>): boolean => {
  let found = 0;
  for (const copy of sent) {
    const message = items[found]?.message;
    const isCopy = message && copy.timestamp === message.timestamp && copy.role === message.role;
    if (isCopy && holds(blocksOf(copy), blocksOf(message))) found++;
  }
  return found === items.length;
};

export interface Comparison {
  /** The masks that are not stored in the session yet. */
  readonly masks: ReadonlyArray<Mask>;
  /** Whether the model is sent all of the context. */
  readonly isWhole: boolean;
}

/**
 * Compares `items` with the messages that are `sent`. A missing message counts as masked, except in two cases where the
 * hook is only saving room:
 *
 * - The model has seen the message before. `unread` holds the ids of the messages that came after the last request with
 *   nothing hidden.
 * - The message is among the oldest ones, which a sliding window drops.
 */
export const compare = (
  items: ReadonlyArray<HistoryMessage>,
  sent: ReadonlyArray<AgentMessage>,
  known: ReadonlyMap<string, Mask["shown"]>,
  unread: ReadonlySet<string>,
): Comparison => {
  if (isIntact(items, sent)) return { masks: [], isWhole: true };
  const places = placesOf(
    items.map(({ message }) => message),
    sent,
  );
  const paired = items.map((item, at) => ({ item, copy: places[at] === undefined ? undefined : sent[places[at]] }));
  const changed = paired.filter(({ item, copy }) => !copy || !covers(copy, item.message));
  if (changed.length === 0) return { masks: [], isWhole: true };

  // A hook that builds new messages loses their timestamps, so those are matched by their order within each role.
  const taken = new Set(places);
  const spare = Map.groupBy(
    sent.filter((_, at) => !taken.has(at)),
    ({ role }) => role,
  );
  const lost = Map.groupBy(
    changed.filter(({ copy }) => !copy),
    ({ item }) => item.message.role,
  );
  for (const [role, pairs] of lost)
    if (spare.get(role)?.length === pairs.length) pairs.forEach((pair, at) => (pair.copy = spare.get(role)?.[at]));
  const spareText = [...spare.values()].flat().map(textOf).join("\n");
  const opening = paired.slice(
    0,
    Math.max(
      0,
      paired.findIndex(({ copy }) => copy),
    ),
  );
  const slid = new Set(opening.some(({ item }) => item.message.role === "assistant") ? opening : []);

  const masks = changed.flatMap((pair): ReadonlyArray<Mask> => {
    const {
      item: { id, message },
      copy,
    } = pair;
    const before = known.get(id);
    if (before === null) return [];
    if (copy)
      return covers(copy, before ? showing(message, before) : message)
        ? []
        : [{ version: VERSION, id, shown: fieldsOf(copy) }];
    const isMoved = textOf(message) !== "" && spareText.includes(textOf(message));
    return isMoved || slid.has(pair) || !unread.has(id) ? [] : [{ version: VERSION, id, shown: null }];
  });
  return { masks, isWhole: false };
};
