/**
 * Every service that a program may need. `host/live.ts` provides them all for Pi, and `host/testLayer.ts` for tests.
 */
import type { FileSystem } from "effect/FileSystem";
import type { CompactionJob } from "./CompactionJob.ts";
import type { History, SessionFiles } from "./History.ts";
import type { ModelClient, ModelLimits } from "./ModelClient.ts";
import type { PiSession } from "./PiSession.ts";
import type { Editor, Reporter } from "./Reporter.ts";
import type { RunState } from "./RunState.ts";
import type { SecretScanner } from "./SecretScanner.ts";
import type { Settings, SettingsFiles } from "./Settings.ts";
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
