/**
 * When an early compaction pays. Every request carries the old context again, hidden reasoning included, and the
 * session's own usage says what that has cost since the last compaction. Once it has cost more than a summary and a
 * refill of the cache would, compacting is the cheaper way to go on.
 */
import * as Option from "effect/Option";
import { EARLIEST } from "../context/Budget.ts";
import * as CutPoint from "../context/CutPoint.ts";
import * as Rereads from "../context/Rereads.ts";
import { type Limits, sharesCache } from "../provider/Limits.ts";
import * as Prices from "../provider/Prices.ts";
import { replyIn } from "../session/Messages.ts";
import { isSelfHosted, isUnpriced, type Model } from "../session/Models.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { detailsIn } from "../session/Stored.ts";
import * as Usage from "../session/Usage.ts";
import { sum } from "../Tokens.ts";
import type { Measurement } from "./Observation.ts";

/**
 * An early compaction begins once carrying the old context has cost this many times the compaction's price. The factor
 * is higher while the agent is working, because it still needs the files that it has read.
 */
export const TIMES = { finished: 1, working: 4 } as const;
/**
 * The largest share that a compaction may add to the bill so far. It bounds the loss if the session ends just after.
 */
export const MAX_SHARE_OF_BILL = 0.12;
/**
 * Defaults until the session has a summary to measure: the tokens that a summary writes, the tokens that its verifier
 * reads, and a transcript's size as a share of the messages that it covers.
 */
const [SUMMARY_TOKENS, VERIFIER_TOKENS, TRANSCRIPT_SHARE] = [2000, 14_000, 0.7];

export interface Facts extends Pick<Measurement, "mode">, CutPoint.EarlyFacts {
  readonly snapshot: Snapshot;
  readonly limits: Limits;
  /** The model that would be asked first for a summary. */
  readonly writer: Model;
  /** Requests before this time do not count. A script's run gains nothing from what earlier runs have carried. */
  readonly since: number;
}

/** Why `compactAt: "auto"` never compacts early on this model, or undefined if it may. */
export const obstacle = ({ snapshot: { model }, mode }: Facts): string | undefined => {
  if (isSelfHosted(model)) return "a self-hosted model costs nothing";
  return mode === "background" ? undefined : "the agent would have to wait for the summary";
};

const priceOfSummary = ({ snapshot: { model }, size, config, limits, writer }: Facts, freed: number): number => {
  // Dollars and tokens cannot be added, so unless both models have prices, the session's model sets the unit.
  const payer = isUnpriced(model) || isUnpriced(writer) ? model : writer;
  const { input, output, read, write } = Prices.at(Prices.inForce(payer, size.items), size.used);
  const isShared = sharesCache(limits) && config.summaryModels.length === 0;
  const verifying = config.summarizer === "verified" ? VERIFIER_TOKENS * write + SUMMARY_TOKENS * output : 0;
  const estimate =
    (isShared ? size.used * read : freed * TRANSCRIPT_SHARE * input) + SUMMARY_TOKENS * output + verifying;
  // The last summary is priced afresh, since another model may have written it.
  const last = detailsIn(size.previous)?.receipt.requests ? size.previous?.usage : undefined;
  const measured = last ? Prices.listed(payer, last, size.used) : 0;
  // A measured price may date from before the cache was known to miss.
  return Math.max(measured, measured > 0 && sharesCache(limits) ? 0 : estimate);
};

/**
 * What `carrying` the context that a compaction would free has cost since the last one, and the `price` of the next.
 */
export const of = (facts: Facts, reread = Rereads.inContext(facts)): { carrying: number; price: number } => {
  const { size, since } = facts;
  const model = Prices.inForce(facts.snapshot.model, size.items);
  const plan = Option.getOrUndefined(CutPoint.early(facts));
  const freed = Math.max(0, (plan?.saving ?? 0) - reread);
  // The estimates of the messages can be far from the provider's count, so `freed` is taken as a share of that count.
  const estimated = size.fixed + size.checkpoint + sum(size.items, ({ tokens }) => tokens);
  const left = size.used * (1 - freed / estimated);
  let [carrying, before] = [0, 0];
  for (const { message, predatesCompaction } of size.items) {
    if (predatesCompaction || message.role !== "assistant" || message.timestamp < since || !Usage.prompt(message.usage))
      continue;
    const [prompt, isWarm] = [Math.min(Usage.prompt(message.usage), size.used), Prices.wasWarm(message.usage)];
    // Text that is sent for the first time would have been paid for anyway.
    const cost = Prices.toCarry(model, Math.min(prompt, before), isWarm) - Prices.toCarry(model, left, isWarm);
    carrying += Math.max(0, cost) * Prices.relative(model, message);
    before = prompt;
  }
  return { carrying, price: priceOfSummary(facts, freed) + Prices.toRewrite(model, left) };
};

/** Whether to begin a compaction now, while the agent is `working` or when it has `finished` a request. */
export const pays = (facts: Facts, moment: keyof typeof TIMES): boolean => {
  const { config, size, snapshot } = facts;
  if (config.compactAt !== "auto" || size.used < EARLIEST[moment] || obstacle(facts)) return false;
  const bill = (): number => sum(snapshot.branch(), (entry) => Prices.of(snapshot.model, replyIn(entry)?.usage));
  const holds = ({ carrying, price }: ReturnType<typeof of>): boolean =>
    carrying >= price * TIMES[moment] && price <= bill() * MAX_SHARE_OF_BILL;
  // Measuring rereads takes a pass over the history and can only count against a compaction, so it is done last.
  return holds(of(facts, 0)) && holds(of(facts));
};
