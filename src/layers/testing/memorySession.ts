/**
 * A session in memory for tests, on Pi's own session manager, with its history and the project's other sessions.
 */
import {
  getPromptCacheTtlMs,
  isContextOverflow,
  isRetryableAssistantError,
  type ToolCall,
  type Usage,
} from "@earendil-works/pi-ai";
import {
  type CompactionEntry,
  convertToLlm,
  type SessionBeforeCompactResult,
  type SessionBoundaryDraft,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { weigh } from "../../domain/context/ContextSize.ts";
import type { HistoryMessage } from "../../domain/session/Branch.ts";
import { callsOf, userMessage } from "../../domain/session/Messages.ts";
import { keyOf, type Model } from "../../domain/session/Models.ts";
import * as SessionFile from "../../domain/session/SessionFile.ts";
import type { PiSettings } from "../../domain/session/Snapshot.ts";
import * as Forgotten from "../../domain/visibility/Forgotten.ts";
import * as Visible from "../../domain/visibility/Visible.ts";
import { History, SessionFiles, SessionUnreadable } from "../../services/History.ts";
import { PiCompactionFailed, PiSession, type Question, type Seed } from "../../services/PiSession.ts";
import { PI_DEFAULTS } from "../piHost.ts";
import { project } from "../projection.ts";
import { assistantMessage, type ScriptedReply } from "./scriptedModel.ts";

export const testModel = (overrides: Partial<Model> = {}): Model => ({
  id: "main",
  name: "Test model",
  provider: "test",
  api: "openai-completions",
  baseUrl: "https://models.invalid/v1",
  input: ["text", "image"],
  reasoning: false,
  cost: { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 0 },
  contextWindow: 128_000,
  maxTokens: 8192,
  ...overrides,
});

export interface SessionOptions {
  readonly model?: Model;
  /** Other models that `summaryModels` can name. */
  readonly models?: ReadonlyArray<Model>;
  readonly pi?: Partial<PiSettings>;
  readonly headless?: boolean;
  readonly manager?: SessionManager;
  /** Which of this extension's tools the model may be given, as with Pi's `--tools`. By default, both. */
  readonly tools?: ReadonlyArray<string>;
  /** The keys that Pi is using. */
  readonly keys?: ReadonlyArray<string>;
  /** Another extension's `session_before_compact` handler, which runs after this extension's own. */
  readonly beforeCompact?: (question: Question) => Effect.Effect<SessionBeforeCompactResult | undefined>;
}

/** Each method that adds an entry returns its id. */
export interface MemorySession {
  readonly layer: Layer.Layer<PiSession>;
  /** Pi's own session manager, with no file behind it. */
  readonly manager: SessionManager;
  /** Assign to it to switch models. */
  model: Model;
  /** Set it to false while the agent is meant to be working. */
  isIdle: boolean;
  /** The starting contents of each session that a handoff has started. */
  readonly handoffs: ReadonlyArray<Seed>;
  readonly declaredTools: ReadonlySet<string>;
  /** Cost that was recorded outside any entry. */
  readonly unattributed: ReadonlyArray<Usage>;
  /** The name of each event that other extensions have been sent. */
  readonly announced: ReadonlyArray<string>;
  readonly user: (text: string) => string;
  readonly assistant: (reply: string | ScriptedReply) => string;
  /** A call and its result. Returns the result's id. */
  readonly tool: (name: string, args: ToolCall["arguments"], output: string, isError?: boolean) => string;
  /** Saves what a boundary returned, as Pi would. */
  readonly apply: (drafts: ReadonlyArray<SessionBoundaryDraft>) => void;
}

const save = (manager: SessionManager, draft: SessionBoundaryDraft): string => {
  switch (draft.type) {
    case "custom":
      return manager.appendCustomEntry(draft.customType, draft.data);
    case "custom_message":
      return manager.appendCustomMessageEntry(draft.customType, draft.content, draft.display, draft.details);
    case "context_edit":
      return manager.appendContextEdit(draft.targetId, draft.replacement);
    case "compaction":
      return manager.appendCompaction(draft.summary, draft.firstKeptEntryId, 0, draft.details, true, draft.usage);
  }
};

export const memorySession = (options: SessionOptions = {}): MemorySession => {
  const { manager = SessionManager.inMemory(), models = [], headless = false } = options;
  const pi = { ...PI_DEFAULTS, ...options.pi };
  const declaredTools = new Set<string>();
  const unattributed: Array<Usage> = [];
  const announced: Array<string> = [];
  const handoffs: Array<Seed> = [];
  const hasTool = (name: string): boolean => options.tools?.includes(name) ?? true;
  let timestamp = 0;

  const session: MemorySession = {
    manager,
    model: options.model ?? testModel(),
    isIdle: true,
    handoffs,
    declaredTools,
    unattributed,
    announced,
    user: (text) => manager.appendMessage(userMessage(text, ++timestamp)),
    assistant: (reply) =>
      manager.appendMessage(
        assistantMessage(session.model, typeof reply === "string" ? { text: reply } : reply, ++timestamp),
      ),
    tool: (toolName, args, text, isError = false) => {
      const reply = assistantMessage(session.model, { calls: [[toolName, args]] }, ++timestamp);
      manager.appendMessage(reply);
      const toolCallId = callsOf(reply)[0]?.id ?? "";
      return manager.appendMessage({
        role: "toolResult",
        toolCallId,
        toolName,
        content: [{ type: "text", text }],
        isError,
        timestamp,
      });
    },
    apply: (drafts) => drafts.forEach((draft) => save(manager, draft)),
    layer: Layer.succeed(PiSession, {
      snapshot: (upcoming = []) =>
        Effect.sync(() => ({
          ...project(manager, upcoming),
          model: session.model,
          thinking: "off",
          systemPrompt: "",
          cacheMs: getPromptCacheTtlMs(session.model, undefined),
          canCommit: true,
          isRedacted: false,
          cwd: manager.getCwd(),
          lastResponse: undefined,
          pi,
          headless,
        })),
      findModel: (key) =>
        Effect.sync(() => [session.model, ...models].find((model) => keyOf(model).toLowerCase() === key.toLowerCase())),
      knownModels: Effect.sync(() => [session.model, ...models].map(keyOf)),
      keysOf: () => Effect.succeed(options.keys ?? []),
      weigh,
      file: Effect.sync(() => manager.getSessionFile()),
      newSession: (seed) => Effect.sync(() => handoffs.push(seed) > 0),
      isIdle: Effect.sync(() => session.isIdle),
      hasQueuedInput: Effect.succeed(false),
      isOverflow: (reply) => isContextOverflow(reply),
      isRetryable: (reply) => isRetryableAssistantError(reply) && !isContextOverflow(reply),
      asSent: (messages) => Effect.sync(() => convertToLlm([...Forgotten.inRequest(messages, manager.getBranch())])),
      append: (customType, data) => Effect.sync(() => void save(manager, { type: "custom", customType, data })),
      send: (note) => Effect.sync(() => void save(manager, { type: "custom_message", ...note })),
      label: (id, label) =>
        Effect.sync(() => {
          if (manager.getLabel(id) === undefined) manager.appendLabelChange(id, label);
          return manager.getLabel(id) ?? label;
        }),
      recordUsage: (usage) => Effect.sync(() => void unattributed.push(usage)),
      activeTools: Effect.succeed([]),
      hasTool: (name) => Effect.succeed(hasTool(name)),
      declareTool: (name, declared) =>
        Effect.sync(() => void (declared && hasTool(name) ? declaredTools.add(name) : declaredTools.delete(name))),
      askToCompact: Effect.fnUntraced(function* (question, compaction) {
        announced.push("session_before_compact");
        return (options.beforeCompact && (yield* options.beforeCompact(question))) ?? (compaction && { compaction });
      }),
      appendCompaction: ({ summary, firstKeptEntryId, tokensBefore, details, usage }) =>
        Effect.sync(() => {
          const id = manager.appendCompaction(summary, firstKeptEntryId, tokensBefore, details, true, usage);
          return manager.getEntry(id) as CompactionEntry;
        }),
      announce: ({ type }) => Effect.sync(() => void announced.push(type)),
      runContextHooks: Effect.succeed,
      abort: Effect.void,
      compact: () =>
        Effect.fail(
          new PiCompactionFailed({ message: "an in-memory session has no compactor of Pi's", cancelled: false }),
        ),
    }),
  };
  return session;
};

/** A project whose saved sessions are `managers`, oldest first, each under the name of its file. */
export const memorySessionFiles = (managers: Readonly<Record<string, SessionManager>>): Layer.Layer<SessionFiles> => {
  const saved = (file: string): SessionFile.SessionFile | undefined =>
    SessionFile.of(file, [managers[file]?.getHeader(), ...(managers[file]?.getEntries() ?? [])]);
  return Layer.succeed(SessionFiles, {
    list: Effect.sync(() => Object.keys(managers).flatMap((file) => saved(file)?.header ?? [])),
    read: (file) =>
      Effect.suspend(() => Effect.mapError(Effect.fromNullishOr(saved(file)), () => new SessionUnreadable({ file }))),
    mentions: (file, text) => Effect.sync(() => JSON.stringify(saved(file) ?? "").includes(text)),
  });
};

/** The usual history, less each message that `isVisible` rejects. */
export const filteredHistory = (isVisible: (line: HistoryMessage) => boolean): Layer.Layer<History> =>
  Layer.succeed(History, { read: (branch) => Effect.sync(() => Visible.lines(branch).filter(isVisible)) });
