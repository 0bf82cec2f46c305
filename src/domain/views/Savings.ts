/**
 * Estimates what this extension has saved on a branch, compared with Pi alone. The branch's growth is replayed under
 * Pi's rule, which compacts when the window is nearly full or the user asks.
 *
 * Pi alone pays for reading the larger context, for its own summaries and for refilling the cache. This extension pays
 * for reading its context, for its summaries and refills, and for files that the agent read again. Each request is
 * priced on the model that made it, so a past saving never changes.
 */
import type { AssistantMessage, Usage as PiUsage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Rereads from "../context/Rereads.ts";
import * as Format from "../Format.ts";
import { NAME, RECALL_TOOL } from "../Names.ts";
import * as Prices from "../provider/Prices.ts";
import { textsIn, trimmedTo } from "../session/Edits.ts";
import { body, callsOf, replyIn } from "../session/Messages.ts";
import { authorOf, isSelfHosted, isUnpriced, type Model } from "../session/Models.ts";
import type { PiSettings, Snapshot } from "../session/Snapshot.ts";
import { detailsIn, failedAttemptIn, type Receipt, receiptIn, total as sizeOf } from "../session/Stored.ts";
import * as Usage from "../session/Usage.ts";
import { estimate, sum } from "../Tokens.ts";

/** The share of the summarized tokens that Pi's own summary request reads, and the tokens that it writes. */
const PI_TRANSCRIPT_SHARE = 0.65;
const PI_SUMMARY_TOKENS = 2000;

/** Dollars, and for hosted models that list no prices, tokens of plain input. The two cannot be added. */
export interface Amount {
  readonly usd?: number;
  readonly tokens?: number;
}

export const amountOn = (model: Model, value: number): Amount =>
  isUnpriced(model) ? { tokens: value } : { usd: value };

/** The sum has a unit only if one of `amounts` has it. */
export const total = (amounts: ReadonlyArray<Amount>): Amount => {
  const [usd, tokens] = [amounts.flatMap((each) => each.usd ?? []), amounts.flatMap((each) => each.tokens ?? [])];
  return {
    ...(usd.length > 0 && { usd: sum(usd, Number) }),
    ...(tokens.length > 0 && { tokens: sum(tokens, Number) }),
  };
};

/** A saving in words, such as "about $1.20 saved". Undefined if there is none to speak of. */
export const describe = ({ usd, tokens }: Amount): string | undefined => {
  const phrase = (value: number | undefined, format: (size: number) => string): ReadonlyArray<string> =>
    value === undefined ? [] : [`about ${format(Math.abs(value))} ${value < 0 ? "to earn back" : "saved"}`];
  const phrases = [...phrase(usd, Format.dollars), ...phrase(tokens, (size) => `${Format.tokens(size)} tokens`)];
  return phrases.join(" and ") || undefined;
};

/** A model that made requests, and the window that its server is known to take. */
export interface Author {
  readonly model: Model;
  readonly window: number;
}

/** What the comparison needs to know beside the branch. */
export interface Terms {
  readonly pi: Pick<PiSettings, "reserveTokens" | "keepRecentTokens">;
  /** By `provider/id`. The requests of any other model are left out. */
  readonly authors: ReadonlyMap<string, Author>;
}

/**
 * Describes a model that Pi no longer lists, from its `replies`. The prices are those that the replies were charged.
 * The window is the smallest that would have held them, which errs towards a smaller saving. Undefined if the replies
 * cost nothing.
 */
export const unlisted = (replies: ReadonlyArray<AssistantMessage>, pi: Terms["pi"]): Author | undefined => {
  const rate = (kind: "input" | "output" | "cacheRead" | "cacheWrite"): number => {
    const usage = replies.findLast((reply) => reply.usage?.[kind] > 0 && reply.usage.cost?.[kind] > 0)?.usage;
    return usage ? (usage.cost[kind] / usage[kind]) * 1e6 : 0;
  };
  const cost = {
    input: rate("input"),
    output: rate("output"),
    cacheRead: rate("cacheRead"),
    cacheWrite: rate("cacheWrite"),
  };
  const [first] = replies;
  if (!first || cost.input + cost.output === 0) return undefined;
  const window = replies.reduce((most, { usage }) => Math.max(most, Usage.prompt(usage)), 0) + pi.reserveTokens;
  const { api, provider, model: id } = first;
  const described = { name: id, baseUrl: "", input: [], reasoning: false, maxTokens: 0 };
  return { model: { ...described, api, provider, id, cost, contextWindow: window }, window };
};

/** What one entry added to the saving, or took from it. */
export interface Change {
  readonly entry: SessionEntry;
  readonly amount: Amount;
}

/**
 * Whether this extension made the context smaller at `entry`. A revision only counts where it replaces our own work.
 */
const shrinks = (entry: SessionEntry, hasDiverged: boolean): boolean => {
  const details = detailsIn(entry);
  if (details) return !details.saves && (!details.revision || hasDiverged);
  return entry.type === "context_edit" && textsIn(entry.replacement?.content)[0] === trimmedTo(entry.targetId);
};

/** What `entry` records of the cost of this extension's own requests, in the unit of `model`. */
const ownCost = (entry: SessionEntry, model: Model): number => {
  const details = detailsIn(entry);
  if (details?.saves) return 0;
  if (!isUnpriced(model)) return (details?.receipt ?? failedAttemptIn(entry))?.cost ?? 0;
  const isOurs = entry.type === "usage" ? entry.kind === NAME : details !== undefined;
  return isOurs && "usage" in entry ? Prices.of(model, entry.usage) : 0;
};

/** The share of the text of `entries` that the agent had fetched again. */
const shareReread = (entries: ReadonlyArray<SessionEntry>, rereads: ReadonlyMap<string, number>): number => {
  if (!entries.some(({ id }) => rereads.has(id))) return 0;
  const tokensIn = (entry: SessionEntry): number => (entry.type === "message" ? estimate(body(entry.message)) : 0);
  return sum(entries, (entry) => tokensIn(entry) * (rereads.get(entry.id) ?? 0)) / sum(entries, tokensIn) || 0;
};

/** One request, after this extension has made the context differ from what Pi alone would have. */
interface Request extends Author {
  readonly usage: PiUsage;
  /** By how much it is larger than the request before it, and the part of that which was fetched again. */
  readonly growth: number;
  readonly reread: number;
  /** Whether this extension has just made the context smaller, and whether the user had asked for that. */
  readonly hasShrunk: boolean;
  readonly wasAsked: boolean;
}

/**
 * The size that the request would have had under Pi alone (`stock`), and how much more it would have cost. `left` is
 * the size of the context after a compaction by Pi.
 */
const compare = (
  { model, window, usage, growth, reread, hasShrunk, wasAsked }: Request,
  stockBefore: number,
  left: number,
  reserve: number,
): { readonly stock: number; readonly saved: number } => {
  const size = Usage.prompt(usage);
  const grown = hasShrunk ? Math.max(size, stockBefore) : Math.max(0, stockBefore + growth - reread);
  const limit = Math.min(window, model.contextWindow - reserve);
  // A request that is larger than the listed window was made when the model had a larger one.
  const compacts = grown > left && (wasAsked || (grown > limit && size <= model.contextWindow));
  const stock = compacts ? left : grown;
  const { input, output } = Prices.at(model, grown);
  const summary = (grown - left) * PI_TRANSCRIPT_SHARE * input + PI_SUMMARY_TOKENS * output;
  const compacting = compacts ? summary + Prices.toRewrite(model, left) : 0;

  const isWarm = Prices.wasWarm(usage);
  // Under Pi, a request that was mostly for rereading would not have been made, and our edit would not have broken the
  // cache.
  const reading = reread * 2 > Math.max(0, growth) ? 0 : Prices.toCarry(model, stock, isWarm || hasShrunk);
  const paid = Prices.toCarry(model, size, isWarm) + (isWarm ? Prices.toRewrite(model, reread) : 0);
  return { stock, saved: compacting + reading - paid };
};

/** Each change to the saving on `branch`, oldest first. `rereads` is the result of `Rereads.on` for that branch. */
export const on = (
  branch: ReadonlyArray<SessionEntry>,
  { pi, authors }: Terms,
  rereads: ReadonlyMap<string, number>,
): ReadonlyArray<Change> => {
  const changes: Array<Change> = [];
  const record = (entry: SessionEntry, model: Model, value: number): void => {
    if (!isSelfHosted(model)) changes.push({ entry, amount: amountOn(model, value) });
  };
  /** The size of the last request under Pi alone. Undefined while that equals its actual size. */
  let stock: number | undefined;
  let last: { readonly at: number; readonly size: number; readonly author: Author | undefined } | undefined;
  const lastWrites = new Map<Author, PiUsage>();
  let [fixed, hasShrunk, wasAsked] = [0, false, false];

  for (const [at, entry] of branch.entries()) {
    const details = detailsIn(entry);
    if (entry.type === "compaction" && !details) stock = undefined;
    // The checkpoint of a handoff comes before any request, and replaces nothing.
    if (last) {
      const isShrink = shrinks(entry, stock !== undefined);
      const cost = last.author ? ownCost(entry, last.author.model) : 0;
      if (last.author && (isShrink || cost > 0)) record(entry, last.author.model, -cost);
      if (isShrink) {
        stock ??= last.size;
        fixed = details?.receipt.before.system ?? fixed;
        hasShrunk = true;
        wasAsked ||= details?.receipt.trigger === "manual" && !details.revision;
      }
    }

    const reply = replyIn(entry);
    const size = Usage.prompt(reply?.usage);
    if (!reply || !(size > 0)) continue;
    const { usage } = reply;
    const author = authors.get(authorOf(reply));
    if (author && usage.cacheWrite > 0) lastWrites.set(author, usage);
    if (last && stock !== undefined) {
      const growth = size - last.size;
      if (author) {
        const model = Prices.writingAs(author.model, lastWrites.get(author));
        const reread = hasShrunk ? 0 : Math.max(0, growth) * shareReread(branch.slice(last.at, at), rereads);
        const request = { model, window: author.window, usage, growth, reread, hasShrunk, wasAsked };
        const compared = compare(request, stock, fixed + pi.keepRecentTokens + PI_SUMMARY_TOKENS, pi.reserveTokens);
        record(entry, model, compared.saved);
        stock = compared.stock;
      } else if (!hasShrunk) stock += growth;
    }
    last = { at, size, author };
    hasShrunk = wasAsked = false;
  }
  return changes;
};

// --- The totals that `/compaction status` shows ---

export interface Totals {
  readonly compactions: number;
  readonly undone: number;
  readonly freedTokens: number;
  readonly waitedMs: number;
  /** The cost of all summaries, including those that Pi wrote, those that went unused and the one under way. */
  readonly summaryCostUsd: number;
  readonly unusedCostUsd: number;
  /** Calls of the recall tool by the model. */
  readonly recalls: number;
  readonly rereads: number;
  /**
   * The saving compared with Pi alone, net of summaries and rereading. It is empty until there is something to compare.
   */
  readonly saved: Amount;
}

/** `underWay` is what the job that is running has used. */
export const totalsOf = (snapshot: Snapshot, terms: Terms, underWay: PiUsage): Totals => {
  const { model } = snapshot;
  const branch = snapshot.branch();
  const receipts = branch.flatMap((entry) => receiptIn(entry) ?? []);
  const revisions = branch.map(detailsIn).flatMap((details) => (details?.revision && !details.saves ? details : []));
  const undone = revisions.filter(({ revision }) => revision === "undo").map(({ receipt }) => receipt);
  const costOf = (all: ReadonlyArray<Receipt>): number => sum(all, ({ cost }) => cost);
  const unusedCostUsd = sum(branch, (entry) => failedAttemptIn(entry)?.cost ?? 0);
  const summaryCostUsd =
    costOf([...receipts, ...revisions.map(({ receipt }) => receipt)]) + unusedCostUsd + underWay.cost.total;
  const rereads = Rereads.on(branch);
  const changes = on(branch, terms, rereads).map(({ amount }) => amount);
  const running = isUnpriced(model) ? Prices.of(model, underWay) : underWay.cost.total;
  const owed = changes.length > 0 && running > 0 ? [amountOn(model, -running)] : [];
  const replies = branch.flatMap((entry) => replyIn(entry) ?? []);
  return {
    compactions: receipts.length,
    undone: undone.length,
    freedTokens: Math.max(
      0,
      sum([...receipts, ...undone], ({ before, after }) => sizeOf(before) - sizeOf(after)),
    ),
    waitedMs: sum(receipts, ({ waitedMs }) => waitedMs),
    summaryCostUsd,
    unusedCostUsd,
    recalls: replies.flatMap(callsOf).filter(({ name }) => name === RECALL_TOOL).length,
    rereads: Rereads.count(branch, rereads),
    saved: total([...changes, ...owed]),
  };
};
