/** Names that users, sessions and other extensions depend on. Changing one breaks them. */

export const NAME = "pi-effect-compact";

export const RECALL_TOOL = "recall_history";
export const COMPACT_TOOL = "compact";

/** `customType` of the entries that are never sent to the model. */
export const EntryType = {
  receipt: `${NAME}:receipt`,
  setback: `${NAME}:setback`,
  rescue: `${NAME}:rescue`,
  instruction: `${NAME}:instruction`,
  pin: `${NAME}:pin`,
  pending: `${NAME}:pending`,
  mask: `${NAME}:mask`,
  words: `${NAME}:words`,
} as const;

/** `customType` of the messages that are. */
export const MessageType = {
  continuation: `${NAME}:continuation`,
  handoff: `${NAME}:handoff`,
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

export const SUBCOMMANDS = {
  status: "Show usage, limits and settings",
  now: "Compact at the next boundary",
  at: "Set the threshold: 70%, 200k or off",
  on: "Take over compaction",
  off: "Leave compaction to Pi",
  mode: "Choose how compactions run",
  last: "Show the latest receipt",
  pin: "Keep a line in every checkpoint",
  unpin: "Remove the newest pin, or pin number n",
} as const;

export const MODES = ["auto", "background", "blocking", "model-led"] as const;
