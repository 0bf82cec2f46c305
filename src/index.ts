export { type ExtensionOptions, makeExtension } from "./extension.ts";

export type { Config, File as SettingsFile } from "./domain/settings/Config.ts";
export type { ChainResult, Urgency } from "./domain/policy/Decision.ts";
export type { Narrative } from "./domain/checkpoint/Narrative.ts";
export type { Details, Receipt } from "./domain/session/Stored.ts";
export type { Summary, Task, Written } from "./domain/prompts/Summary.ts";

export {
  ModelClient,
  type ModelError,
  ModelOverflow,
  ModelRefused,
  type ModelRequest,
  ModelStalled,
  ModelUnavailable,
} from "./services/ModelClient.ts";
export { NoModel, PiCompactionFailed, PiSession } from "./services/PiSession.ts";
export type { AllServices } from "./services/AllServices.ts";
export { CompactionJob, type JobState } from "./services/CompactionJob.ts";
export { Editor } from "./services/Reporter.ts";
export { SecretScanner } from "./services/SecretScanner.ts";
export { SettingsFiles } from "./services/Settings.ts";
export { History } from "./services/History.ts";
export { SessionFiles, SessionUnreadable } from "./services/History.ts";
export { ModelLimits } from "./services/ModelClient.ts";
export { RunState } from "./services/RunState.ts";
export { Progress } from "./services/Progress.ts";
export { type CompactionEvent, Reporter } from "./services/Reporter.ts";
export { Settings, SettingsError } from "./services/Settings.ts";
export { Subagent, SubagentFailed, type SubagentTask, type SubagentTool, ToolFailed } from "./services/Subagent.ts";

export { UnusableReply } from "./programs/summary/ask.ts";
export { onePass } from "./programs/summary/onePass.ts";
export { prepare } from "./programs/summary/prepare.ts";
export { recall } from "./programs/tools.ts";
export { afterTurn } from "./programs/hooks/run.ts";
export { beforeSettling } from "./programs/hooks/run.ts";
export { beforeCompact } from "./programs/hooks/piCompaction.ts";
export { overflowSchedule, retrySchedule } from "./programs/summary/ask.ts";
export { type ChainServices, fallbackChain, summarize, SummaryFailed } from "./programs/summary/fallbackChain.ts";
export { agentLoop, type AgentTask } from "./programs/summary/verify.ts";
export { runCommand } from "./programs/commands/runCommand.ts";
export { confirmCommit } from "./programs/commit.ts";
export { verify } from "./programs/summary/verify.ts";

export { CompactionJobLive } from "./layers/state.ts";
export { ModelLimitsLive } from "./layers/state.ts";
export { SecretScannerLive } from "./layers/SecretScannerLive.ts";
export { HistoryLive } from "./layers/HistoryLive.ts";
export { SessionFilesLive } from "./layers/HistoryLive.ts";
export { SettingsFilesLive } from "./layers/settings/SettingsLive.ts";
export { EditorLive } from "./layers/ReporterLive.ts";
export { RunStateLive } from "./layers/state.ts";
export { live, type Replacement } from "./host/live.ts";
export { ModelClientLive } from "./layers/ModelClientLive.ts";
export { PiSessionLive } from "./layers/PiSessionLive.ts";
export { ReporterLive } from "./layers/ReporterLive.ts";
export { SettingsLive } from "./layers/settings/SettingsLive.ts";
export { SubagentLive } from "./host/live.ts";
