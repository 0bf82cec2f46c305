/** Asks a model for one reply, under the timeouts and retries of the settings, and says in words why that failed. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import * as Cause from "effect/Cause";
import * as Data from "effect/Data";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schedule from "effect/Schedule";
import * as Format from "../../domain/Format.ts";
import * as SummaryReply from "../../domain/prompts/SummaryReply.ts";
import { isEmpty } from "../../domain/session/Messages.ts";
import type { Config } from "../../domain/settings/Config.ts";
import { ModelClient, ModelOverflow, type ModelRequest } from "../../services/ModelClient.ts";
import { Progress } from "../../services/Progress.ts";
import { retrySchedule, withDeadlines } from "./schedules.ts";

/** The model answered, but with nothing that may be saved. `message` completes "unusable, because …". */
export class UnusableReply extends Data.TaggedError("UnusableReply")<{ readonly message: string }> {}

export const announceRetry = (error: { readonly _tag: string; readonly message: string }): Effect.Effect<void> =>
  Progress.use((progress) => progress.retrying?.(Format.clause(explain(error), 120)) ?? Effect.void);

/** Every attempt is counted. If `anotherWaits`, a stall is not retried, since the next model is the better hope. */
export const ask = Effect.fn("ask")(function* (config: Config, request: ModelRequest, anotherWaits: boolean = false) {
  const schedule = retrySchedule(config.retry).pipe(
    Schedule.while(({ input }) => !(anotherWaits && input._tag === "ModelStalled")),
    Schedule.tap(({ input }) => announceRetry(input)),
  );
  const client = yield* ModelClient;
  const progress = yield* Progress;
  return yield* withDeadlines(config, (onOutput) => client.complete(request, onOutput)).pipe(
    Effect.tap((reply) => progress.spent(reply.usage, request.model)),
    // A request that stalled was interrupted, and the client itself reports what one of those has cost.
    Effect.tapError((error) =>
      error._tag === "ModelStalled" && !error.usage ? Effect.void : progress.spent(error.usage, request.model),
    ),
    Effect.retry(schedule),
  );
});

/** Accepts only a finished reply that passes `parse`. */
export const accept = <A>(
  reply: AssistantMessage,
  parse: (text: string) => Result.Result<A, string>,
): Effect.Effect<A, UnusableReply> =>
  Effect.mapError(
    Effect.fromResult(Result.flatMap(SummaryReply.finished(reply), parse)),
    (message) => new UnusableReply({ message }),
  );

/** A failure in words for the user. */
export const explain = (error: { readonly _tag: string; readonly message: string }): string =>
  error._tag === "UnusableReply" ? `the reply was unusable: ${error.message}` : Format.cause(error.message);

export const internalError = (defect: unknown): string => `internal error: ${Cause.pretty(Cause.die(defect))}`;

/** Even an empty reply comes in a few pieces. One with more is being served, and the rest is not worth paying for. */
const PIECES = 8;

/** Succeeds as soon as the provider is seen to serve the request. */
export const probe = Effect.fnUntraced(function* (config: Config, request: ModelRequest) {
  const client = yield* ModelClient;
  const progress = yield* Progress;
  const underWay = yield* Deferred.make<void>();
  let pieces = 0;
  yield* withDeadlines(config, (onOutput) =>
    client.complete(request, () => {
      onOutput();
      if (++pieces > PIECES) Deferred.doneUnsafe(underWay, Effect.void);
    }),
  ).pipe(
    Effect.tap(({ usage }) => progress.spent(usage, request.model)),
    Effect.filterOrFail(
      (reply) => !isEmpty(reply),
      () => new ModelOverflow({ message: "the reply was empty" }),
    ),
    Effect.raceFirst(Deferred.await(underWay)),
  );
});
