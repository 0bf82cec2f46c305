/**
 * Chooses the cut: the first message that a compaction keeps. Everything before the cut is summarized, and the messages
 * from the cut on are the tail.
 *
 * A cut never separates a tool result from its call, and never removes input that has not been answered. `plan` gives
 * the usual cut, `early` the cut of a compaction that only saves money, and `held` the cut of a summary that waits
 * until Pi starts a compaction.
 */
import * as Option from "effect/Option";
import { callsOf, imagesOf } from "../session/Messages.ts";
import { type PiSettings, UNSAVED } from "../session/Snapshot.ts";
import type { Config } from "../settings/Config.ts";
import { sum } from "../Tokens.ts";
import type { Budget } from "./Budget.ts";
import { type ContextSize, type Item, tokensOf } from "./ContextSize.ts";

export interface Plan {
  /** The first entry that is kept. */
  readonly cut: string;
  /** Tokens that the compaction is predicted to free. */
  readonly saving: number;
}

/** A first narrative and the checkpoint's frame take about this much. */
const TYPICAL_NARRATIVE = 1500;

/** Where the messages that must be kept begin: the last tool batch, the last answer, or input not yet answered. */
export const unanswered = (items: ReadonlyArray<Item>): number => {
  const reply = items.findLastIndex(({ message }) => message.role === "assistant");
  const last = items[reply];
  const isAnswer = last !== undefined && callsOf(last.message).length === 0;
  const isAskedSince = items.slice(reply + 1).some(({ message }) => message.role === "user");
  // Pi cannot edit these two kinds, so a cut is the only way to be rid of a large one.
  const fixed = items.findLastIndex(
    ({ message }) => message.role === "bashExecution" || message.role === "branchSummary",
  );
  return Math.max(0, isAnswer && isAskedSince ? reply + 1 : reply, Math.min(fixed + 1, items.length - 1));
};

interface Cut {
  readonly index: number;
  readonly item: Item;
  readonly tail: number;
}

/** Every valid cut, newest first. A valid cut summarizes at least one item, and keeps the call of every kept result. */
const safeCuts = (items: ReadonlyArray<Item>): ReadonlyArray<Cut> => {
  const called = new Set(items.flatMap((item) => callsOf(item.message).map((call) => call.id)));
  const latest = unanswered(items);
  const awaited = new Set<string>();
  const cuts: Array<Cut> = [];
  let tail = 0;
  for (const [index, item] of [...items.entries()].slice(1).toReversed()) {
    const { message } = item;
    tail += item.tokens;
    for (const call of callsOf(message)) awaited.delete(call.id);
    if (message.role === "toolResult") {
      if (called.has(message.toolCallId)) awaited.add(message.toolCallId);
    } else if (awaited.size === 0 && index <= latest && !item.id.startsWith(UNSAVED)) {
      cuts.push({ index, item, tail });
    }
  }
  return cuts;
};

/** The newest cut that keeps `keep` tokens, or the next newer one if that would keep over `most`. */
const keeping = (cuts: ReadonlyArray<Cut>, keep: number, most: number): Cut | undefined => {
  const at = cuts.findIndex((cut) => cut.tail >= keep);
  const cut = cuts[at];
  return cut && cut.tail > most ? (cuts[at - 1] ?? cut) : cut;
};

/**
 * Starts from a tail of `budget.keep` tokens, or of half the conversation if the conversation is shorter than that.
 * Then widens the tail to each index in `widenTo`, provided that the tail fits `budget.maxRetained` and holds no
 * message from before the previous compaction.
 */
const cutFor = (
  size: ContextSize,
  budget: Budget,
  widenTo: ReadonlyArray<number>,
  most: (cuts: ReadonlyArray<Cut>) => number = () => budget.maxRetained,
): Cut | undefined => {
  const { items } = size;
  const cuts = safeCuts(items);
  const base =
    keeping(cuts, budget.keep, most(cuts)) ?? keeping(cuts, tokensOf(items) / 2, budget.maxRetained) ?? cuts.at(-1);
  if (!base) return undefined;

  const extend = (current: Cut, index: number): Cut => {
    const wider = cuts.find((cut) => cut.index <= index);
    return wider && wider.index < current.index && wider.tail <= budget.maxRetained && !wider.item.predatesCompaction
      ? wider
      : current;
  };
  return widenTo.reduce(extend, base);
};

/** The size of a checkpoint that quotes all that the user put in before `cut`. */
const withUsersInput = (size: ContextSize, budget: Budget, cut: Cut): number => {
  const inputs = size.items
    .slice(0, cut.index)
    .filter(({ message }) => message.role === "user" || message.role === "bashExecution");
  return Math.max(size.checkpoint, Math.min(TYPICAL_NARRATIVE, budget.narrative)) + tokensOf(inputs);
};

/** The plan for `cut`, whose checkpoint takes at most `most` tokens. */
const planAt = (
  size: ContextSize,
  budget: Budget,
  cut: Cut | undefined,
  most: number = budget.checkpoint,
): Option.Option<Plan> => {
  if (!cut) return Option.none();
  const checkpoint = Math.min(most, withUsersInput(size, budget, cut));
  // Under a limit on messages, a short one takes as much of the room as a long one.
  const saving = budget.limitsMessages
    ? (size.used * cut.index) / size.items.length
    : tokensOf(size.items.slice(0, cut.index)) + size.checkpoint - checkpoint;
  return Option.some({ cut: cut.item.id, saving });
};

/** The usual cut: the tail grows to the whole latest user turn, and then to `keepMessages` messages. */
export const plan = (size: ContextSize, budget: Budget, keepMessages: number): Option.Option<Plan> => {
  const latestTurn = size.items.findLastIndex(({ message }) => message.role === "user");
  return planAt(size, budget, cutFor(size, budget, [latestTurn, size.items.length - keepMessages]));
};

/** A request can be followed by this many questions and replies before the work on it begins. */
const MAX_CLARIFICATIONS = 3;

/**
 * The index of the first message with an image in the latest request. The request reaches back over exchanges in which
 * the agent called no tool, since it may only have asked what was meant.
 */
const latestImages = (items: ReadonlyArray<Item>): number => {
  const latest = items.findLastIndex(({ message }) => message.role === "user");
  const answers = items.flatMap(({ message }, at) =>
    at < latest && message.role === "assistant" && callsOf(message).length === 0 ? at : [],
  );
  const work = items.findLastIndex(({ message }, at) => at < (answers.at(-1) ?? 0) && callsOf(message).length > 0);
  const afterWork = work < 0 ? undefined : answers.find((at) => at > work);
  const answer = Math.max(afterWork ?? -1, answers.at(-1 - MAX_CLARIFICATIONS) ?? -1);
  return items.findIndex(({ message }, at) => at > answer && message.role === "user" && imagesOf(message).length > 0);
};

/** The most tokens of the user's words that a checkpoint keeps whole for an early compaction. */
export const maxPromised = ({ hardLimit }: Budget): number => hardLimit / 2;
/** A plan uses only this share of `maxPromised`, because the checkpoint counts its text more cautiously. */
const PROMISE_MARGIN = 0.7;

export interface EarlyFacts {
  readonly size: ContextSize;
  readonly budget: Budget;
  readonly config: Config;
  /** Whether the user has set `keepRecentMessages`. */
  readonly isKeepSet: boolean;
}

/**
 * The cut of an early compaction. Its purpose is to save money, so it keeps half the usual tokens, or
 * `keepRecentMessages` messages if they fit in the usual tokens. If the user has set how much to keep, those messages
 * get the same room as in any other compaction.
 *
 * An early compaction loses none of the user's input. The user's words move to the checkpoint whole, so they do not
 * count as freed. A checkpoint cannot hold images, so the cut stays before the images of the latest request. If either
 * is impossible, there is no plan.
 */
export const early = ({ size, budget, config, isKeepSet }: EarlyFacts): Option.Option<Plan> => {
  const { keepRecentMessages, maxRetainedTokens } = config;
  const isChosen = isKeepSet || maxRetainedTokens !== undefined;
  const lean = { ...budget, keep: budget.keep / 2, maxRetained: isChosen ? budget.maxRetained : budget.keep };
  const usual = cutFor(size, lean, [size.items.length - keepRecentMessages], () => budget.keep);
  const images = latestImages(size.items);
  const cut =
    usual && images >= 0 && images < usual.index ? safeCuts(size.items).find(({ index }) => index <= images) : usual;
  const hasRoom = cut && withUsersInput(size, budget, cut) <= maxPromised(budget) * PROMISE_MARGIN;
  return hasRoom ? planAt(size, budget, cut, Infinity) : Option.none();
};

/**
 * The cut of a summary that is held until Pi starts a compaction. It keeps less now, because the turns between now and
 * the hard limit will be kept as well.
 */
export const held = (size: ContextSize, budget: Budget): Option.Option<Plan> => {
  const keep = Math.max(budget.keep / 2, budget.keep - Math.max(0, budget.hardLimit - size.used));
  // Of the two tails on either side of `keep`, the nearer one is taken.
  const cut = cutFor(size, { ...budget, keep }, [], (cuts) =>
    Math.min(budget.maxRetained, 2 * keep - (cuts.findLast(({ tail }) => tail < keep)?.tail ?? 0)),
  );
  return planAt(size, budget, cut);
};

/** Whether Pi's own compaction would find something to summarize. If not, it asks no extension either. */
export const piCanCut = ({ items }: ContextSize, { keepRecentTokens }: PiSettings): boolean => {
  // Pi keeps messages until they add up to `keepRecentTokens`, and then back to a message that it may cut at.
  const first = items.findIndex(({ message }, at) => at > 0 && message.role !== "toolResult");
  return first > 0 && sum(items.slice(first), (item) => item.chars / 4) > keepRecentTokens;
};
