/** What docs/testing.md shows, and what is needed to write a layer for it. The layers for tests are in testing.ts. */
export { type ExtensionOptions, makeExtension } from "./extension.ts";

export type { Urgency } from "./domain/policy/Decision.ts";
export type { Task } from "./domain/prompts/Summary.ts";
export type { Receipt } from "./domain/session/Stored.ts";
export type { Config, File as SettingsFile } from "./domain/settings/Config.ts";

export { CompactionJob, type JobState } from "./services/CompactionJob.ts";
export { History, SessionFiles, SessionUnreadable } from "./services/History.ts";
export {
  ModelClient,
  type ModelError,
  ModelLimits,
  ModelOverflow,
  ModelRefused,
  type ModelRequest,
  ModelStalled,
  ModelUnavailable,
} from "./services/ModelClient.ts";
export { NoModel, PiCompactionFailed, PiSession } from "./services/PiSession.ts";
export { Progress } from "./services/Progress.ts";
export { type CompactionEvent, Editor, Reporter } from "./services/Reporter.ts";
export { RunState } from "./services/RunState.ts";
export { SecretScanner } from "./services/SecretScanner.ts";
export { Settings, SettingsError, SettingsFiles } from "./services/Settings.ts";
export { Subagent, SubagentFailed, type SubagentTask, type SubagentTool, ToolFailed } from "./services/Subagent.ts";

export { runCommand } from "./programs/commands/runCommand.ts";
export { confirmCommit } from "./programs/commit.ts";
export { beforeCompact } from "./programs/hooks/piCompaction.ts";
export { afterTurn, beforeSettling } from "./programs/hooks/run.ts";
export { overflowSchedule, retrySchedule } from "./programs/summary/ask.ts";
export { fallbackChain, summarize } from "./programs/summary/fallbackChain.ts";
export { onePass } from "./programs/summary/onePass.ts";
export { prepare } from "./programs/summary/prepare.ts";
export { agentLoop, verify } from "./programs/summary/verify.ts";
export { recall } from "./programs/tools.ts";

export { SubagentLive } from "./host/live.ts";
export { HistoryLive, SessionFilesLive } from "./layers/HistoryLive.ts";
export { ModelClientLive } from "./layers/ModelClientLive.ts";
export { PiSessionLive } from "./layers/PiSessionLive.ts";
export { EditorLive, ReporterLive } from "./layers/ReporterLive.ts";
export { SecretScannerLive } from "./layers/SecretScannerLive.ts";
export { SettingsFilesLive, SettingsLive } from "./layers/settings/SettingsLive.ts";
export { CompactionJobLive, ModelLimitsLive, RunStateLive } from "./layers/state.ts";
