/** What compaction has done and cost on this branch. The status shows it. */
import type { Usage } from "@earendil-works/pi-ai";
import * as Rereads from "../context/Rereads.ts";
import { RECALL_TOOL } from "../Names.ts";
import * as Prices from "../provider/Prices.ts";
import { callsOf, replyIn } from "../session/Messages.ts";
import { isUnpriced } from "../session/Models.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { detailsIn, failedAttemptIn, type Receipt, receiptIn, total } from "../session/Stored.ts";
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
  /** Against Pi alone, after summaries and rereading. It has no unit until there is something to compare. */
  readonly saved: Savings.Amount;
}

/** `underWay` is what the job that is running has used. */
export const of = (snapshot: Snapshot, terms: Savings.Terms, underWay: Usage): Totals => {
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
  const changes = Savings.on(branch, terms, rereads).map(({ amount }) => amount);
  const running = isUnpriced(model) ? Prices.of(model, underWay) : underWay.cost.total;
  const owed = changes.length > 0 && running > 0 ? [Savings.amountOn(model, -running)] : [];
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
    saved: Savings.total([...changes, ...owed]),
  };
};
