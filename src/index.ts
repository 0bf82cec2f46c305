export { type ExtensionOptions, makeExtension } from "./extension.ts";

export type { Config, File as SettingsFile } from "./domain/Config.ts";
export type { Narrative } from "./domain/Narrative.ts";
export type { Details, Receipt } from "./domain/Stored.ts";
export type { Summary, Task, Written } from "./domain/Summary.ts";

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

export { UnusableReply } from "./programs/ask.ts";
export { onePass } from "./programs/onePass.ts";
export { prepare } from "./programs/prepare.ts";
export { recall } from "./programs/recall.ts";
export { afterTurn, beforeSettling, whenAsked } from "./programs/rollover.ts";
export { overflowSchedule, retrySchedule } from "./programs/schedules.ts";
export { summarize, SummaryFailed } from "./programs/summarize.ts";
export { verify } from "./programs/verify.ts";

export { type AllServices, live, type Replacement } from "./layers/live.ts";
export { ModelClientLive } from "./layers/ModelClientLive.ts";
export { PiSessionLive } from "./layers/PiSessionLive.ts";
export { ReporterLive } from "./layers/ReporterLive.ts";
export { SettingsLive } from "./layers/SettingsLive.ts";
export { SubagentLive } from "./layers/SubagentLive.ts";
