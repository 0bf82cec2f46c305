import type { FileSystem } from "effect/FileSystem";
import type { CompactionJob } from "./CompactionJob.ts";
import type { Editor } from "./Editor.ts";
import type { History } from "./History.ts";
import type { ModelClient } from "./ModelClient.ts";
import type { ModelLimits } from "./ModelLimits.ts";
import type { PiSession } from "./PiSession.ts";
import type { Reporter } from "./Reporter.ts";
import type { RunState } from "./RunState.ts";
import type { SecretScanner } from "./SecretScanner.ts";
import type { SessionFiles } from "./SessionFiles.ts";
import type { Settings } from "./Settings.ts";
import type { SettingsFiles } from "./SettingsFiles.ts";
import type { Subagent } from "./Subagent.ts";

export type AllServices =
  | PiSession
  | ModelClient
  | Subagent
  | Settings
  | Reporter
  | FileSystem
  | CompactionJob
  | ModelLimits
  | RunState
  | SettingsFiles
  | Editor
  | History
  | SecretScanner
  | SessionFiles;
