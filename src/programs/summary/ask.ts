/**
 * One request to a model, under the timeouts and the retry schedules that the settings give.
 *
 * By default only silence ends a request. A slow model that keeps writing is waited for, unless the user has set a
 * limit on a request or on the whole compaction.
 */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import * as Data from "effect/Data";
import * as Deferred from "effect/Deferred";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schedule from "effect/Schedule";
import * as Format from "../../domain/Format.ts";
import * as SummaryReply from "../../domain/prompts/SummaryReply.ts";
import { isEmpty } from "../../domain/session/Messages.ts";
import { type Config, STALL_FACTOR } from "../../domain/settings/Config.ts";
import {
  ModelClient,
  type ModelError,
  ModelOverflow,
  type ModelRequest,
  ModelStalled,
} from "../../services/ModelClient.ts";
import { Progress } from "../../services/Progress.ts";

/**
 * A Retry-After is waited out up to this long, or `maxDelayMs` if that is more. If the provider asks for a longer wait,
 * the next fallback is quicker.
 */
const PATIENCE_MS = 120_000;

const retryAfter = (error: ModelError): number => (error._tag === "ModelUnavailable" ? (error.retryAfterMs ?? 0) : 0);

/** For transient errors and stalls: capped exponential backoff, and never sooner than the provider asked. */
export const retrySchedule = (retry: Config["retry"]): Schedule.Schedule<unknown, ModelError> => {
  const backoff = Schedule.exponential(retry.baseDelayMs, retry.factor);
  return (retry.jitter ? Schedule.jittered(backoff) : backoff).pipe(
    Schedule.upTo({ times: retry.maxRetries }),
    Schedule.setInputType<ModelError>(),
    Schedule.while(({ input }) => input._tag === "ModelUnavailable" || input._tag === "ModelStalled"),
    Schedule.while(({ input }) => retryAfter(input) <= Math.max(PATIENCE_MS, retry.maxDelayMs)),
    Schedule.modifyDelay(({ input, duration }) =>
      Effect.succeed(Math.max(retryAfter(input), Math.min(retry.maxDelayMs, Duration.toMillis(duration)))),
    ),
  );
};

/** For requests that were too large. Waiting would not help, so each smaller retry goes at once. */
export const overflowSchedule = ({
  maxRetries,
}: Config["overflowRetry"]): Schedule.Schedule<unknown, { readonly _tag: string }> =>
  Schedule.recurs(maxRetries).pipe(
    Schedule.setInputType<{ readonly _tag: string }>(),
    Schedule.while(({ input }) => input._tag === "ModelOverflow"),
  );

/** Fails `work` if it is still going `limitMs` after `startedAt`, or after it begins. `what` names it in the error. */
export const within =
  (what: string, limitMs: number | undefined, startedAt?: number) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | ModelStalled, R> =>
    limitMs === undefined
      ? work
      : Effect.flatMap(Clock.currentTimeMillis, (now) =>
          Effect.timeoutOrElse(work, {
            duration: (startedAt ?? now) + limitMs - now,
            orElse: () => Effect.fail(new ModelStalled({ message: `${what} took over ${Format.seconds(limitMs)}` })),
          }),
        );

/** How a connection fails when Pi has closed it for being idle. */
const IDLE_CONNECTION = /timed? ?out|terminated/i;

/** Fails `attempt` if it reports no output for `stallTimeoutMs`, or outlasts `requestTimeoutMs`. */
export const withDeadlines = <A>(
  { stallTimeoutMs, requestTimeoutMs }: Config,
  attempt: (onOutput: () => void) => Effect.Effect<A, ModelError>,
): Effect.Effect<A, ModelError> =>
  Clock.clockWith((clock) => {
    let lastOutput = clock.currentTimeMillisUnsafe();
    const silence = (): number => clock.currentTimeMillisUnsafe() - lastOutput;
    const stalled = (ms: number): string => `the model gave no output for ${Format.seconds(ms)}`;
    const watchdog: Effect.Effect<never, ModelStalled> = Effect.suspend(() =>
      silence() < stallTimeoutMs
        ? Effect.andThen(Effect.sleep(stallTimeoutMs - silence()), watchdog)
        : Effect.fail(new ModelStalled({ message: stalled(stallTimeoutMs) })),
    );
    return attempt(() => (lastOutput = clock.currentTimeMillisUnsafe())).pipe(
      // By default Pi closes a silent connection before the watchdog wakes, and that is a stall too.
      Effect.catchTag("ModelUnavailable", (error) =>
        IDLE_CONNECTION.test(error.message) && silence() >= stallTimeoutMs / (STALL_FACTOR + 1)
          ? Effect.fail<ModelError>(new ModelStalled({ message: stalled(silence()), usage: error.usage }))
          : Effect.fail(error),
      ),
      Effect.raceFirst(watchdog),
      within("the request", requestTimeoutMs),
    );
  });

// Asking for a reply, and putting a failure into words.

/** The model answered, but with nothing that may be saved. `message` completes "unusable, because …". */
export class UnusableReply extends Data.TaggedError("UnusableReply")<{ readonly message: string }> {}

export const announceRetry = (error: { readonly _tag: string; readonly message: string }): Effect.Effect<void> =>
  Progress.use((progress) => progress.retrying?.(Format.clause(explain(error), 120)) ?? Effect.void);

/**
 * Asks for one reply, with retries, and reports the cost of every attempt. `anotherWaits` says that there is another
 * model to fall back on. A stall is then not retried, since that model is the better hope.
 */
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

/**
 * Even an empty reply streams a few events. After more than this many the request is clearly being served, and the rest
 * of the reply is not worth paying for.
 */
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
