/** Recovery from a request that is too large: learning the real limit, and editing the context to fit it. */
import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { lastReply } from "../../domain/policy/ReplyOutcome.ts";
import * as Format from "../../domain/views/Format.ts";
import * as Limits from "../../domain/context/Limits.ts";
import { replyIn } from "../../domain/session/Messages.ts";
import { keyOf } from "../../domain/session/Models.ts";
import { EntryType } from "../../domain/Names.ts";
import { type Rescue, VERSION } from "../../domain/session/Stored.ts";
import * as Usage from "../../domain/session/Usage.ts";
import { Memory } from "../../services/Memory.ts";
import { Reporter } from "../../services/Reporter.ts";
import type { Situation } from "../compaction/observe.ts";
import { isFirst } from "../compaction/report.ts";

const errorOf = ({ snapshot }: Situation): string => {
  const entry = lastReply(snapshot);
  return (entry && replyIn(entry)?.errorMessage) ?? "";
};

const wasUndercounted = (situation: Situation, window: number): boolean =>
  (Limits.statedWindow(errorOf(situation)) ?? 0) >= window;

/**
 * Learns from the last reply if it was a refusal for size, once for each, and says whether the limits changed.
 * A limit that the server names is a fact. One inferred from a size is a guess, made only if a retry will test it.
 */
export const learn = Effect.fnUntraced(function* (
  situation: Situation,
  mayGuess: boolean,
): Effect.fn.Return<boolean, never, Memory> {
  const { snapshot, size, budget, limits, outcome } = situation;
  const memory = yield* Memory;
  const { lesson } = yield* memory.get;
  const reply = lastReply(snapshot)?.id;
  const error = errorOf(situation);
  const model = keyOf(snapshot.model);
  if (outcome === "roles")
    yield* memory.update((state) => ({ limits: { ...state.limits, [model]: { ...limits, alternates: true } } }));
  if (!reply || !error || (outcome !== "overflow" && outcome !== "oversize") || lesson?.reply === reply) return false;

  const learnt = Limits.learn(limits, error, size, budget.ceiling);
  const isFact = learnt.window < limits.window && learnt.window === Limits.statedWindow(error);
  if (!isFact && !mayGuess) return false;
  const certain = isFact ? learnt : lesson?.model === model ? lesson.certain : limits;
  yield* memory.update((state) => ({
    lesson: { model, reply, certain, wasUndercounted: !isFact && wasUndercounted(situation, certain.window) },
    limits: { ...state.limits, [model]: learnt },
  }));
  return learnt !== limits;
});

/** Takes back what was guessed, because the recovery failed or the guess is no longer needed. */
export const unlearn: Effect.Effect<unknown, never, Memory> = Memory.use((memory) =>
  memory.update(({ lesson, limits }) =>
    lesson
      ? {
          limits: {
            ...limits,
            [lesson.model]: { ...lesson.certain, alternates: limits[lesson.model]?.alternates ?? false },
          },
        }
      : {},
  ),
);

/** After a good reply. Reported usage corrects a low estimate; without it, only the lowered limit does. */
export const closeLesson = Effect.fnUntraced(function* ({
  outcome,
  snapshot,
}: Situation): Effect.fn.Return<void, never, Memory> {
  const memory = yield* Memory;
  const { lesson } = yield* memory.get;
  const entry = lastReply(snapshot);
  if (!lesson || !entry || (outcome !== "working" && outcome !== "finished")) return;
  if (lesson.wasUndercounted && Usage.prompt(replyIn(entry)?.usage) > 0) yield* unlearn;
  yield* memory.update({ lesson: undefined });
});

const afterRefusal = (situation: Situation, isNews: boolean): string | false => {
  const { snapshot, limits, used, mustShorten } = situation;
  if (situation.outcome === "roles")
    return "This model's chat template refuses two user messages in a row, so they are now sent as one.";
  if (isNews && limits.window < snapshot.model.contextWindow) {
    if (wasUndercounted(situation, snapshot.model.contextWindow))
      return "The request held more tokens than estimated. Retrying with less.";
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
): Effect.fn.Return<ReadonlyArray<SessionBoundaryDraft>, never, Reporter | Memory> {
  const reporter = yield* Reporter;
  const failed = retry ? lastReply(situation.snapshot) : undefined;
  const { shortening } = situation;
  const edits = [
    ...shortening.edits.filter(({ targetId }) => targetId !== failed?.id),
    ...(failed ? [{ type: "context_edit" as const, targetId: failed.id, replacement: null }] : []),
  ];
  const notice = [
    retry && afterRefusal(situation, yield* isFirst(`window ${situation.limits.window}`)),
    shortening.notice,
  ]
    .filter(Boolean)
    .join(" ");
  const data: Rescue = { version: VERSION, edited: edits.map(({ targetId }) => targetId), retry, notice };
  yield* reporter.echo(notice);
  return [...edits, { type: "custom", customType: EntryType.rescue, data }];
});
