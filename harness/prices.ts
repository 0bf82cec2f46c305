/** Price lists, in dollars for a million tokens, and what tokens cost under them. */
import type { ModelCost } from "@earendil-works/pi-ai";
import { PRICES } from "./provider.ts";

export type Prices = ModelCost;

/** Writing to the cache costs a quarter more than plain input, as at Anthropic. */
export const PAID_WRITES: Prices = { ...PRICES, cacheWrite: 3.75 };
/** Every request is cached at no extra charge, as at OpenAI. */
export const FREE_WRITES: Prices = PRICES;

/** A request's tokens. `cached` and `written` are parts of `prompt`. */
export type Tokens = Readonly<Record<"prompt" | "cached" | "written" | "output", number>>;

export const costOf = (prices: Prices, { prompt, cached, written, output }: Tokens): number => {
  const tiers = (prices.tiers ?? []).toSorted((a, b) => a.inputTokensAbove - b.inputTokensAbove);
  const rates = tiers.findLast(({ inputTokensAbove }) => prompt > inputTokensAbove) ?? prices;
  const plain = prompt - cached - written;
  return (plain * rates.input + cached * rates.cacheRead + written * rates.cacheWrite + output * rates.output) / 1e6;
};
