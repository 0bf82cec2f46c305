/** Follows a compaction from the moment that it is handed to Pi until the branch shows what became of it. */
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Format from "../../domain/views/Format.ts";
import { EntryType } from "../../domain/Names.ts";
import { detailsIn, type Receipt, type Trigger, VERSION } from "../../domain/session/Stored.ts";
import { type Job, type Landing, Memory } from "../../services/Memory.ts";
import { type NoModel, PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { type Services, recordAbandonedJob } from "./job.ts";
import { measureContext, type Situation } from "./observe.ts";
import { isFirst } from "./report.ts";

/** Notes that a compaction is about to be saved, for `confirm` to follow up. */
export const expectLanding = Effect.fnUntraced(function* (
  { size }: Situation,
  trigger: Trigger,
  job?: Job,
): Effect.fn.Return<void, never, Memory> {
  const landing = {
    previous: size.previous?.id,
    trigger,
    before: ContextSize.breakdown(size),
    since: yield* Clock.currentTimeMillis,
    job,
  };
  yield* (yield* Memory).update({ landing, requested: false });
});

const foreignReceipt = ({ trigger, before, since }: Landing, size: ContextSize.ContextSize, now: number): Receipt => ({
  version: VERSION,
  rung: "pi",
  trigger,
  before,
  after: ContextSize.breakdown(size),
  waitedMs: now - since,
  elapsedMs: now - since,
  cost: size.previous?.usage?.cost.total ?? 0,
  requests: 0,
  cachedTokens: 0,
  kept: [`the newest ${Format.counted(size.items.length, "message")}`],
  omitted: [],
  warnings: [],
});

/** Believes the branch: a later extension can erase or replace what was drafted. */
export const confirm = Effect.gen(function* (): Effect.fn.Return<void, NoModel, Services> {
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const { landing, cancellation, delegation } = yield* (yield* Memory).update({ landing: undefined });
  if (!landing) return;
  const { size, snapshot } = yield* measureContext();
  const saved = size.previous?.id === landing.previous ? undefined : size.previous;
  const own = detailsIn(saved)?.receipt;
  if (landing.job && !own) {
    yield* saved
      ? recordAbandonedJob(landing.job, "dropped", "another extension's summary was used")
      : recordAbandonedJob(landing.job, "cancelled", cancellation ?? "another extension discarded it");
  }
  if (!saved) return;

  const branch = snapshot.branch();
  const undo = branch
    .slice(
      0,
      branch.findIndex(({ id }) => id === saved.id),
    )
    .findLast(({ type }) => type === "message");
  const number = branch.filter(({ type }) => type === "compaction").length;
  const back = undo && { id: undo.id, label: yield* session.label(undo.id, `before compaction ${number}`) };
  const receipt = {
    ...(own ?? foreignReceipt(landing, size, yield* Clock.currentTimeMillis)),
    ...(back && { back }),
  };
  yield* session.append(EntryType.receipt, receipt);
  yield* reporter.status(undefined);
  const notice = receipt.warnings.join(" ");
  if (notice && ((yield* isFirst(notice)) || receipt.trigger === "manual")) yield* reporter.echo(notice);
  if (own || delegation) yield* reporter.publish({ type: "end", entryId: saved.id, receipt });
}).pipe(Effect.uninterruptible);
