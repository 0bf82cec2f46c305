/** Limits that a trial has found, and how later requests confirm or withdraw them. */

export const MEASURES = ["tokens", "bytes", "messages", "images"] as const;
export type Measure = (typeof MEASURES)[number];

/** The size of a request, in each measure that a provider may limit. */
export type Amounts = Readonly<Record<Measure, number>>;

/** A limit that lies somewhere between a request that was served and one that was refused. */
export interface Wall {
  readonly served: number;
  readonly refused: number;
  /** How many times a request has met it. */
  readonly hits: number;
  /** How many more requests are kept under it. After them the context may grow past it, which tests it again. */
  readonly requestsLeft: number;
}

export type Walls = Readonly<Partial<Record<Measure, Wall>>>;

/** A wall that was met once is kept for this many requests. Each further hit doubles them. */
const FIRST_TERM = 4;
/** Sizes are estimates, so a request this close to the refused size has met the same wall. */
const NEAR = 0.9;

/** The most that the next request should hold. */
export const limit = (walls: Walls, measure: Measure): number => {
  const wall = walls[measure];
  return wall && wall.requestsLeft > 0 ? wall.served : Infinity;
};

/** Puts a wall in force. If the error has named it too, it is never tested again. */
export const hit = (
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

export const entries = (walls: Walls): ReadonlyArray<readonly [Measure, Wall]> =>
  MEASURES.flatMap((measure) => (walls[measure] ? [[measure, walls[measure]] as const] : []));

/** The known wall that would explain why `request` failed. */
export const metBy = (walls: Walls, request: Amounts): readonly [Measure, Wall] | undefined =>
  entries(walls).find(([measure, wall]) => request[measure] > wall.served && request[measure] >= wall.refused * NEAR);

/** The walls once `request` has been served. One that it has passed is withdrawn. */
export const afterServing = (walls: Walls, request: Amounts): Walls =>
  Object.fromEntries(
    entries(walls)
      .filter(([measure, wall]) => request[measure] < wall.refused)
      .map(([measure, wall]) => [
        measure,
        { ...wall, served: Math.max(wall.served, request[measure]), requestsLeft: Math.max(0, wall.requestsLeft - 1) },
      ]),
  );
