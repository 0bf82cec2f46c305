import type { Item } from "./ContextSize.ts";
import type { ContextEditEntryDraft } from "@earendil-works/pi-coding-agent";
import { IMAGE_PLACEHOLDER } from "../session/Edits.ts";
import type { Block } from "../session/Messages.ts";
import { UNSAVED } from "../session/Snapshot.ts";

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
