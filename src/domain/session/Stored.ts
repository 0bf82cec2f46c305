/** Everything that is written to a session. Later releases must go on reading each shape here. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Schema from "effect/Schema";
import { EntryType, NAME } from "../Names.ts";

export const VERSION = 1;

const version = Schema.Literal(VERSION);
const Strings = Schema.Array(Schema.String);

export const Rung = Schema.Literals(["verified", "one-pass", "offline", "pi"]);
export type Rung = typeof Rung.Type;

export const Trigger = Schema.Literals(["threshold", "limit", "overflow", "manual", "model"]);
export type Trigger = typeof Trigger.Type;

/** What fills the context, in tokens. */
export const Breakdown = Schema.Struct({
  system: Schema.Finite,
  checkpoint: Schema.Finite,
  user: Schema.Finite,
  assistant: Schema.Finite,
  tools: Schema.Finite,
});
export type Breakdown = typeof Breakdown.Type;

export const Receipt = Schema.Struct({
  version,
  rung: Rung,
  trigger: Trigger,
  before: Breakdown,
  after: Breakdown,
  waitedMs: Schema.Finite,
  elapsedMs: Schema.Finite,
  cost: Schema.Finite,
  requests: Schema.Finite,
  cachedTokens: Schema.Finite,
  /** What is in context word for word. */
  kept: Strings,
  /** What was shortened or left to recall. */
  omitted: Strings,
  /** Why a rung failed, and anything else that the user is told. */
  warnings: Strings,
  /** The entry to select in `/tree` to undo the compaction. */
  back: Schema.optionalKey(Schema.Struct({ id: Schema.String, label: Schema.String })),
});
export type Receipt = typeof Receipt.Type;

/** A compaction entry's `details`. */
export const Details = Schema.Struct({
  format: Schema.Literal(NAME),
  version,
  readFiles: Strings,
  modifiedFiles: Strings,
  narrative: Schema.String,
  turn: Schema.optionalKey(Schema.String),
  /** After an offline checkpoint: the first entry that no narrative covers yet. */
  uncoveredFrom: Schema.optionalKey(Schema.String),
  receipt: Receipt,
});
export type Details = typeof Details.Type;

/**
 * A compaction that did not happen. `cancelled`: something outside rejected it. `dropped`: it was interrupted or
 * went stale. `declined`: it was left to Pi.
 */
export const Setback = Schema.Struct({
  version,
  kind: Schema.Literals(["skipped", "paused", "refused", "unusable", "cancelled", "dropped", "declined", "stuck"]),
  reason: Schema.String,
  cut: Schema.String,
  tokens: Schema.Finite,
  cost: Schema.Finite,
});
export type Setback = typeof Setback.Type;

/** Follows the context edits of one rescue, and marks them as this extension's. */
export const Rescue = Schema.Struct({
  version,
  edited: Strings,
  /** Whether the failed request is to be sent again. */
  retry: Schema.Boolean,
  notice: Schema.String,
});
export type Rescue = typeof Rescue.Type;

export const Instruction = Schema.Struct({ version, text: Schema.String, tokens: Schema.Finite });
export type Instruction = typeof Instruction.Type;

export const Pin = Schema.Struct({ version, text: Schema.String, pinned: Schema.Boolean });
export type Pin = typeof Pin.Type;

const customData = <S extends Schema.Top>(
  customType: string,
  schema: S,
): ((entry: SessionEntry) => S["Type"] | undefined) => {
  const is = Schema.is(schema);
  return (entry) =>
    entry.type === "custom" && entry.customType === customType && is(entry.data) ? entry.data : undefined;
};

export const receiptIn = customData(EntryType.receipt, Receipt);
export const setbackIn = customData(EntryType.setback, Setback);
export const rescueIn = customData(EntryType.rescue, Rescue);
export const instructionIn = customData(EntryType.instruction, Instruction);
export const pinIn = customData(EntryType.pin, Pin);

const isDetails = Schema.is(Details);

export const detailsIn = (entry: SessionEntry | undefined): Details | undefined =>
  entry?.type === "compaction" && isDetails(entry.details) ? entry.details : undefined;
