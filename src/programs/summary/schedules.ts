/**
 * Every retry and timeout, built from the settings. By default only silence ends a request: a slow model that keeps
 * writing is waited for, unless the user has set a limit on a request or on the whole compaction.
 */
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Format from "../../domain/Format.ts";
import { type Config, STALL_FACTOR } from "../../domain/settings/Config.ts";
import { type ModelError, ModelStalled } from "../../services/ModelClient.ts";

/** A Retry-After is waited out up to this long, or `maxDelayMs` if that is more. Past it, the next fallback is quicker. */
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
