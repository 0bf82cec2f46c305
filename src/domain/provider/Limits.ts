/** What a model and its server take: first as the model declares it, and then as requests have shown it. */
import type { Model } from "../session/Models.ts";
import * as Walls from "./Walls.ts";

/** A trial of a failed request that found no cause. */
export interface FruitlessTrial {
  readonly at: number;
  /** Identifies the request that had failed. */
  readonly request: string;
  /** The kind of that request's error, from `Refusals.kindOf`. */
  readonly kind: string;
  readonly verdict: "Passed" | "Outage" | "Unexplained";
}

export interface Limits {
  /** Tokens of one request and its reply. */
  readonly window: number;
  readonly bytes: number;
  /** Lower limits that trials have found. Unlike the two above, they can be withdrawn. */
  readonly walls: Walls.Walls;
  /** The chat template refuses a user message straight after another, or after a tool result. */
  readonly alternates: boolean;
  /** How many cache-sharing summary requests in a row have missed the cache or been refused. */
  readonly cacheMisses: number;
  /** The provider has turned the agent away while a summary was being written, so the two now take turns. */
  readonly isSingleSlot: boolean;
  /** The model may end its turn after a tool result without a word, so such an empty reply is no failure. */
  readonly isQuiet: boolean;
  /** The timestamp of the newest good reply that this process has seen. */
  readonly lastServed: number | undefined;
  /** The newest trial since that reply, if it found no cause. */
  readonly lastTrial: FruitlessTrial | undefined;
}

export const declared = (model: Model): Limits => ({
  window: model.contextWindow,
  bytes: model.inputLimits?.maxRequestBytes ?? Infinity,
  walls: {},
  alternates: false,
  cacheMisses: 0,
  isSingleSlot: false,
  isQuiet: false,
  lastServed: undefined,
  lastTrial: undefined,
});

/** The window that requests are kept within for now. */
export const windowOf = ({ window, walls }: Limits): number => Math.min(window, Walls.limit(walls, "tokens"));

/** One miss can be chance. After two, a standalone summary is cheaper. */
export const sharesCache = ({ cacheMisses }: Pick<Limits, "cacheMisses">): boolean => cacheMisses < 2;
