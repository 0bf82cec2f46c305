export { type MemoryFileSystem, memoryFileSystem } from "./layers/testing/memoryFileSystem.ts";
export { type MemorySession, memorySession, type SessionOptions, testModel } from "./layers/testing/memorySession.ts";
export { memorySessionFiles } from "./layers/testing/memorySession.ts";
export { type RecordingReporter, recordingReporter } from "./layers/testing/recordingReporter.ts";
export {
  obliging,
  type Script,
  type ScriptedModel,
  scriptedModel,
  type ScriptedReply,
  usableSummary,
} from "./layers/testing/scriptedModel.ts";
export { memorySettings, scriptedSubagent, testLayer } from "./host/testLayer.ts";

export { CompactionJobLive as memoryJob } from "./layers/state.ts";
export { memoryLimits } from "./layers/state.ts";
export { memoryRunState } from "./layers/state.ts";
export { filteredHistory } from "./layers/testing/memorySession.ts";

export { scriptedEditor } from "./layers/testing/recordingReporter.ts";
