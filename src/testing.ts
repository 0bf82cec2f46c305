/** The layers for tests, which docs/testing.md shows. */
export { memorySettings, scriptedSubagent, testLayer } from "./host/testLayer.ts";
export { CompactionJobLive as memoryJob, memoryLimits, memoryRunState } from "./layers/state.ts";
export { type MemoryFileSystem, memoryFileSystem } from "./layers/testing/memoryFileSystem.ts";
export {
  filteredHistory,
  type MemorySession,
  memorySession,
  memorySessionFiles,
  type SessionOptions,
} from "./layers/testing/memorySession.ts";
export { type RecordingReporter, recordingReporter, scriptedEditor } from "./layers/testing/recordingReporter.ts";
export {
  type Script,
  type ScriptedModel,
  scriptedModel,
  type ScriptedReply,
  usableSummary,
} from "./layers/testing/scriptedModel.ts";
