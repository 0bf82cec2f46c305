/** `/compaction last` and `/compaction show`, which look at the latest compaction. */
import * as Effect from "effect/Effect";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import { detailsIn, receiptIn } from "../../domain/session/Stored.ts";
import { paragraphs } from "../../domain/Text.ts";
import * as ReceiptView from "../../domain/views/ReceiptView.ts";
import * as Forgotten from "../../domain/visibility/Forgotten.ts";
import { Reporter } from "../../services/Reporter.ts";
import { keepWords } from "../commit/checkpoint.ts";
import { measureContext } from "../decide/measureContext.ts";

export const last = Effect.fnUntraced(function* () {
  const { snapshot, size } = yield* measureContext();
  const receipt = snapshot
    .branch()
    .flatMap((entry) => {
      const details = detailsIn(entry);
      return receiptIn(entry) ?? (details && !details.saves && !details.revision ? details.receipt : []);
    })
    .at(-1);
  if (!receipt) return "There is no compaction with a receipt on this branch yet.";
  const { brief, details, plain } = ReceiptView;
  const undone = detailsIn(size.previous)?.revision === "undo" ? ["This compaction has been undone."] : [];
  return [...brief(receipt, plain), ...details(receipt, plain), ...undone].join("\n");
});

export const show = Effect.fnUntraced(function* () {
  const reporter = yield* Reporter;
  const before = yield* measureContext();
  const { size, snapshot } = before.config.enabled && (yield* keepWords(before)) ? yield* measureContext() : before;
  const summary = snapshot.context[0]?.messages.at(-1);
  if (size.previous?.summary === AgentNotes.nothingRemoved)
    return "There is no checkpoint: it was undone, and the model sees the whole conversation.";
  if (!size.previous || !summary) return "There is no checkpoint yet: the model sees the whole conversation.";
  const stored = paragraphs(size.previous.summary, ContextSize.wordsBeside(snapshot.context).get(summary));
  const text = Forgotten.filterOn(snapshot.branch())(stored) || "The checkpoint is empty.";
  const title = "Checkpoint: what the model sees in place of the older messages";
  return (yield* reporter.read({ title, text })) ? "" : text;
});
