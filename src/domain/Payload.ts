import * as Predicate from "effect/Predicate";

/** The output limit's name in the Anthropic, Chat Completions and Responses formats. */
const OUTPUT_LIMITS = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/**
 * Lowers a request's output limit to `tokens`, or returns undefined if it is low enough. Strict servers refuse a
 * request whose prompt and output limit together pass their window, and Pi sizes the limit by the declared one.
 */
export const capOutput = (payload: unknown, tokens: number): unknown => {
  if (!Predicate.isObject(payload)) return undefined;
  // Anthropic wants the limit above the thinking budget.
  const thinking = Predicate.hasProperty(payload["thinking"], "budget_tokens")
    ? Number(payload["thinking"].budget_tokens)
    : 0;
  const cap = Math.max(tokens, thinking + 1);
  const key = OUTPUT_LIMITS.find((name) => Number(payload[name]) > cap);
  return key && { ...payload, [key]: cap };
};
