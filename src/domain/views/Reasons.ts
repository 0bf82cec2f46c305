/** Why a compaction happens when it does, or why it did not happen, in words for the user. */
import type { Budget, Mode } from "../context/Budget.ts";
import type { ContextSize } from "../context/ContextSize.ts";
import * as Format from "../Format.ts";
import { COMPACT_TOOL } from "../Names.ts";
import type { Measurement } from "../policy/Observation.ts";
import * as Payback from "../policy/Payback.ts";
import * as Prices from "../provider/Prices.ts";
import { isSelfHosted, type Model, takesSystemMessages } from "../session/Models.ts";
import type { FailedAttempt, Trigger } from "../session/Stored.ts";
import type { Config } from "../settings/Config.ts";

/**
 * Why a compaction begins now. The text gives no size, because the context grows while the summary is written and the
 * receipt shows the final size.
 */
export const now = (o: Measurement & Payback.Facts, trigger: Trigger): string => {
  const { config, snapshot } = o;
  if (trigger === "manual") return "you asked for it";
  if (trigger === "model") return "the model chose this moment";
  if (trigger === "overflow") return "the provider refused a request as too large";
  if (trigger === "limit") return "the context was nearly full";
  if (o.pressure === "early")
    return `sending the old context again with every request had cost ${Prices.format(snapshot.model, Payback.of(o).carrying)}`;
  return config.compactAt === "auto"
    ? "the context was filling up"
    : `compaction is set to happen at ${config.compactAt}`;
};

/** Why the mode in force is not the one that was set, or not the usual one. */
export const forMode = ({ mode: wanted, summarizer }: Config, mode: Mode, model: Model): string | undefined => {
  if (wanted === mode || (wanted === "auto" && mode === "background")) return undefined;
  if (wanted === "model-led")
    return `This model runs in ${mode} mode, because ${takesSystemMessages(model) ? `the ${COMPACT_TOOL} tool is not available` : "it takes no system message in mid-conversation"}.`;
  if (summarizer === "pi" || summarizer === "offline")
    return `The mode is blocking, because the "${summarizer}" summarizer has no background work.`;
  return wanted === "auto" && isSelfHosted(model)
    ? "This model runs in blocking mode, because a self-hosted server often takes one request at a time."
    : "This model runs in blocking mode, because its provider turned the agent away while a summary was being written.";
};

// --- A compaction that did not happen: what happened, why, and what comes next ---

const WORDS: Readonly<Record<FailedAttempt["kind"], readonly [happened: string, next: string]>> = {
  skipped: ["Compaction skipped", "It will be tried again as the context grows."],
  paused: ["Compaction paused", "It resumes when the context shrinks or you write."],
  refused: ["The summary request failed", "Nothing is lost, and it will be tried again before the context is full."],
  unusable: [
    "No summary was saved",
    "Nothing is lost. Run /compact to try again, or name another model in the summaryModels setting.",
  ],
  cancelled: ["Compaction did not happen", "The context is unchanged. Run /compact to try again."],
  dropped: ["A summary was stopped", "Another will be written when it is due."],
  declined: ["Falling back to Pi's own compaction", "Your task, pins and messages are kept beside its summary."],
  stuck: ["The task has stopped", ""],
};

/** The message for a failed attempt. `WORDS` has no advice for `stuck`, because that reason ends with its own. */
export const forFailure = ({ kind, reason }: Pick<FailedAttempt, "kind" | "reason">): string =>
  `${WORDS[kind][0]}: ${Format.clause(reason, 600)}. ${WORDS[kind][1]}`.trimEnd();

/** Says so if the system prompt and the tool list, which no compaction can free, take most of the room. */
export const forOverhead = ({ fixed }: ContextSize, { maxRequest }: Budget): string | undefined =>
  fixed > maxRequest / 2
    ? `The system prompt and tools alone take about ${Format.tokens(fixed)} tokens, and this model has room for ${Format.tokens(maxRequest)}. No compaction can free them: turn some tools off, shorten the prompt, or use a model with a larger window`
    : undefined;
