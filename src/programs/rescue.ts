/** Recovery from a request that is too large: learning the real limit, and editing the context to fit it. */
import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { lastReply } from "../domain/Ending.ts";
import * as Format from "../domain/Format.ts";
import * as Limits from "../domain/Limits.ts";
import { replyIn } from "../domain/Messages.ts";
import { keyOf } from "../domain/Models.ts";
import { EntryType } from "../domain/Names.ts";
import { type Rescue, VERSION } from "../domain/Stored.ts";
import { Memory } from "../services/Memory.ts";
import { Reporter } from "../services/Reporter.ts";
import type { Situation } from "./observe.ts";

/** Learns from the last reply if it was a refusal for size, once for each. Says whether the limits changed. */
export const learn = Effect.fnUntraced(function* ({
  snapshot,
  census,
  budget,
  limits,
  ending,
}: Situation): Effect.fn.Return<boolean, never, Memory> {
  const memory = yield* Memory;
  const { lesson } = yield* memory.get;
  const entry = lastReply(snapshot);
  const error = entry && replyIn(entry)?.errorMessage;
  if (!entry || !error || (ending !== "overflow" && ending !== "oversize") || lesson?.reply === entry.id) return false;

  const learnt = Limits.learn(limits, error, census, budget.ceiling);
  // A limit that the server named is a fact. One inferred from a size is a guess, which `unlearn` takes back.
  const before = learnt.window === Limits.statedWindow(error) ? learnt : (lesson?.before ?? limits);
  yield* memory.update((state) => ({
    lesson: { reply: entry.id, before },
    limits: { ...state.limits, [keyOf(snapshot.model)]: learnt },
  }));
  return learnt !== limits;
});

/** The recovery failed, so the refusals were not about the size that was guessed from them. */
export const unlearn = ({ snapshot }: Situation): Effect.Effect<void, never, Memory> =>
  Memory.use((memory) =>
    memory.update(({ lesson, limits }) =>
      lesson ? { limits: { ...limits, [keyOf(snapshot.model)]: lesson.before } } : {},
    ),
  ).pipe(Effect.asVoid);

const afterRefusal = ({ snapshot, limits, used, mustShorten }: Situation): string | false => {
  if (limits.window < snapshot.model.contextWindow) {
    return `The server takes about ${Format.tokens(limits.window)} tokens, not the declared ${Format.tokens(snapshot.model.contextWindow)}. Retrying within that, and staying under it.`;
  }
  return (
    !mustShorten && `The request of ${Format.tokens(used)} tokens left no room for a reply. Compacting and retrying.`
  );
};

/** The edits that make the next request fit. `retry` also hides the failed reply, so that its request can go again. */
export const rescue = Effect.fnUntraced(function* (
  situation: Situation,
  retry: boolean,
): Effect.fn.Return<ReadonlyArray<SessionBoundaryDraft>, never, Reporter> {
  const reporter = yield* Reporter;
  const failed = retry ? lastReply(situation.snapshot) : undefined;
  const { shortening } = situation;
  const edits = [
    ...shortening.edits.filter(({ targetId }) => targetId !== failed?.id),
    ...(failed ? [{ type: "context_edit" as const, targetId: failed.id, replacement: null }] : []),
  ];
  const notice = [retry && afterRefusal(situation), shortening.notice].filter(Boolean).join(" ");
  const data: Rescue = { version: VERSION, edited: edits.map(({ targetId }) => targetId), retry, notice };
  yield* reporter.echo(notice);
  return [...edits, { type: "custom", customType: EntryType.rescue, data }];
});
