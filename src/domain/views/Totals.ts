/** What compaction has done and cost on this branch. A figure that cannot be known is undefined. */
import type { Usage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { ContextSize } from "../context/ContextSize.ts";
import * as Rereads from "../context/Rereads.ts";
import { NAME, RECALL_TOOL } from "../Names.ts";
import * as Prices from "../provider/Prices.ts";
import { callsOf, replyIn } from "../session/Messages.ts";
import { isSelfHosted, isUnpriced } from "../session/Models.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { detailsIn, type Receipt, receiptIn, failedAttemptIn, total } from "../session/Stored.ts";
import { sum } from "../Tokens.ts";
import * as Savings from "./Savings.ts";

export interface Totals {
  readonly compactions: number;
  readonly undone: number;
  readonly freedTokens: number;
  readonly waitedMs: number;
  /** With those that Pi wrote, those that went unused and the one under way. */
  readonly summaryCostUsd: number;
  readonly unusedCostUsd: number;
  /** Calls of the recall tool by the model. */
  readonly recalls: number;
  readonly rereads: number;
  /** Against Pi's own timing, after summaries and rereading: in dollars, or in tokens for a model with no prices. */
  readonly saved: number | undefined;
}

/** What the entry records of this extension's own summary requests. */
const usageIn = (entry: SessionEntry): Usage | undefined => {
  if (entry.type === "usage") return entry.kind === NAME ? entry.usage : undefined;
  const details = detailsIn(entry);
  return entry.type === "compaction" && details && !details.saves ? entry.usage : undefined;
};

/** `window` is the one in force, and `underWay` is what the job that is running has used. */
export const of = (snapshot: Snapshot, size: ContextSize, window: number, underWay: Usage): Totals => {
  const { model } = snapshot;
  const branch = snapshot.branch();
  const receipts = branch.flatMap((entry) => receiptIn(entry) ?? []);
  const revisions = branch.map(detailsIn).flatMap((details) => (details?.revision && !details.saves ? details : []));
  const undone = revisions.filter(({ revision }) => revision === "undo").map(({ receipt }) => receipt);
  const costOf = (all: ReadonlyArray<Receipt>): number => sum(all, ({ cost }) => cost);
  const unusedCostUsd = sum(branch, (entry) => failedAttemptIn(entry)?.cost ?? 0);
  const summaryCostUsd =
    costOf([...receipts, ...revisions.map(({ receipt }) => receipt)]) + unusedCostUsd + underWay.cost.total;
  const ownCost = isUnpriced(model)
    ? sum([...branch.map(usageIn), underWay], (usage) => Prices.of(model, usage))
    : summaryCostUsd - costOf(receipts.filter(({ rung }) => rung === "pi"));
  const rereads = Rereads.on(branch);
  const gross = isSelfHosted(model) ? undefined : Savings.gross(snapshot, size, window, rereads);
  const replies = branch.flatMap((entry) => replyIn(entry) ?? []);
  return {
    compactions: receipts.length,
    undone: undone.length,
    freedTokens: Math.max(
      0,
      sum([...receipts, ...undone], ({ before, after }) => total(before) - total(after)),
    ),
    waitedMs: sum(receipts, ({ waitedMs }) => waitedMs),
    summaryCostUsd,
    unusedCostUsd,
    recalls: replies.flatMap(callsOf).filter(({ name }) => name === RECALL_TOOL).length,
    rereads: Rereads.count(branch, rereads),
    saved: gross === undefined ? undefined : gross - ownCost,
  };
};
