/** A model's prices for one token: in dollars, or for a hosted model that lists none, in tokens of plain input. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ModelCost, Usage as PiUsage } from "@earendil-works/pi-ai";
import * as Format from "../Format.ts";
import { isUnpriced, type Model, wrote } from "../session/Models.ts";
import * as Usage from "../session/Usage.ts";

export interface Prices {
  readonly input: number;
  readonly output: number;
  /** The prices of a cache read and a cache write. If the model lists none, each is the price of input. */
  readonly read: number;
  readonly write: number;
}

const USUAL_RATIOS: Prices = { input: 1, output: 5, read: 0.1, write: 1.25 };
/**
 * A write that the cache keeps for an hour costs this many times plain input. Pi lists only the price for five minutes.
 */
const LONG_WRITE = 2;

const longWrites = <Rates extends Pick<ModelCost, "input" | "cacheWrite">>(rates: Rates): Rates => ({
  ...rates,
  cacheWrite: rates.input * LONG_WRITE,
});

/** `model` with the price of one-hour cache writes, if `usage` shows such a write. */
export const writingAs = (model: Model, usage: PiUsage | undefined): Model => {
  if (!usage?.cacheWrite1h) return model;
  const { tiers } = model.cost;
  return { ...model, cost: { ...longWrites(model.cost), ...(tiers && { tiers: tiers.map(longWrites) }) } };
};

/** `model` at the prices that its newest cache write in `context` was billed at. */
export const inForce = (model: Model, context: ReadonlyArray<{ readonly message: AgentMessage }>): Model => {
  const newest = context.findLast(
    ({ message }) => message.role === "assistant" && wrote(model, message) && message.usage?.cacheWrite > 0,
  )?.message;
  return writingAs(model, newest?.role === "assistant" ? newest.usage : undefined);
};

/** The prices of a request of `tokens`. The highest tier that it passes applies to all of it. */
export const at = (model: Model, tokens: number): Prices => {
  if (isUnpriced(model)) return USUAL_RATIOS;
  const { cost } = model;
  const tier = cost.tiers
    ?.filter(({ inputTokensAbove }) => tokens > inputTokensAbove)
    .toSorted((a, b) => b.inputTokensAbove - a.inputTokensAbove)[0];
  const { input, output, cacheRead, cacheWrite } = tier ?? cost;
  return {
    input: input / 1e6,
    output: output / 1e6,
    read: (cacheRead || input) / 1e6,
    write: (cacheWrite || input) / 1e6,
  };
};

/** Whether the cache served most of the request. */
export const wasWarm = (usage: PiUsage): boolean =>
  usage.cacheRead * 2 >= usage.input + usage.cacheRead + usage.cacheWrite;

/** What it costs to carry `tokens` of old context through one request. */
export const toCarry = (model: Model, tokens: number, isWarm: boolean): number =>
  tokens * at(model, tokens)[isWarm ? "read" : "write"];

/** What it costs, beyond reading them, to put `tokens` into the cache again. */
export const toRewrite = (model: Model, tokens: number): number =>
  toCarry(model, tokens, false) - toCarry(model, tokens, true);

/** What `usage` would cost on `model`. If it is the sum of several requests, `tokens` is the size of one. */
export const listed = (model: Model, usage: PiUsage, tokens: number = Usage.prompt(usage)): number => {
  const { input, output, read, write } = at(model, tokens);
  const long = usage.cacheWrite1h ?? 0;
  const writing = (usage.cacheWrite - long) * write + long * input * LONG_WRITE;
  return usage.input * input + usage.output * output + usage.cacheRead * read + writing || 0;
};

/** What `usage` cost, or if it states no cost in the unit of `model`, what it would cost there. */
export const of = (model: Model, usage: PiUsage | undefined): number =>
  usage ? (!isUnpriced(model) && usage.cost?.total) || listed(model, usage) : 0;

/** What `reply` cost, as a share of what it would cost on `model`. It is below 1 if a cheaper model wrote the reply. */
export const relative = (model: Model, reply: AssistantMessage): number =>
  wrote(model, reply) || isUnpriced(model) ? 1 : Math.min(1, reply.usage.cost?.total / listed(model, reply.usage) || 0);

/** Formats an amount in dollars, or in tokens if `model` lists no prices. */
export const format = (model: Model, amount: number): string =>
  isUnpriced(model) ? `${Format.tokens(amount)} tokens` : Format.dollars(amount);
