/** Arithmetic on the token counts that providers report, which can be missing or wrong in a saved session. */
import type { Usage } from "@earendil-works/pi-ai";

export const none: Usage = {
  input: 0,
  output: 0,
  cacheRead: 0,
  cacheWrite: 0,
  totalTokens: 0,
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 },
};

export const add = (a: Usage, b: Usage): Usage => ({
  input: a.input + b.input,
  output: a.output + b.output,
  cacheRead: a.cacheRead + b.cacheRead,
  cacheWrite: a.cacheWrite + b.cacheWrite,
  ...((a.cacheWrite1h || b.cacheWrite1h) && { cacheWrite1h: (a.cacheWrite1h ?? 0) + (b.cacheWrite1h ?? 0) }),
  totalTokens: a.totalTokens + b.totalTokens,
  cost: {
    input: a.cost.input + b.cost.input,
    output: a.cost.output + b.cost.output,
    cacheRead: a.cost.cacheRead + b.cost.cacheRead,
    cacheWrite: a.cost.cacheWrite + b.cost.cacheWrite,
    total: a.cost.total + b.cost.total,
  },
});

/** The request's tokens as the provider reported them, or 0 if it did not. */
export const billed = (usage: Usage | undefined): number =>
  usage ? usage.input + usage.cacheRead + usage.cacheWrite || 0 : 0;

/**
 * `usage` with `totalTokens` corrected, because Pi takes that field for the context's size. The billed counts and the
 * cost stay as they are.
 */
export const corrected = (usage: Usage, promptTokens: number): Usage =>
  Object.assign({ ...usage, totalTokens: Math.round(promptTokens) + usage.output }, { isTotalCorrected: true });

/** The size of the request, or 0 if the provider did not report it. */
export const prompt = (usage: Usage | undefined): number =>
  usage && Object.hasOwn(usage, "isTotalCorrected") ? usage.totalTokens - usage.output : billed(usage);

/** The size of the context once the reply is in it, or 0 if the provider did not report it. */
export const context = (usage: Usage | undefined): number =>
  usage && prompt(usage) > 0 ? usage.totalTokens || prompt(usage) + usage.output : 0;
