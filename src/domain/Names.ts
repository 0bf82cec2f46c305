/** Names that users, sessions and other extensions depend on. Changing one breaks them. */
export const NAME = "pi-effect-compact";

/** `pi --compaction key=value` sets settings for one run. */
export const FLAG = "compaction";

export const RECALL_TOOL = "recall_history";
export const COMPACT_TOOL = "compact";

/** `customType` of the entries that are never sent to the model. */
export const EntryType = {
  receipt: `${NAME}:receipt`,
  failedAttempt: `${NAME}:setback`,
  rescue: `${NAME}:rescue`,
  instruction: `${NAME}:instruction`,
  pin: `${NAME}:pin`,
  ready: `${NAME}:ready`,
  pending: `${NAME}:pending`,
  mask: `${NAME}:mask`,
  words: `${NAME}:words`,
  forget: `${NAME}:forget`,
  drop: `${NAME}:drop`,
  run: `${NAME}:run`,
  origin: `${NAME}:origin`,
} as const;

/** `customType` of the custom messages, which are sent to the model. */
export const MessageType = {
  continuation: `${NAME}:continuation`,
  /** The answer to the compact tool. Its stored name is older than `/compaction handoff`, and unrelated. */
  compactAnswer: `${NAME}:handoff`,
  pin: `${NAME}:pin-notice`,
} as const;

/** Settings files, relative to Pi's agent folder. */
export const SETTINGS_FILE = `extensions/${NAME}.json`;
export const LEGACY_FILES = {
  "pi-safe-compact": "extensions/pi-safe-compact.json",
  "pi-loop-compact": "extensions/pi-loop-compact.json",
  "pi-context-roll": "context-roll.json",
  "pi-compact-assistant": "pi-compact-assistant.json",
} as const;

export type LegacyName = keyof typeof LEGACY_FILES;

export const MODES = ["auto", "background", "blocking", "model-led"] as const;
