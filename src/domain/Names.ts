/** Names that users, sessions and other extensions depend on. Changing one breaks them. */
export const NAME = "pi-effect-compact";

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
  origin: `${NAME}:origin`,
} as const;

/** `customType` of the messages that are. */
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

/** Each subcommand of `/compaction`: what may follow it, and what it does. The five for every day come first. */
export const SUBCOMMANDS = {
  status: ["[--all|--json]", "See the context, what's next, the saving"],
  show: ["", "Read what the last compaction kept"],
  search: ["[--all] <words>", "Search this session, or all the project's"],
  pin: ["<text>", "Keep a line through every compaction"],
  undo: ["", "Take back a compaction, redo or edit"],
  now: ["", "Compact without stopping the task"],
  last: ["", "See the last compaction's figures"],
  open: ["<id> [offset]", "Read a message that a search found"],
  redo: ["[instructions]", "Have the last summary written again"],
  edit: ["", "Correct the last summary yourself"],
  unpin: ["[n]", "Remove the newest pin, or pin n"],
  forget: ["<text>", "Hide text from models, or take that back"],
  unforget: ["", "Take back the newest forget"],
  handoff: ["[goal]", "Carry the work over to a new session"],
  export: ["[file]", "Write where the work stands to a file"],
  at: ["<when> [--project]", "When to compact: auto, 70%, 200k or off"],
  mode: ["<mode> [--project]", "auto, background, blocking or model-led"],
  on: ["[--project]", "Let this extension compact"],
  off: ["[--project]", "Leave compaction to Pi"],
  help: ["", "List these commands"],
} as const;

export const MODES = ["auto", "background", "blocking", "model-led"] as const;
