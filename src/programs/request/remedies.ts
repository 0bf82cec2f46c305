/**
 * What is done about a failed request once its cause is known. Each remedy gives the edits to send it again with, which
 * may be none, or undefined if it would only fail again.
 */
import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as CutPoint from "../../domain/context/CutPoint.ts";
import * as Shorten from "../../domain/context/Shorten.ts";
import { nothing, type Shortening } from "../../domain/context/Shorten.ts";
import { helpsAtLimit } from "../../domain/policy/Backoff.ts";
import type { Streak } from "../../domain/provider/Failure.ts";
import * as Limits from "../../domain/provider/Limits.ts";
import * as Refusals from "../../domain/provider/Refusals.ts";
import { keyOf } from "../../domain/session/Models.ts";
import * as WallView from "../../domain/views/WallView.ts";
import { ModelLimits } from "../../services/ModelClient.ts";
import { RunState } from "../../services/RunState.ts";
import { dropJob } from "../job.ts";
import { measureContext, type Situation } from "../situation.ts";
import type { Found } from "./trial.ts";

/** The session as it was when the request failed. `drafts` restore that state, by hiding the failed reply. */
export interface Attempt extends Situation {
  readonly drafts: ReadonlyArray<SessionBoundaryDraft>;
  readonly error: string;
  readonly streak: Streak;
}

export const asItIs = (notice: string): Shortening => ({ ...nothing, notice });

const withNews = (news: ReadonlyArray<string | false>, remedy: Shortening | undefined): Shortening | undefined =>
  remedy && { ...remedy, notice: [...news, remedy.notice].filter(Boolean).join(" ") };

/**
 * Brings the request within the limits as they now are. It uses edits, or else a plain retry, before which the policy
 * compacts because the context is at its hard limit. `proven` names the measure in which a trial found a wall. With
 * that proof, the user's newest content may be cut if nothing else can go.
 */
export const makeRoom = Effect.fnUntraced(function* (
  { drafts, budget: before }: Attempt,
  proven: Shorten.Refused = "a known limit",
) {
  const now = yield* measureContext(drafts);
  const { size, budget, config } = now;
  const plan = Option.getOrUndefined(CutPoint.plan(size, budget, config.keepRecentMessages));
  const canCompact = now.pressure === "limit" && helpsAtLimit({ plan, used: size.used });
  const isNarrowed = budget.window < before.window;
  if (isNarrowed && now.job === "drafting") yield* dropJob("it was sized for a larger window than the provider takes");
  const shortening = Shorten.plan(now, proven === "tokens" && canCompact ? "a known limit" : proven);
  if (shortening.edits.length > 0) return shortening;
  if (canCompact)
    return { ...asItIs("The request was too large. Compacting and sending it again."), needsCompaction: true };
  return isNarrowed && size.worst <= budget.maxRequest
    ? asItIs("Sending the request again with a lower output limit.")
    : undefined;
});

/** Adopts the window that the error has named, and makes the request fit it. */
export const forStatedWindow = Effect.fnUntraced(function* (attempt: Attempt, window: number) {
  const known = yield* ModelLimits;
  const { snapshot, limits } = attempt;
  const { tokens: _, ...walls } = limits.walls;
  yield* known.learn(snapshot.model, { window, walls });
  return withNews([WallView.stated(snapshot.model, window)], yield* makeRoom(attempt));
});

/**
 * The advice to declare a limit, or false if none is due. It is given once for each limit, and for a guessed limit only
 * when a request has met it for the second time.
 */
const adviceOn = Effect.fnUntraced(function* (
  { snapshot }: Attempt,
  measure: Limits.Measure,
  wall: Limits.Wall | undefined,
) {
  const run = yield* RunState;
  if (!wall || (wall.hits < 2 && !Limits.isStated(wall))) return false;
  return (yield* run.isFirst(`advice ${keyOf(snapshot.model)} ${measure}`)) && WallView.advice(measure, wall.served);
});

/** A request has met a known wall again, so requests are kept under that wall for longer than last time. */
export const forKnownWall = Effect.fnUntraced(function* (
  attempt: Attempt,
  [measure, wall]: readonly [Limits.Measure, Limits.Wall],
) {
  const known = yield* ModelLimits;
  const { snapshot, limits, streak } = attempt;
  // If the retry of the same request fails too, that does not count as meeting the wall again.
  if (streak.retries > 0 && wall.requestsLeft > 0) return yield* makeRoom(attempt);
  const walls = Limits.withWall(limits.walls, measure, wall, Limits.isStated(wall));
  yield* known.learn(snapshot.model, { walls });
  const remedy = yield* makeRoom(attempt);
  if (!remedy) return yield* Effect.as(known.learn(snapshot.model, { walls: limits.walls }), undefined);
  const advice = yield* adviceOn(attempt, measure, walls[measure]);
  return withNews([advice && WallView.heldAgain(snapshot.model, measure, wall.served), advice], remedy);
});

/** Makes the change that a trial has shown to work. */
export const forFinding = Effect.fnUntraced(function* (
  attempt: Attempt,
  { suspect: { cause }, served, refused }: Found,
) {
  const known = yield* ModelLimits;
  const run = yield* RunState;
  const { snapshot, size, limits, error } = attempt;
  if (cause === "thinking") return Shorten.withoutThinking(size);
  if (cause === "new text") return Shorten.clipNewest(size, served, attempt.canRecall);
  if (cause === "new images") return Shorten.withoutNewImages(size, served);
  if (cause === "roles") {
    yield* known.learn(snapshot.model, { alternates: true });
    return asItIs(
      "The server refuses a user message that follows another, or a tool result. Requests now go with their roles in strict order.",
    );
  }
  const isStated = cause !== "tokens" && Refusals.namesNumber(error, served, refused);
  const isSameRequest = attempt.streak.retries > 1;
  const walls = Limits.withWall(limits.walls, cause, { served, refused }, isStated);
  yield* known.learn(snapshot.model, { walls });
  const isNews = yield* run.isFirst(`wall ${keyOf(snapshot.model)} ${cause}`);
  const advice = (isStated || !isSameRequest) && (yield* adviceOn(attempt, cause, walls[cause]));
  const news = (isNews || advice !== false) && WallView.found(snapshot.model, cause, { served, refused }, isStated);
  return withNews([news, advice], yield* makeRoom(attempt, cause));
});
