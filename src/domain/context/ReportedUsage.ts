/**
 * Checks the prompt size that a provider reports against what was sent. A wrong size matters because Pi's threshold and
 * output limit trust it too. `correction` replaces a size that is far too small, far too large or a running total.
 * `plateau` detects a server that silently truncates prompts.
 */
import type { Usage as PiUsage } from "@earendil-works/pi-ai";
import { isSelfHosted, type Model, wrote } from "../session/Models.ts";
import * as Usage from "../session/Usage.ts";
import { type ContextSize, tokensOf } from "./ContextSize.ts";

/** No tokenizer counts text at more than about this many times the estimate. */
const MOST_PER_ESTIMATE = 3;
/** Room for what a provider adds to a request, and for a system prompt that the session has no record of. */
const SLACK = 3000;
const UNRECORDED = 25_000;

/** Most reports are near the estimate, and need no closer look. */
export const isExpected = (usage: PiUsage, estimate: number): boolean =>
  Usage.billed(usage) === 0 || (Usage.billed(usage) <= estimate * 1.1 + 500 && Usage.billed(usage) >= estimate / 10);

/** The prompt's true size, if the reported one cannot be right. `size` is the context that was sent. */
export const correction = (usage: PiUsage, size: ContextSize, model: Model): number | undefined => {
  const reported = Usage.billed(usage);
  const whole = size.fixed + (size.checkpoint + tokensOf(size.items)) / size.scale;
  if (reported < size.fixed / 2 && reported < whole / 20) return size.used;

  const at = size.items.findLastIndex(({ message }) => message.role === "assistant" && Usage.billed(message.usage) > 0);
  const last = size.items[at]?.message;
  const before = last?.role === "assistant" && wrote(model, last) ? last.usage : undefined;
  const added = Math.max(before?.output ?? 0, 0) + tokensOf(size.items.slice(at + 1)) / size.scale;
  const step = reported - Usage.billed(before);
  const most = whole * MOST_PER_ESTIMATE + UNRECORDED;

  // A running total grows by the whole prompt each time, where a true count grows by what was added.
  const isMeasured = size.reported > 0 && Usage.prompt(before) === Usage.billed(before);
  const longestStep = isMeasured ? size.used * 1.5 : whole * 2;
  const isRunningTotal =
    before !== undefined &&
    step >= whole * 0.7 &&
    step <= longestStep &&
    (step > added * 2 + 500 || size.reported === 0);
  if (isRunningTotal) return step;
  // A jump is believed once a second report agrees with it.
  const isJump =
    before !== undefined &&
    size.reported > 0 &&
    step > ((size.used - size.reported + added) * MOST_PER_ESTIMATE) / 2 + size.reported * 0.1 + SLACK;
  return isJump || reported > Math.max(most, size.used * 1.5) ? size.used : undefined;
};

/** The size at which the server truncates prompts, if its count has stopped growing while the context grew a lot. */
export const plateau = ({ items }: ContextSize, model: Model): number | undefined => {
  const replies = items.flatMap(({ message, predatesCompaction }, at) =>
    message.role === "assistant" && !predatesCompaction && wrote(model, message)
      ? [{ at, tokens: Usage.billed(message.usage) }]
      : [],
  );
  const [newest, reversed] = [replies.at(-1), replies.toReversed()];
  if (!newest) return undefined;
  // The stretch is at least four replies long, and adds a quarter as much as the server counts.
  let added = 0;
  const length = reversed.findIndex(
    ({ at }, n) =>
      (added += tokensOf(items.slice(at, reversed[n - 1]?.at ?? at))) > newest.tokens / 4 + SLACK && n >= 3,
  );
  const counts = reversed.slice(0, length + 1).map(({ tokens }) => tokens);
  const [least, most] = [Math.min(...counts), Math.max(...counts)];
  const isStill = length > 0 && least >= 1000 && newest.tokens - (counts.at(-1) ?? 0) < added / 5;
  // A self-hosted server may drop whole messages, so its count wavers. Elsewhere only an exact one is evidence.
  return isStill && least >= most * (isSelfHosted(model) ? 0.75 : 0.995) ? most : undefined;
};
