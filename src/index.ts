export { type ExtensionOptions, makeExtension } from "./extension.ts";

export type { Config, File as SettingsFile } from "./domain/settings/Config.ts";
export type { Narrative } from "./domain/checkpoint/Narrative.ts";
export type { Details, Receipt } from "./domain/session/Stored.ts";
export type { Summary, Task, Written } from "./domain/checkpoint/Summary.ts";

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
export { Progress } from "./services/Progress.ts";
export { type CompactionEvent, Reporter } from "./services/Reporter.ts";
export { Settings, SettingsError } from "./services/Settings.ts";
export { Subagent, SubagentFailed, type SubagentTask, type SubagentTool, ToolFailed } from "./services/Subagent.ts";

export { UnusableReply } from "./programs/summary/ask.ts";
export { onePass } from "./programs/summary/onePass.ts";
export { prepare } from "./programs/compaction/prepare.ts";
export { recall } from "./programs/tools/recall.ts";
export { afterTurn, beforeSettling, whenAsked } from "./programs/hooks/rollover.ts";
export { overflowSchedule, retrySchedule } from "./programs/summary/schedules.ts";
export { summarize, SummaryFailed } from "./programs/summary/summarize.ts";
export { verify } from "./programs/verifier/verify.ts";

export { type AllServices, live, type Replacement } from "./host/live.ts";
export { ModelClientLive } from "./layers/ModelClientLive.ts";
export { PiSessionLive } from "./layers/PiSessionLive.ts";
export { ReporterLive } from "./layers/ReporterLive.ts";
export { SettingsLive } from "./layers/SettingsLive.ts";
export { SubagentLive } from "./host/SubagentLive.ts";
