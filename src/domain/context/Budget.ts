/**
 * Every threshold and allowance of a compaction, in tokens. All are derived from the window, so none needs tuning.
 *
 * As the context grows it reaches `startAt`, where a summary is begun, and then `hardLimit`, where the context must shrink.
 * `maxRequest` is the largest request that still leaves room for a reply. The other fields size what a compaction leaves.
 */
import * as Limits from "../provider/Limits.ts";
import { windowOf } from "../provider/Limits.ts";
import { isSelfHosted, type Model, takesSystemMessages } from "../session/Models.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { type Config, thresholdTokens } from "../settings/Config.ts";
import { sum } from "../Tokens.ts";
import type { ContextSize } from "./ContextSize.ts";

/** Pi subtracts this margin from the declared window when it sizes a reply, even if that leaves only one token. */
const PI_OUTPUT_MARGIN = 4096;
/** The most room that is kept for a reply. Together with `PI_OUTPUT_MARGIN` it equals Pi's default reserve. */
const MAX_REPLY_ROOM = 12_288;
const CHECKPOINT_SHARE = 0.15;
const MIN_CHECKPOINT = 4000;
/** Every request pays to read the checkpoint, so on a very large window it grows more slowly than its share. */
const checkpointCap = (window: number): number => Math.min(window * CHECKPOINT_SHARE, 30_000 + window * 0.03);
const MAX_NARRATIVE = 12_000;
const MAX_RETAINED = 256_000;
/** How far below the hard limit a summary may begin. Two busy minutes of work add about 25,000 tokens. */
const MAX_HEAD_START = 30_000;
/** The smallest context for an early compaction, when the agent has finished a request and while it is working. */
export const EARLIEST = { finished: 55_000, working: 80_000 } as const;

export type Mode = Exclude<Config["mode"], "auto">;

export interface Budget {
  readonly window: number;
  /** Room that a reply needs. */
  readonly reply: number;
  /** The largest request that leaves room for `reply`. */
  readonly maxRequest: number;
  /** The hard limit: `maxRequest`, or the size at which Pi would compact if that is lower. */
  readonly hardLimit: number;
  /** What `hardLimit` would be without the limits that trials have only guessed. */
  readonly certainLimit: number;
  /** The size at which the agent must wait for a compaction. Infinite if all automatic compaction is off. */
  readonly blockAt: number;
  /** `compactAt`, capped at the hard limit. Infinite if the timing is Pi's. */
  readonly threshold: number;
  /** The size at which work on a compaction begins. */
  readonly startAt: number;
  /** The largest context that a compaction should leave. */
  readonly targetSize: number;
  /** The tokens of recent messages that a compaction keeps. `maxRetained` is the most that it may keep. */
  readonly keep: number;
  readonly maxRetained: number;
  /** The room for the checkpoint. `narrative` is the part of it that the model's summary may take. */
  readonly checkpoint: number;
  readonly narrative: number;
  /** The thresholds were derived from a limit on the number of messages, not on tokens. */
  readonly limitsMessages?: true;
}

/** The largest request to `model` that leaves room for `reply` tokens. */
export const requestRoom = (model: Model, window: number, reply: number): number =>
  Math.floor(
    Math.min(model.contextWindow - PI_OUTPUT_MARGIN, window - Math.min(PI_OUTPUT_MARGIN, window * 0.03)) - reply,
  );

/** The output limit that fits beside a request of `tokens`. */
export const outputRoom = ({ reply, window }: Budget, tokens: number): number =>
  Math.floor(Math.max(reply, window * 0.98 - tokens));

/**
 * Whether a context of `tokens` is within every certain limit, while a guessed limit has lowered `hardLimit`. A guess is no
 * reason to compact without a summary.
 */
export const restsOnGuess = ({ hardLimit, certainLimit }: Budget, tokens: number): boolean =>
  hardLimit < certainLimit && tokens < certainLimit;

export const modeFor = (config: Config, model: Model, limits: Limits.Limits, canAskModel: boolean): Mode => {
  if (config.mode === "model-led" && canAskModel && takesSystemMessages(model)) return "model-led";
  // Pi stops the run for its own summaries, so there is no background to work in.
  if (config.mode === "blocking" || config.summarizer === "pi" || config.summarizer === "offline") return "blocking";
  if (limits.isSingleSlot) return "blocking";
  return config.mode !== "background" && isSelfHosted(model) ? "blocking" : "background";
};

export const make = (
  { model, pi }: Pick<Snapshot, "model" | "pi">,
  config: Config,
  mode: Mode,
  limits: Limits.Limits,
  fixed: number,
): Budget => {
  const window = windowOf(limits);
  const replyIn = (tokens: number): number => Math.floor(Math.min(model.maxTokens, tokens / 8, MAX_REPLY_ROOM));
  const maxRequestIn = (tokens: number): number => Math.max(1, requestRoom(model, tokens, replyIn(tokens)));
  const [reply, maxRequest] = [replyIn(window), maxRequestIn(window)];
  // On a small window Pi's threshold is near zero, but it finds nothing to compact below `keepRecentTokens`.
  const piCompactsAt = Math.max(model.contextWindow - pi.reserveTokens, fixed + pi.keepRecentTokens * 0.8);
  const hardIn = (tokens: number): number => Math.min(maxRequestIn(tokens), pi.autoCompact ? piCompactsAt : Infinity);
  const hardLimit = hardIn(window);
  const isTimedByPi = config.compactAt === false;
  const threshold = isTimedByPi ? Infinity : Math.min(hardLimit, thresholdTokens(config.compactAt, window));
  const headStart = {
    background: Math.min(MAX_HEAD_START, window * 0.15),
    "model-led": Math.min(MAX_HEAD_START, window * 0.05),
    blocking: 0,
  }[mode];

  const targetSize = Math.min(hardLimit / 2, threshold * 0.6);
  const checkpoint = Math.floor(
    Math.min(checkpointCap(window), Math.max(MIN_CHECKPOINT, Math.min(hardLimit, threshold) * 0.3)),
  );
  const tailRoom = Math.max(0, Math.floor(targetSize - fixed - checkpoint / 2));
  const keep = config.summarizer === "pi" ? pi.keepRecentTokens : Math.min(pi.keepRecentTokens, tailRoom);
  const adaptive = Math.min(MAX_RETAINED, (window - 2 * pi.reserveTokens) / 4);
  return {
    window,
    reply,
    maxRequest,
    hardLimit,
    certainLimit: hardIn(limits.window),
    blockAt: !isTimedByPi ? hardLimit : pi.autoCompact ? maxRequest : Infinity,
    threshold,
    startAt: isTimedByPi ? Infinity : Math.floor(Math.min(threshold, hardLimit - headStart)),
    targetSize,
    keep,
    maxRetained: Math.max(keep, Math.min(config.maxRetainedTokens ?? adaptive, tailRoom)),
    checkpoint,
    narrative: Math.floor(Math.min(MAX_NARRATIVE, checkpoint / 2)),
  };
};

/**
 * Under a limit on messages, the thresholds become the sizes at which this conversation would reach that limit. Work
 * begins at four fifths of it, and a compaction keeps a third.
 */
export const withinMessages = (
  budget: Budget,
  { items, used, worst }: ContextSize,
  { walls }: Limits.Limits,
): Budget => {
  const most = Limits.wallAt(walls, "messages");
  if (most === Infinity) return budget;
  const each = sum(items, (item) => item.tokens) / Math.max(1, items.length);
  // The checkpoint is a message too.
  const growthTo = (messages: number): number => Math.floor((messages - items.length - 1) * each);
  const full = worst + growthTo(most + 0.5);
  const kept = sum(items.slice(-Math.ceil(most / 3)), (item) => item.tokens);
  const lower = (size: number, to: number): number => (size === Infinity ? size : Math.min(size, to));
  return {
    ...budget,
    limitsMessages: true,
    hardLimit: lower(budget.hardLimit, full),
    certainLimit: Limits.isStated(walls.messages) ? lower(budget.certainLimit, full) : budget.certainLimit,
    blockAt: lower(budget.blockAt, full),
    startAt: lower(budget.startAt, used + growthTo(most * 0.8)),
    keep: lower(budget.keep, kept),
    maxRetained: lower(budget.maxRetained, kept),
  };
};
