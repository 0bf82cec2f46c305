/**
 * The limits of a model and its server. Some are declared by the model or stated in an error. Others are found by a
 * trial, which sends smaller variants of a failed request to see which of them the provider accepts.
 *
 * A limit that a trial found is a `Wall`. Requests stay under a wall for a while and may then grow past it. Another
 * failure confirms the wall, and a success withdraws it.
 */
import type { Model } from "../session/Models.ts";

// --- Walls ---

export const MEASURES = ["tokens", "bytes", "messages", "images"] as const;
export type Measure = (typeof MEASURES)[number];

/** The size of a request, in each measure that a provider may limit. */
export type Amounts = Readonly<Record<Measure, number>>;

/** A limit that lies somewhere between a request that was served and one that was refused. */
export interface Wall {
  readonly served: number;
  readonly refused: number;
  /** How many times a request has failed at this wall. */
  readonly hits: number;
  /** How many more requests are kept under the wall. After those the context may grow past it, which tests it again. */
  readonly requestsLeft: number;
}

export type Walls = Readonly<Partial<Record<Measure, Wall>>>;

/** A wall that was met once is kept for this many requests. Each further hit doubles them. */
const FIRST_TERM = 4;
/** Sizes are estimates, so a request this close to the refused size has met the same wall. */
const NEAR = 0.9;

/** The most that the next request should hold. */
export const wallAt = (walls: Walls, measure: Measure): number => {
  const wall = walls[measure];
  return wall && wall.requestsLeft > 0 ? wall.served : Infinity;
};

/** Puts a wall in force. If the provider's error stated the limit, the wall is never tested again. */
export const withWall = (
  walls: Walls,
  measure: Measure,
  { served, refused }: Pick<Wall, "served" | "refused">,
  wasStated: boolean = false,
): Walls => {
  const hits = walls[measure]?.hits ?? 0;
  const requestsLeft = wasStated ? Infinity : FIRST_TERM * 2 ** hits;
  return { ...walls, [measure]: { served, refused, hits: hits + 1, requestsLeft } };
};

/** Whether the provider's error named the limit. Any other wall is a guess. */
export const isStated = (wall: Wall | undefined): boolean => wall?.requestsLeft === Infinity;

export const wallsIn = (walls: Walls): ReadonlyArray<readonly [Measure, Wall]> =>
  MEASURES.flatMap((measure) => (walls[measure] ? [[measure, walls[measure]] as const] : []));

/** The known wall that would explain why `request` failed. */
export const wallMetBy = (walls: Walls, request: Amounts): readonly [Measure, Wall] | undefined =>
  wallsIn(walls).find(([measure, wall]) => request[measure] > wall.served && request[measure] >= wall.refused * NEAR);

/** The walls after `request` has succeeded. A wall is withdrawn if the request was as large as the refused one. */
export const afterServing = (walls: Walls, request: Amounts): Walls =>
  Object.fromEntries(
    wallsIn(walls)
      .filter(([measure, wall]) => request[measure] < wall.refused)
      .map(([measure, wall]) => [
        measure,
        { ...wall, served: Math.max(wall.served, request[measure]), requestsLeft: Math.max(0, wall.requestsLeft - 1) },
      ]),
  );

// --- All that is known of one model's limits ---

/** A trial of a failed request that found nothing to mend. */
export interface FruitlessTrial {
  readonly at: number;
  /** Identifies the request that had failed. */
  readonly request: string;
  /** The kind of that request's error, from `Refusals.kindOf`. */
  readonly kind: string;
  readonly verdict: "Passed" | "Outage" | "Content" | "Unexplained";
}

export interface Limits {
  /** Tokens of one request and its reply. */
  readonly window: number;
  readonly bytes: number;
  /** Lower limits that trials have found. Unlike `window` and `bytes`, they can be withdrawn. */
  readonly walls: Walls;
  /** The chat template refuses a user message straight after another, or after a tool result. */
  readonly alternates: boolean;
  /** How many cache-sharing summary requests in a row have missed the cache or been refused. */
  readonly cacheMisses: number;
  /** The provider serves one request at a time, so a summary and the agent no longer run at once. */
  readonly isSingleSlot: boolean;
  /** When the agent was last turned away while a summary was being written: the context's size and its checkpoint. */
  readonly turnedAway: { readonly tokens: number; readonly checkpoint: string | undefined } | undefined;
  /** The model may end its turn after a tool result without a word, so such an empty reply is no failure. */
  readonly isQuiet: boolean;
  /** The timestamp of the newest good reply that this process has seen. */
  readonly lastServed: number | undefined;
  /** The newest trial since that reply, if it found nothing to mend. */
  readonly lastTrial: FruitlessTrial | undefined;
}

export const declared = (model: Model): Limits => ({
  window: model.contextWindow,
  bytes: model.inputLimits?.maxRequestBytes ?? Infinity,
  walls: {},
  alternates: false,
  cacheMisses: 0,
  isSingleSlot: false,
  turnedAway: undefined,
  isQuiet: false,
  lastServed: undefined,
  lastTrial: undefined,
});

/** The window that requests are kept within for now. */
export const windowOf = ({ window, walls }: Limits): number => Math.min(window, wallAt(walls, "tokens"));

/**
 * Whether summary requests should still try to share the agent's prompt cache. One miss can be chance, but after two a
 * standalone request is cheaper.
 */
export const sharesCache = ({ cacheMisses }: Pick<Limits, "cacheMisses">): boolean => cacheMisses < 2;
