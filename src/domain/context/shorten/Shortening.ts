/** What every way of shortening a request shares: the edits that it yields, and how one is made. */
import type { ContextEditEntryDraft } from "@earendil-works/pi-coding-agent";
import * as Predicate from "effect/Predicate";
import { IMAGE_PLACEHOLDER } from "../../session/Edits.ts";
import type { Block } from "../../session/Messages.ts";
import { UNSAVED } from "../../session/Snapshot.ts";
import type { Item } from "../ContextSize.ts";

/** Context edits that make a request fit, and what the user is told of them. */
export interface Shortening {
  readonly edits: ReadonlyArray<ContextEditEntryDraft>;
  readonly notice: string;
}

export const nothing: Shortening = { edits: [], notice: "" };

export const PLACEHOLDER: Block = { type: "text", text: IMAGE_PLACEHOLDER };

export const isEditable = ({ id, message }: Item): boolean =>
  !id.startsWith(UNSAVED) && ["user", "assistant", "toolResult", "custom"].includes(message.role);

/** With null, the message leaves the context. */
export const edit = ({ id }: Item, blocks: ReadonlyArray<Block> | null): ContextEditEntryDraft => ({
  type: "context_edit",
  targetId: id,
  replacement: (blocks && { content: blocks }) as ContextEditEntryDraft["replacement"],
});

/** Changes every string in a JSON value, such as a call's arguments. */
export const mapStrings = <A>(value: A, change: (text: string) => string): A => {
  if (Predicate.isString(value)) return change(value) as A;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change)) as A;
  return Predicate.isObject(value)
    ? (Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapStrings(item, change)])) as A)
    : value;
};
