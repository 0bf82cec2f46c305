/**
 * Measures the context. The size that the provider last reported is believed for as long as it describes the context,
 * and whatever came after it is estimated. Each message also gets a size of its own: its estimate at the session's
 * scale, and for a reply the hidden reasoning that the provider carries with it. `Calibration.ts` works out both.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { CompactionEntry, ProjectedSessionEntry } from "@earendil-works/pi-coding-agent";
import { type Block, blocksOf, isSent, replyIn } from "../session/Messages.ts";
import { type Model, wrote } from "../session/Models.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { type Breakdown, compactionId, dropIn, wordsIn } from "../session/Stored.ts";
import * as Usage from "../session/Usage.ts";
import { atWorst, estimate, sum } from "../Tokens.ts";
import * as Drops from "../visibility/Drops.ts";
import * as Calibration from "./Calibration.ts";

export const IMAGE_TOKENS = 1600;
const MESSAGE_TOKENS = 6;
const CALL_TOKENS = 10;

export interface Size {
  readonly tokens: number;
  /** The part of `tokens` that is the model's reasoning. */
  readonly reasoning: number;
  readonly chars: number;
  readonly imageBytes: number;
}

const NOTHING: Size = { tokens: 0, reasoning: 0, chars: 0, imageBytes: 0 };

/** One message that the model sees. Its tokens are calibrated, and include reasoning that the provider hides. */
export interface Item extends Size {
  readonly id: string;
  readonly message: AgentMessage;
  /** Whether the message is older than the previous compaction, which kept it in the context. */
  readonly predatesCompaction: boolean;
}

export interface ContextSize {
  /** The conversation, without system messages and the previous checkpoint. */
  readonly items: ReadonlyArray<Item>;
  readonly previous: CompactionEntry | undefined;
  /** The system prompt and tool declarations, which no compaction can free. */
  readonly fixed: number;
  readonly checkpoint: number;
  /** Reported tokens for each estimated one. */
  readonly scale: number;
  /** The size of the next request. */
  readonly used: number;
  /** `used`, with a safety margin on whatever the provider has not counted yet. */
  readonly worst: number;
  /** The part of `used` that the provider has counted. */
  readonly reported: number;
  /** The size that Pi's footer and threshold use. Pi counts four characters a token for text with no reported usage. */
  readonly byPi: number;
  readonly bytes: number;
}

const wireText = (block: Block): string => {
  if (block.type === "toolCall") return block.name + JSON.stringify(block.arguments);
  return (block.type === "text" ? block.text : block.type === "thinking" ? block.thinking : "") ?? "";
};

export type Weigh = (message: AgentMessage) => Size;

export const weigh: Weigh = (message) => {
  const blocks = blocksOf(message);
  const texts = blocks.map(wireText);
  if (message.role === "system") {
    texts.push(Object.values(message.sections ?? {}).join("\n"), JSON.stringify(message.toolsAdded ?? ""));
  }
  const extra = sum(blocks, ({ type }) => (type === "image" ? IMAGE_TOKENS : type === "toolCall" ? CALL_TOKENS : 0));
  const estimates = texts.map(estimate);
  return {
    tokens: MESSAGE_TOKENS + extra + sum(estimates, (tokens) => tokens),
    reasoning: estimates.reduce((total, tokens, at) => total + (blocks[at]?.type === "thinking" ? tokens : 0), 0),
    chars: sum(texts, (text) => text.length),
    imageBytes: sum(blocks, (block) => (block.type === "image" ? block.data.length : 0)),
  };
};

type Draft = { -readonly [K in keyof Item]: Item[K] };

/** What is known so far, on the way through the context from its oldest message. */
interface Tally {
  /** The newest reported size that still describes the context, or 0 if none does. */
  reported: number;
  /** What has been added since the newest reply with usage. */
  tokens: number;
  chars: number;
  /** The step that began with that reply, if the current model wrote it. */
  step: Calibration.Step | undefined;
  readonly steps: Array<Calibration.Step>;
}

/** Folds in one message. A reply with usage ends the step before it, and its count replaces the estimate. */
const advance = (tally: Tally, message: AgentMessage, size: Size, model: Model): void => {
  const { step } = tally;
  if (message.role !== "assistant" || Usage.prompt(message.usage) === 0) {
    tally.tokens += size.tokens;
    tally.chars += size.chars;
    if (step) step.following = tally.tokens;
    if (step && message.role === "user") step.endsTurn = true;
    return;
  }
  const { usage } = message;
  tally.step = undefined;
  if (wrote(model, message)) {
    if (step && tally.reported > 0) step.growth = Usage.prompt(usage) - Usage.prompt(step.usage);
    const hasThinking = blocksOf(message).some(({ type }) => type === "thinking");
    tally.step = { usage, reply: size.tokens, hasThinking, following: 0, endsTurn: false, isEdited: false };
    tally.steps.push(tally.step);
  }
  tally.reported = Usage.context(usage);
  tally.tokens = tally.chars = 0;
};

/**
 * Scales the estimate of each item, adds the hidden reasoning to the `replies` that began steps, and returns the scale.
 */
const calibrate = (
  items: ReadonlyArray<Draft>,
  steps: ReadonlyArray<Calibration.Step>,
  replies: ReadonlyMap<Calibration.Step, Draft>,
): number => {
  const scale = Calibration.scaleOf(steps);
  for (const item of items) {
    item.tokens = Math.ceil(item.tokens * scale);
    item.reasoning = Math.ceil(item.reasoning * scale);
  }
  const hidden = Calibration.hiddenReasoning(steps, scale);
  steps.forEach((step, at) => {
    const reply = replies.get(step);
    if (!reply) return;
    reply.tokens += hidden[at] ?? 0;
    reply.reasoning += hidden[at] ?? 0;
  });
  return scale;
};

const previousIn = (context: ReadonlyArray<ProjectedSessionEntry>): CompactionEntry | undefined =>
  context[0]?.sourceEntry.type === "compaction" ? context[0].sourceEntry : undefined;

/**
 * For each summary in the context that Pi or another extension wrote, the user's words that are sent with it. A summary
 * that was dropped has none.
 */
export const wordsBeside = (context: ReadonlyArray<ProjectedSessionEntry>): ReadonlyMap<AgentMessage, string> => {
  const beside = new Map<AgentMessage, string>();
  const dropped = Drops.on(context.map(({ sourceEntry }) => sourceEntry));
  for (const { sourceEntry } of context) {
    const words = wordsIn(sourceEntry);
    if (words && dropped.has(words.id)) continue;
    const summary = words?.text && context.find((entry) => entry.sourceEntry.id === words.id)?.messages.at(-1);
    if (summary) beside.set(summary, words.text);
  }
  return beside;
};

export const measure = ({ context, systemPrompt, model }: Snapshot, sizeOf: Weigh = weigh): ContextSize => {
  const previous = previousIn(context);
  const tally: Tally = { reported: 0, tokens: 0, chars: 0, step: undefined, steps: [] };
  const items: Array<Draft> = [];
  const replies = new Map<Calibration.Step, Draft>();
  const system: Array<Size> = [];
  let checkpoint = NOTHING;
  const words = wordsBeside(context);
  const inForceSince = compactionId(previous);
  let predatesCompaction = previous !== undefined;
  /** Entries from here on came after the last reported size. An edit to any other makes that size out of date. */
  let uncounted = 0;
  let places: ReadonlyMap<string, number> | undefined;
  const isCounted = (id: string): boolean =>
    ((places ??= new Map(context.map(({ sourceEntry }, at) => [sourceEntry.id, at]))).get(id) ?? -1) < uncounted;
  /** Pi trusts no reported size from before any edit at all. */
  let isEditedSince = false;

  context.forEach(({ sourceEntry: entry, messages }, at) => {
    // A compaction that was pending has been in force since then, not only since its copy was saved.
    const isNew: boolean =
      predatesCompaction && at > 0 && (entry.parentId === inForceSince || entry.parentId === previous?.id);
    predatesCompaction &&= !isNew;
    if (isNew || entry.type === "compaction" || (entry.type === "context_edit" && isCounted(entry.targetId))) {
      tally.reported = 0;
    }
    if (dropIn(entry)?.ids.some(isCounted)) tally.reported = 0;
    isEditedSince ||= entry.type === "context_edit";
    // A reply that was cut off for lack of room is hidden so that its request can be retried. Its usage still gives the
    // true size of that request.
    const hidden = messages.length === 0 ? replyIn(entry) : undefined;
    if (hidden?.stopReason === "length" && Usage.prompt(hidden.usage) > 0) {
      // Messages that were shortened for the retry were counted whole, so this growth says nothing of the estimates.
      if (tally.step?.isEdited) tally.reported = 0;
      advance(tally, hidden, NOTHING, model);
      tally.reported = Usage.prompt(hidden.usage);
      uncounted = at;
    }
    const isEdited = entry.type === "message" && messages[0] !== entry.message;
    for (const message of messages) {
      if (!isSent(message)) continue;
      const beside = words.get(message);
      const size = sizeOf(beside && "summary" in message ? { ...message, summary: message.summary + beside } : message);
      advance(tally, message, size, model);
      if (tally.tokens === 0) {
        uncounted = at + 1;
        isEditedSince = false;
      }
      if (message.role === "system") system.push(size);
      else if (message.role === "compactionSummary") checkpoint = size;
      else {
        const { tokens, reasoning, chars, imageBytes } = size;
        const item = { id: entry.id, message, predatesCompaction, tokens, reasoning, chars, imageBytes };
        items.push(item);
        // An edit replaces the whole of a reply, and with it the blocks that stand for its hidden reasoning.
        if (tally.step && tally.tokens === 0 && !isEdited) replies.set(tally.step, item);
      }
    }
    if (tally.step && isEdited) tally.step.isEdited = true;
  });

  const scale = calibrate(items, tally.steps, replies);
  // A prompt that another extension forces, or that Pi has not recorded yet, is not among the entries.
  const promptChars = Math.max(
    sum(system, (size) => size.chars),
    systemPrompt.length,
  );
  const fixed = Math.max(
    sum(system, (size) => size.tokens),
    Math.ceil(systemPrompt.length / 4),
  );
  const chars = promptChars + checkpoint.chars + sum(items, (item) => item.chars);
  const reported = predatesCompaction ? 0 : tally.reported;
  const guessed =
    reported > 0 ? tally.tokens * scale : fixed + checkpoint.tokens * scale + sum(items, (item) => item.tokens);
  return {
    items,
    previous,
    fixed,
    checkpoint: Math.ceil(checkpoint.tokens * scale),
    scale,
    used: reported + Math.ceil(guessed),
    worst: reported + atWorst(guessed, reported > 0 ? tally.chars : chars),
    reported,
    byPi: Math.ceil(reported > 0 && !isEditedSince ? reported + tally.chars / 4 : chars / 4),
    bytes: chars + sum(items, (item) => item.imageBytes),
  };
};

export const tokensOf = (items: ReadonlyArray<Item>): number => sum(items, (item) => item.tokens);

export const worstOf = (item: Item): number => atWorst(item.tokens, item.chars);

/**
 * The size to show the user: Pi's own figure, unless that is more than 5% off. Pi's figure can be far off when the
 * provider has counted little of the context.
 */
export const shown = ({ used, byPi }: ContextSize): number => (Math.abs(used - byPi) <= used * 0.05 ? byPi : used);

/** The parts of the context, in proportion, so that they add up to the size that is shown. */
export const breakdown = (size: ContextSize): Breakdown => {
  const { items, fixed, checkpoint } = size;
  const used = shown(size);
  const of = (...roles: ReadonlyArray<string>): number =>
    tokensOf(items.filter((item) => roles.includes(item.message.role)));
  const ratio = Math.max(0, used - fixed) / Math.max(1, checkpoint + tokensOf(items));
  return {
    system: Math.min(fixed, used),
    checkpoint: Math.round((checkpoint + of("branchSummary")) * ratio),
    user: Math.round(of("user", "custom") * ratio),
    assistant: Math.round(of("assistant") * ratio),
    tools: Math.round(of("toolResult", "bashExecution") * ratio),
  };
};
