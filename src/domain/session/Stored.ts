/**
 * The schemas of everything that this extension writes to a session, and a reader for each: `receiptIn(entry)` gives
 * the receipt that an entry holds, or undefined. Later releases must go on reading every shape here.
 */
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Schema from "effect/Schema";
import { EntryType, NAME } from "../Names.ts";

/** The format version of every shape but `Details`. New fields that an older reader can ignore do not change it. */
export const VERSION = 1;
/** Format 2 keeps each compaction's episode, where format 1 rewrote all notes each time. */
export const DETAILS_VERSION = 2;

const version = Schema.Literal(VERSION);
const Strings = Schema.Array(Schema.String);

/**
 * The method that wrote a summary: this extension's three, best first, and then Pi's own. The type is named after the
 * stored field.
 */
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

export const total = (parts: Breakdown | undefined): number =>
  parts ? parts.system + parts.checkpoint + parts.user + parts.assistant + parts.tools : 0;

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
  /** Why a better method failed, and anything else that the user is told. */
  warnings: Strings,
  /** Why the compaction happened when it did, in words for the user. */
  why: Schema.optionalKey(Schema.String),
  /** The compaction came before the window was full, to save money. */
  early: Schema.optionalKey(Schema.Boolean),
  /** This is the first early compaction on its branch, so the receipt says how to turn early compaction off. */
  firstEarly: Schema.optionalKey(Schema.Boolean),
  /** Why each retry was needed. */
  retries: Schema.optionalKey(Strings),
  /** Pi's own count of the context before the compaction, if it differs from the receipt's. */
  piTokens: Schema.optionalKey(Schema.Finite),
  /** The lines of the draft that the verifier took out and put in. */
  corrections: Schema.optionalKey(Schema.Struct({ removed: Strings, added: Strings })),
  /** The entry to select in `/tree` to undo the compaction. */
  back: Schema.optionalKey(Schema.Struct({ id: Schema.String, label: Schema.String })),
});
export type Receipt = typeof Receipt.Type;

/** What was done and decided between two entries, both included. */
export const Episode = Schema.Struct({ from: Schema.String, to: Schema.String, text: Schema.String });
export type Episode = typeof Episode.Type;

/** The id by which `recall_history` opens the episode at `index`. */
export const episodeId = (index: number): string => `episode-${index + 1}`;

/** A compaction entry's `details`. */
export const Details = Schema.Struct({
  format: Schema.Literal(NAME),
  version: Schema.Literals([1, DETAILS_VERSION]),
  readFiles: Strings,
  modifiedFiles: Strings,
  /** The model's text: the state, and this compaction's episode if it has one. */
  narrative: Schema.String,
  /** Format 1 only: where the work on the latest request stood. */
  turn: Schema.optionalKey(Schema.String),
  /** The first and last entry of this compaction's episode. */
  span: Schema.optionalKey(Schema.Struct({ from: Schema.String, to: Schema.String })),
  /** The last entry that the model had seen when it wrote the notes. */
  asOf: Schema.optionalKey(Schema.String),
  /**
   * The id of the compaction that this one builds on, or null for none. If the field is absent, this compaction builds
   * on the previous one on the branch.
   */
  follows: Schema.optionalKey(Schema.NullOr(Schema.String)),
  /** All earlier episodes. If present, they replace the episodes that would be inherited through `follows`. */
  earlier: Schema.optionalKey(Schema.Array(Episode)),
  /** After an offline checkpoint: the first entry that no episode covers yet. */
  uncoveredFrom: Schema.optionalKey(Schema.String),
  /**
   * After an early compaction: the user's inputs that stay whole are those from the entry `from` on, and those in
   * `ids`.
   */
  whole: Schema.optionalKey(Schema.Struct({ from: Schema.String, ids: Strings })),
  /** The command that made this compaction by revising the one in force, which it replaces. */
  revision: Schema.optionalKey(Schema.Literals(["undo", "redo", "edit", "forget", "drop"])),
  /** The pending entry that this compaction is the saved copy of. */
  saves: Schema.optionalKey(Schema.String),
  receipt: Receipt,
});
export type Details = typeof Details.Type;

/**
 * A compaction that did not happen. `cancelled`: something outside rejected it. `dropped`: it was interrupted or
 * went stale. `declined`: it was left to Pi.
 */
export const FailedAttempt = Schema.Struct({
  version,
  kind: Schema.Literals(["skipped", "paused", "refused", "unusable", "cancelled", "dropped", "declined", "stuck"]),
  reason: Schema.String,
  cut: Schema.String,
  tokens: Schema.Finite,
  cost: Schema.Finite,
});
export type FailedAttempt = typeof FailedAttempt.Type;

/** The kinds of attempt in which no model could write a summary. */
export const FAILED_SUMMARY: ReadonlyArray<FailedAttempt["kind"]> = ["refused", "unusable"];

const tokenKinds = { input: Schema.Finite, output: Schema.Finite, cacheRead: Schema.Finite, cacheWrite: Schema.Finite };

/** A summary that was finished while Pi was idle. It holds until a compaction or a failed attempt follows it. */
export const ReadySummary = Schema.Struct({
  version,
  cut: Schema.String,
  /** A fingerprint of the history before the cut. */
  basis: Schema.String,
  trigger: Trigger,
  why: Schema.String,
  early: Schema.Boolean,
  rung: Schema.Literals(["verified", "one-pass", "offline"]),
  narrative: Schema.String,
  asOf: Schema.optionalKey(Schema.String),
  /** The usage of each summary request. It is added to the session's cost by the compaction that uses the summary. */
  usages: Schema.Array(
    Schema.Struct({
      ...tokenKinds,
      totalTokens: Schema.Finite,
      cost: Schema.Struct({ ...tokenKinds, total: Schema.Finite }),
    }),
  ),
  retries: Strings,
  warnings: Strings,
  elapsedMs: Schema.Finite,
  corrections: Receipt.fields.corrections,
});
export type ReadySummary = typeof ReadySummary.Type;

/**
 * A rescue edits the context so that a request fits or can be retried. This entry follows those edits and marks them as
 * this extension's.
 */
export const Rescue = Schema.Struct({
  version,
  edited: Strings,
  /** Whether the failed request is to be sent again. */
  retry: Schema.Boolean,
  /** The request is sent again only once the context has been compacted. */
  needsCompaction: Schema.optionalKey(Schema.Boolean),
  notice: Schema.String,
});
export type Rescue = typeof Rescue.Type;

/**
 * Another extension has started a run after one that a tool ended. Its message would otherwise seem to steer the
 * earlier run.
 */
export const RunStart = Schema.Struct({ version });
export type RunStart = typeof RunStart.Type;

export const Instruction = Schema.Struct({ version, text: Schema.String, tokens: Schema.Finite });
export type Instruction = typeof Instruction.Type;

export const Pin = Schema.Struct({ version, text: Schema.String, pinned: Schema.Boolean });
export type Pin = typeof Pin.Type;

/**
 * A `/compaction drop` of the messages `ids`. If `dropped` is false, it undoes the newest drop, which has the same ids.
 */
export const Drop = Schema.Struct({ version, ids: Strings, dropped: Schema.Boolean });
export type Drop = typeof Drop.Type;

/**
 * Records that another extension's `context` hook masked the entry `id`. `shown` is what the model saw instead, or null
 * if the message was withheld.
 */
export const Mask = Schema.Struct({
  version,
  id: Schema.String,
  shown: Schema.NullOr(
    Schema.Struct({
      content: Schema.optionalKey(Schema.Unknown),
      command: Schema.optionalKey(Schema.String),
      output: Schema.optionalKey(Schema.String),
      summary: Schema.optionalKey(Schema.String),
    }),
  ),
});
export type Mask = typeof Mask.Type;

/**
 * The user's words that accompany a summary which Pi or another extension wrote in the entry `id`. Each request gets
 * `text` after that summary, unless `text` is empty.
 */
export const KeptWords = Schema.Struct({
  version,
  id: Schema.String,
  text: Schema.String,
  /** For a branch summary: what the user said on the branch that was left, for later checkpoints. */
  said: Strings,
});
export type KeptWords = typeof KeptWords.Type;

/** Recognises a text without holding it. `visibility/Spelling.ts` says how. */
const Fingerprint = Schema.Struct({
  length: Schema.Int,
  rolling: Schema.Int,
  hash: Schema.String,
  /** The fingerprint is of only a piece of the text. A piece is hidden only next to a mark where text was clipped. */
  isPiece: Schema.optionalKey(Schema.Boolean),
});
export type Fingerprint = typeof Fingerprint.Type;

/**
 * A `/compaction forget`: a key that its copies share, and the fingerprints of the text. Earlier releases stored where
 * the text stands in the entry `id`, or else the text itself.
 */
export const Forget = Schema.Union([
  Schema.Struct({ version, key: Schema.String, fingerprints: Schema.Array(Fingerprint) }),
  Schema.Struct({ version, id: Schema.String, part: Schema.Int, offset: Schema.Int, length: Schema.Int }),
  Schema.Struct({ version, text: Schema.String }),
]);
export type Forget = typeof Forget.Type;

/** A `/compaction unforget`: the key of the forget that it takes back. It has the same entry type as a forget. */
export const Unforget = Schema.Struct({ version, unforget: Schema.String });
export type Unforget = typeof Unforget.Type;

/**
 * One thing that was said: by the user, by their `!` command, by the agent, by an extension, or in a skill or a to-do
 * list.
 */
export const Utterance = Schema.Struct({
  type: Schema.Literals(["user", "shell", "answer", "extension", "skill", "todos"]),
  id: Schema.String,
  text: Schema.String,
  /** The question that a tool put to the user, if this is their answer. */
  question: Schema.optionalKey(Schema.String),
  /** How many images came with it. */
  images: Schema.optionalKey(Schema.Finite),
  /** How the request or the command ended, if not well. */
  status: Schema.optionalKey(Schema.String),
  /** The type of an extension's message, or the file of a skill. */
  source: Schema.optionalKey(Schema.String),
  /** The extension did not show its message to the user. */
  isHidden: Schema.optionalKey(Schema.Boolean),
  todos: Schema.optionalKey(
    Schema.Array(Schema.Struct({ key: Schema.String, text: Schema.String, status: Schema.String })),
  ),
});
export type Utterance = typeof Utterance.Type;

/**
 * The entry that opens the new session of a handoff. It names the old session, whose history the recall tool reads up
 * to the entry `leaf`.
 */
export const Handoff = Schema.Struct({
  version,
  /** Absent if the old session was never saved. */
  file: Schema.optionalKey(Schema.String),
  leaf: Schema.String,
  /** Whether text was forgotten in the old session or one before it. Earlier releases did not copy the forgets. */
  hasForgotten: Schema.optionalKey(Schema.Boolean),
  /** What was said in the old session, for later checkpoints. The ids are the old session's. */
  conversation: Schema.optionalKey(Schema.Array(Utterance)),
  /** The user's messages in the old session, as earlier releases stored them. Empty if `conversation` is present. */
  words: Schema.Array(
    Schema.Struct({ id: Schema.String, text: Schema.String, question: Schema.optionalKey(Schema.String) }),
  ),
});
export type Handoff = typeof Handoff.Type;

const customData = <S extends Schema.Top>(
  customType: string,
  schema: S,
): ((entry: SessionEntry) => S["Type"] | undefined) => {
  const is = Schema.is(schema);
  return (entry) =>
    entry.type === "custom" && entry.customType === customType && is(entry.data) ? entry.data : undefined;
};

export const receiptIn = customData(EntryType.receipt, Receipt);
export const failedAttemptIn = customData(EntryType.failedAttempt, FailedAttempt);
export const readyIn = customData(EntryType.ready, ReadySummary);
export const rescueIn = customData(EntryType.rescue, Rescue);
export const runStartIn = customData(EntryType.run, RunStart);
export const instructionIn = customData(EntryType.instruction, Instruction);
export const pinIn = customData(EntryType.pin, Pin);
export const dropIn = customData(EntryType.drop, Drop);

export const maskIn = customData(EntryType.mask, Mask);
export const wordsIn = customData(EntryType.words, KeptWords);

export const forgetIn = customData(EntryType.forget, Forget);
export const unforgetIn = customData(EntryType.forget, Unforget);
export const handoffIn = customData(EntryType.origin, Handoff);

/** What one of the readers above finds among `entries`, oldest first. */
export const allIn = <A>(
  entries: ReadonlyArray<SessionEntry>,
  read: (entry: SessionEntry) => A | undefined,
): Array<A> => {
  const all: Array<A> = [];
  for (const entry of entries) {
    const found = entry.type === "custom" ? read(entry) : undefined;
    if (found) all.push(found);
  }
  return all;
};

const fitsDetails = Schema.is(Details);

/** Every compaction on the branch is read again and again, so each is checked only once. */
const checked = new WeakSet<object>();
const isDetails = (details: unknown): details is Details =>
  checked.has(details as object) || (fitsDetails(details) && Boolean(checked.add(details)));

export const detailsIn = (entry: SessionEntry | undefined): Details | undefined =>
  entry?.type === "compaction" && isDetails(entry.details) ? entry.details : undefined;

/** Whether `entry` is a compaction that neither revises an earlier one nor is the saved copy of one. */
export const isNewCompaction = (entry: SessionEntry): boolean =>
  entry.type === "compaction" && !detailsIn(entry)?.saves && !detailsIn(entry)?.revision;

/** An id that a pending compaction shares with its saved copy. */
export const compactionId = (entry: CompactionEntry | undefined): string | undefined =>
  detailsIn(entry)?.saves ?? entry?.id;

export const MAX_PIN_CHARS = 2000;
export const MAX_ALL_PINS_CHARS = 8000;
/** The largest share of the checkpoint's budget that pins may take. */
export const MAX_PINS_SHARE = 0.25;

/** The pins in force on this branch, oldest first. */
export const pinsOn = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<string> => {
  const pins = new Set<string>();
  for (const pin of allIn(branch, pinIn)) {
    if (pin.pinned) pins.add(pin.text);
    else pins.delete(pin.text);
  }
  return [...pins];
};
