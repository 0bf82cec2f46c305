/**
 * Finds out why a request failed, by sending it again in other forms. Nothing is stored, and no reply is used. A
 * suspect is something of which the request may hold too much, such as tokens or images. These are sent, in order:
 *
 * 1. The control, which is the request before the one that failed. If it fails too, the provider has an outage.
 * 2. The whole request. If it is served now, the failure has passed.
 * 3. The request with as little as possible of each suspect, which tells tokens from bytes, images, messages and roles.
 *    If that has cut the newest text, filler of the same size follows, which tells its length from its content.
 * 4. The control and the whole request three times more, to rule out chance. That is not needed if the error names
 *    the cause, or if an earlier trial found this limit and the request is larger than it has been seen to allow.
 * 5. Less and less of the suspect, but never less than the control has, to find how much of it is served.
 *
 * A limit may have been lowered since the control was served. Where that is possible, a failed control does not end the
 * trial: the first request that is served in step 3 takes its place.
 */
import type { Message } from "@earendil-works/pi-ai";
import * as Effect from "effect/Effect";
import { controlFor, type Suspect, type Variant, withFiller } from "../../domain/context/Suspects.ts";
import { type FruitlessTrial, type Walls, wallsIn } from "../../domain/provider/Limits.ts";
import { followedBy } from "../../domain/provider/Payload.ts";
import * as Refusals from "../../domain/provider/Refusals.ts";
import type { Config } from "../../domain/settings/Config.ts";
import { ModelClient, type ModelError, ModelOverflow, type ModelRequest } from "../../services/ModelClient.ts";
import { probe, retrySchedule } from "../summary/ask.ts";

/** The request passes with `served` of the suspect. `refused` is the least amount above that which has failed. */
export interface Found {
  readonly _tag: "Found";
  readonly suspect: Suspect;
  readonly served: number;
  readonly refused: number;
}

/**
 * `Quiet`: the model has nothing to say to the request, and answers a larger one. `Passed`: the whole request is served
 * now. `Outage`: the provider fails requests that it should serve. `Content`: it objects to what the newest text says.
 * `Unexplained`: it serves the control, but not the request, whatever is taken out of that.
 */
export type Verdict = Found | { readonly _tag: "Quiet" } | { readonly _tag: FruitlessTrial["verdict"] };

/** The agent's request as it failed. */
export interface Trial {
  readonly config: Config;
  readonly request: Omit<ModelRequest, "conversation">;
  readonly messages: ReadonlyArray<Message>;
  readonly error: string;
  readonly suspects: ReadonlyArray<Suspect>;
  /** The limits that earlier trials have found. */
  readonly walls: Walls;
  /** The error blames the request's size. */
  readonly namesSize: boolean;
  /** The reply was empty and followed a tool result, which is how some models end their turn. */
  readonly mayBeQuiet: boolean;
  /** The control is expected to pass, so its failure means an outage and no lower limit is looked for. */
  readonly trustsControl: boolean;
  /** The agent's own failures have shown that the whole request does not pass. */
  readonly isRefusedWhole: boolean;
}

type Probe = Omit<Variant, "amount">;

/** When three requests in four fail at random, about one trial in 3,000 gets through this many further rounds. */
const ROUNDS = 3;

const hasOtherCause = ({ _tag, message }: ModelError): boolean =>
  _tag !== "ModelOverflow" && Refusals.hasOtherCause(message);

/**
 * Sends one form of the request, and gives the error with which it was refused, or undefined if it was served. A
 * transient error that differs from the agent's proves nothing, so the request goes again. An error that names another
 * cause, such as the quota or the content, fails the whole trial.
 */
const refusalOf = (
  { config, request, error }: Trial,
  { messages, alternates }: Probe,
): Effect.Effect<ModelError | undefined, ModelError, ModelClient> =>
  probe(config, { ...request, ...(alternates && { alternates }), conversation: { messages: [...messages] } }).pipe(
    Effect.retry({
      schedule: retrySchedule(config.retry),
      while: (failure) =>
        failure._tag === "ModelUnavailable" &&
        (hasOtherCause(failure) || Refusals.kindOf(failure.message) !== Refusals.kindOf(error)),
    }),
    Effect.matchEffect({
      onSuccess: () => Effect.undefined,
      onFailure: (failure) => (hasOtherCause(failure) ? Effect.fail(failure) : Effect.succeed(failure)),
    }),
  );

const isServed = (trial: Trial, form: Probe): Effect.Effect<boolean, ModelError, ModelClient> =>
  Effect.map(refusalOf(trial, form), (refusal) => refusal === undefined);

/**
 * Whether `variant` mends the request. It also counts as mended if the agent's error named the suspect and the new
 * error no longer does. The next trial then finds what else is wrong.
 */
const isMended = (trial: Trial, suspect: Suspect, variant: Variant): Effect.Effect<boolean, ModelError, ModelClient> =>
  Effect.map(
    refusalOf(trial, variant),
    (refusal) => !refusal || (suspect.isNamedIn(trial.error) && !suspect.isNamedIn(refusal.message)),
  );

/** Step 3: the first suspect whose least amount mends the request. */
const findSuspect = Effect.fnUntraced(function* (trial: Trial) {
  for (const suspect of trial.suspects) {
    const least = suspect.within(suspect.least);
    if (yield* isMended(trial, suspect, least)) return { suspect, least };
  }
  return undefined;
});

/** Step 4: the verdict if the control or the whole request fares differently in a further round. */
const ruleOutChance = Effect.fnUntraced(function* (trial: Trial, control: Probe, refusal: ModelError) {
  for (let round = 0; round < ROUNDS; round++) {
    if (refusal._tag === "ModelUnavailable") yield* Effect.sleep(trial.config.retry.baseDelayMs);
    if (!(yield* isServed(trial, control))) return "Outage";
    if (yield* isServed(trial, trial)) return "Passed";
  }
  return undefined;
});

/** Step 5: how much of the suspect is served, given that `floor` of it is. */
const measure = Effect.fnUntraced(function* (trial: Trial, suspect: Suspect, floor: number) {
  const { shrinkFactor, maxRetries } = trial.config.overflowRetry;
  const first = suspect.stated ?? suspect.amount * shrinkFactor;
  let refused = suspect.amount;
  for (let retries = 0; retries <= maxRetries; retries++) {
    const variant = suspect.within(Math.max(suspect.least, Math.floor(first * shrinkFactor ** retries)));
    if (variant.amount <= floor) break;
    if (variant.amount >= refused) continue;
    if (yield* isMended(trial, suspect, variant)) return { served: variant.amount, refused };
    refused = variant.amount;
  }
  return { served: floor, refused };
});

/**
 * An outage keeps a trial from testing anything. An error that names the order of the roles is then taken at its word,
 * since strict order takes nothing out of a request.
 */
const despiteOutage = (verdict: Verdict, { suspects, error }: Trial): Verdict => {
  const suspect = verdict._tag === "Outage" && suspects.find((each) => each.cause === "roles" && each.isNamedIn(error));
  return suspect ? { _tag: "Found", suspect, served: 0, refused: suspect.amount } : verdict;
};

export const runTrial: (trial: Trial) => Effect.Effect<Verdict, never, ModelClient> = Effect.fn("trial")(
  function* (trial: Trial) {
    const { messages, request, error } = trial;
    const whole = trial.isRefusedWhole
      ? Effect.succeed(new ModelOverflow({ message: error }))
      : refusalOf(trial, trial);
    // If a larger request gets an answer, no limit on size can have caused the empty reply.
    if (trial.mayBeQuiet && (yield* isServed(trial, { messages: followedBy(messages, "Go on.", request.model) })))
      return { _tag: (yield* whole) ? "Quiet" : "Passed" } as const;

    const before = controlFor(messages, request.model);
    const control = before && (yield* isServed(trial, { messages: before })) ? { messages: before } : undefined;
    if (!control && before && trial.trustsControl) return { _tag: "Outage" } as const;
    const standIn = control ? undefined : yield* findSuspect(trial);
    if (!control && !standIn && (before || trial.suspects.length > 0)) return { _tag: "Outage" } as const;

    // The whole request goes after one that was served, because an outage may have ended in between.
    const refusal = yield* whole;
    if (!refusal) return { _tag: "Passed" } as const;
    const found = standIn ?? (yield* findSuspect(trial));
    if (!found) return { _tag: control ? "Unexplained" : "Outage" } as const;

    const { suspect, least } = found;
    const isNamed =
      (suspect.isNamedIn(error) && suspect.isNamedIn(refusal.message)) ||
      (trial.namesSize && Refusals.kindOf(refusal.message) === Refusals.kindOf(error));
    const filled = isNamed ? undefined : withFiller(messages, least);
    if (filled && (yield* isServed(trial, { messages: filled }))) return { _tag: "Content" } as const;
    const isKnown = wallsIn(trial.walls).some(
      ([cause, wall]) => cause === suspect.cause && suspect.amount > wall.served,
    );
    const byChance = isNamed || isKnown ? undefined : yield* ruleOutChance(trial, control ?? least, refusal);
    if (byChance) return { _tag: byChance } as const;

    const floor = Math.max(least.amount, control && suspect.inControl < suspect.amount ? suspect.inControl : 0);
    return { _tag: "Found", suspect, ...(yield* measure(trial, suspect, floor)) } as const;
  },
  Effect.orElseSucceed(() => ({ _tag: "Outage" }) as const),
  (tried, trial) => Effect.map(tried, (verdict) => despiteOutage(verdict, trial)),
);
