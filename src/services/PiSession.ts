/**
 * All that the programs may do to Pi's session: read it, add entries and messages, declare tools, and ask or tell other
 * extensions about a compaction. `layers/PiSessionLive.ts` is the real one, and `memorySession` the one for tests.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, Message, Usage } from "@earendil-works/pi-ai";
import type {
  CompactionEntry,
  CompactionResult,
  SessionBeforeCompactEvent,
  SessionBeforeCompactResult,
  SessionBoundaryDraft,
  SessionCompactEvent,
  SessionCompactFailedEvent,
} from "@earendil-works/pi-coding-agent";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type { Weigh } from "../domain/context/ContextSize.ts";
import type { Model } from "../domain/session/Models.ts";
import type { Compaction } from "../domain/session/Pending.ts";
import type { Snapshot } from "../domain/session/Snapshot.ts";
import type { ActiveTool } from "../domain/views/ContextView.ts";

/** No model with a known window is selected, so there is nothing to measure against. */
export class NoModel extends Data.TaggedError("NoModel")<{ readonly message: string }> {}

export class PiCompactionFailed extends Data.TaggedError("PiCompactionFailed")<{
  readonly message: string;
  /** By the user or by another extension. */
  readonly cancelled: boolean;
}> {}

/** An entry that is about to join the branch. */
export type Upcoming = SessionBoundaryDraft | { readonly type: "message"; readonly message: AgentMessage };

export interface Note {
  readonly customType: string;
  readonly content: string;
  readonly display: boolean;
}

/** What a new session starts with. */
export interface Seed {
  /** Saved for later checkpoints to read. The compaction hides them from the model. */
  readonly messages: ReadonlyArray<Message>;
  readonly entries: ReadonlyArray<{ readonly customType: string; readonly data: unknown }>;
  readonly compaction: Compaction;
  readonly tokensBefore: number;
  /** Text that is put in the editor, for the user to send. */
  readonly prompt: string | undefined;
  readonly notice: string;
}

/** What other extensions are told when they are asked about a compaction. */
export type Question = Pick<SessionBeforeCompactEvent, "preparation" | "reason" | "willRetry">;

export class PiSession extends Context.Service<
  PiSession,
  {
    /** The session as it would be with `upcoming` appended. */
    readonly snapshot: (upcoming?: ReadonlyArray<Upcoming>) => Effect.Effect<Snapshot, NoModel>;
    readonly findModel: (key: string) => Effect.Effect<Model | undefined>;
    /** Every model that Pi knows, as `provider/id`. */
    readonly knownModels: Effect.Effect<ReadonlyArray<string>>;
    /** The keys with which Pi reaches the selected model and `providers`. */
    readonly keysOf: (providers: ReadonlyArray<string>) => Effect.Effect<ReadonlyArray<string>>;
    /** Estimates the size of one of the session's messages. */
    readonly weigh: Weigh;
    /** The session's file, if it is saved. */
    readonly file: Effect.Effect<string | undefined>;
    /**
     * Ends this session, and starts one with the same model and thinking level. Pi lets only a command do that. The
     * result is false if it was not allowed.
     */
    readonly newSession: (seed: Seed) => Effect.Effect<boolean>;
    readonly isIdle: Effect.Effect<boolean>;
    readonly hasQueuedInput: Effect.Effect<boolean>;
    /** Whether Pi recognises this error as a context overflow. */
    readonly isOverflow: (reply: AssistantMessage) => boolean;
    /** Whether Pi sends a request again by itself after this error. */
    readonly isRetryable: (reply: AssistantMessage) => boolean;
    /** `messages` as Pi sends them, with no forgotten text, or undefined if that cannot be reproduced. */
    readonly asSent: (messages: ReadonlyArray<AgentMessage>) => Effect.Effect<ReadonlyArray<Message> | undefined>;

    /** Saves an entry that the model never sees. */
    readonly append: (customType: string, data: unknown) => Effect.Effect<void>;
    /** Adds a message for the model. `wake` starts a run with it. */
    readonly send: (note: Note, wake: boolean) => Effect.Effect<void>;
    /** Labels an entry in `/tree` unless it has a label, and returns the one that it ends up with. */
    readonly label: (id: string, label: string) => Effect.Effect<string>;
    /** Adds cost that belongs to no entry to the session's totals, under `model` or else the current one. */
    readonly recordUsage: (usage: Usage, note: string, model?: Model) => Effect.Effect<void>;

    /** The tools that the next request declares. */
    readonly activeTools: Effect.Effect<ReadonlyArray<ActiveTool>>;
    /** Whether the tool is this extension's, and allowed by the user. */
    readonly hasTool: (name: string) => Effect.Effect<boolean>;
    readonly declareTool: (name: string, declared: boolean) => Effect.Effect<void>;

    /**
     * Emits `session_before_compact`, with `ours` as this extension's answer. The last answer wins, as in Pi. This and
     * the next three members may be used only if the snapshot says `canCommit`.
     */
    readonly askToCompact: (
      question: Question,
      ours: CompactionResult | undefined,
    ) => Effect.Effect<SessionBeforeCompactResult | undefined>;
    readonly appendCompaction: (compaction: CompactionResult) => Effect.Effect<CompactionEntry>;
    /** Tells other extensions how a compaction ended. */
    readonly announce: (event: SessionCompactEvent | SessionCompactFailedEvent) => Effect.Effect<void>;
    /** `messages` as other extensions' `context` hooks would let them through. */
    readonly runContextHooks: (messages: ReadonlyArray<AgentMessage>) => Effect.Effect<ReadonlyArray<AgentMessage>>;
    readonly abort: Effect.Effect<void>;
    /** Runs Pi's compaction, which asks every extension and stops any run. */
    readonly compact: (instructions: string | undefined) => Effect.Effect<void, PiCompactionFailed>;
  }
>()("pi-effect-compact/PiSession") {}
