/**
 * The input and output of the fallback chain, which tries one method of summarizing after another. A `Task` says what
 * to summarize and with which models, and a `Summary` is the result. The functions here divide a model's window between
 * the prompt and the reply.
 */
import type { Message, ModelThinkingLevel } from "@earendil-works/pi-ai";
import { type Narrative, split } from "../checkpoint/Narrative.ts";
import { requestRoom } from "../context/Budget.ts";
import type { HistoryMessage } from "../session/Branch.ts";
import * as Messages from "../session/Messages.ts";
import type { Model } from "../session/Models.ts";
import type { Rung } from "../session/Stored.ts";
import type { Config } from "../settings/Config.ts";
import { fit, slice } from "../Text.ts";
import { outgoing } from "../Tokens.ts";
import * as SummaryPrompt from "./SummaryPrompt.ts";
import type { Brief } from "./SummaryPrompt.ts";
import * as Transcript from "./Transcript.ts";

/** A model, with its real window as far as that is known. */
export interface Writer {
  readonly model: Model;
  readonly window: number;
  /** This field and the next are copied from the model's `Limits`. */
  readonly alternates?: boolean;
  readonly cacheMisses?: number;
}

export interface Task {
  readonly config: Config;
  readonly brief: Brief;
  /** `summaryModels`, tried in order before `own`. */
  readonly preferred: ReadonlyArray<Writer>;
  readonly own: Writer;
  readonly thinking: ModelThinkingLevel;
  readonly scale: number;
  readonly previous: Narrative | undefined;
  /** Everything before the cut that `previous` does not cover. */
  readonly span: ReadonlyArray<HistoryMessage>;
  readonly cut: string;
  /** What stays in context, from the cut on. */
  readonly tail: ReadonlyArray<HistoryMessage>;
  /** The agent's last request, if the provider still has it cached and an instruction fits after it. */
  readonly live: ReadonlyArray<Message> | undefined;
  /** The size of `live`. `reportsCache` says whether the provider has shown that it reports cache hits. */
  readonly liveTokens?: number;
  readonly reportsCache?: boolean;
  /**
   * Tool results that no request has carried yet are shown to no model, because another extension may still mask them.
   */
  readonly withholdsUnsent?: boolean;
}

/** A one-pass summary. */
export interface Written {
  readonly narrative: Narrative;
  /** The model, with whatever was learnt of its window. */
  readonly writer: Writer;
}

export interface Summary {
  readonly rung: Exclude<Rung, "pi">;
  readonly narrative: Narrative;
  /** The last message that the model had seen, apart from tool results. */
  readonly asOf?: string | undefined;
}

/**
 * One summary reads its transcript in at most this many requests. Of older history, only what code quotes stays in
 * view.
 */
export const MAX_PARTS = 16;

/** Most providers count thinking against the output limit, so a prompt leaves at least this much for it. */
const THINKING_TOKENS = 8192;

/**
 * The text that the next state starts from: the previous state, or the whole of the notes if they have no state, as
 * another compactor's do not.
 */
export const stateOf = (notes: Narrative | undefined): string | undefined =>
  notes && (split(notes.text).state || notes.text);

/** How long a narrative `writer` can be asked for: a smaller model than the session's must fit its own window. */
export const narrativeTokens = ({ brief }: Pick<Task, "brief">, { model, window }: Writer): number =>
  Math.floor(Math.min(brief.maxTokens, window * 0.075, model.maxTokens));

export const outputTokens = (task: Pick<Task, "brief">, writer: Writer, thinking: ModelThinkingLevel): number => {
  const extra = writer.model.reasoning && thinking !== "off" ? Math.min(THINKING_TOKENS, writer.window / 8) : 0;
  return Math.floor(Math.min(writer.model.maxTokens, narrativeTokens(task, writer) * 1.1 + extra));
};

/** The output limit for a prompt of `tokens`. A model that thinks gets all the room that there is, as under Pi. */
export const outputLimit = (
  task: Pick<Task, "brief">,
  writer: Writer,
  thinking: ModelThinkingLevel,
  tokens: number,
  mayThink: boolean = writer.model.reasoning,
): number =>
  Math.max(
    outputTokens(task, writer, thinking),
    mayThink ? Math.min(writer.model.maxTokens, requestRoom(writer.model, writer.window, tokens)) : 0,
  );

export const inputTokens = (task: Pick<Task, "brief">, writer: Writer, thinking: ModelThinkingLevel): number =>
  requestRoom(writer.model, writer.window, outputTokens(task, writer, thinking));

/** The thinking level of every summary request except the one that shares the agent's prompt cache. */
export const ownThinking = ({ config, thinking }: Task): ModelThinkingLevel => config.summaryThinking ?? thinking;

/**
 * The summary that needs no model. It repeats the previous state, and relies on the checkpoint's episodes and
 * quotations for the rest.
 */
export const offline = ({ previous }: Task): Summary => ({
  rung: "offline",
  narrative: { text: split(previous?.text ?? "").state },
});

/** The brief, cut down to what `writer` has room for. */
export const briefFor = (task: Task, writer: Writer): Brief => {
  const shorten = (text: string | undefined, share: number): string | undefined =>
    text && fit(text, writer.window * share, outgoing(task.scale));
  return {
    request: shorten(task.brief.request, 0.03),
    instructions: shorten(task.brief.instructions, 0.1),
    maxTokens: narrativeTokens(task, writer),
  };
};

/** The instruction that follows the agent's own request. */
export const sharedPrompt = ({ span, tail }: Pick<Task, "span" | "tail">, brief: Brief): string =>
  SummaryPrompt.shared(brief, Transcript.tokensIn(span), tail[0] ? slice(Messages.body(tail[0].message), 0, 300) : "");
