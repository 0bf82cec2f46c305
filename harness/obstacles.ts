/** Limits that a provider does not explain, and failures that only look like limits. */

import { dice } from "./content.ts";

/**
 * An HTTP error, or a 200. An `empty` reply ends as a finished one does, a `starved` one has nothing in it and ends at its
 * output limit, and a `broken` one loses its connection after it has begun.
 */
export type Refusal =
  | readonly [status: number, message: string, headers?: Readonly<Record<string, string>>]
  | "empty"
  | "starved"
  | "broken";

/** None of these says what is wrong. */
export const MUTE: ReadonlyArray<Refusal> = [
  [400, "The request could not be completed."],
  [500, "Something went wrong on our side."],
  [429, "Your plan does not include this kind of request."],
  "empty",
  "starved",
];

/** What a provider says when it fails at any size. The last two only sound like size. */
export const PASSING: ReadonlyArray<Refusal> = [
  [400, "The request could not be completed."],
  [503, "No upstream is healthy."],
  [401, "This API key is not valid."],
  [429, "insufficient_quota: the balance is spent."],
  "empty",
  [400, "The input exceeds the context window (error 2013)."],
  [413, "Payload Too Large"],
];

export type Size = Readonly<Record<"tokens" | "bytes" | "messages", number>>;

/** A limit of the model `main`. */
export interface Wall {
  readonly measure: keyof Size;
  readonly most: number;
  readonly refusal: Refusal;
  /** It is gone once the task has moved on from the step at which it was first met. */
  readonly lifts: boolean;
}

/** From one step of the task on, this many requests fail, whatever they hold and whoever sends them. */
export interface Outage {
  readonly step: number;
  readonly requests: number;
  readonly refusal: Refusal;
}

/**
 * What each kind of trouble answers with. None is about size, but most spare small requests, as a wall does.
 *
 * - `busy key`: others use up the allowance, so only a small request fits.
 * - `flaky server`: requests fail at random.
 * - `content filter` and `broken reply`: every request fails that is as large as the first one which did.
 * - `quiet model`: it says nothing after a tool result.
 * - `single slot`: a request is turned away while another is open.
 */
export const TROUBLES = {
  "busy key": [
    [429, "Rate limit exceeded."],
    [429, "Not now.", { "retry-after": "1" }],
    [503, "No upstream is healthy."],
  ],
  "flaky server": [
    [503, "No upstream is healthy."],
    [400, "The request could not be completed."],
  ],
  "content filter": [
    [400, "The prompt was blocked by our content filter."],
    [403, "This input was flagged as violating the usage policy."],
  ],
  "broken reply": ["broken"],
  "quiet model": ["empty"],
  "single slot": [
    [429, "Too many concurrent requests."],
    [503, "The server is occupied."],
  ],
} as const satisfies Readonly<Record<string, ReadonlyArray<Refusal>>>;

/** It begins at one step of the task, and lasts until the user has written `prompts` times since. */
export interface Trouble {
  readonly kind: keyof typeof TROUBLES;
  readonly refusal: Refusal;
  readonly step: number;
  readonly prompts: number;
  /** Decides which requests a flaky server fails. */
  readonly seed: number;
}

/** A request, as far as an obstacle looks at it. */
export interface Arrival extends Size {
  readonly followsTool?: boolean;
  /** How many other requests were open when it came. */
  readonly alongside?: number;
}

export interface Obstacles {
  /** How the provider turns away `request` while the task is at `step`, if it does. */
  readonly refusalOf: (model: string, request: Arrival, step: number) => Refusal | undefined;
  /** The user has written again. */
  readonly prompted: () => void;
  /** How many requests have failed in a way that may excuse a task for stopping. Walls and single slots never do. */
  readonly failed: () => number;
  /** Whether the wall has lifted, and yet no request has gone past it since. */
  readonly isHeldBack: () => boolean;
}

const BUSY_KEY_TOKENS = 8000;
const FLAKY_SHARE = 0.6;

export const obstacles = (wall: Wall | undefined, outage: Outage | undefined, trouble?: Trouble): Obstacles => {
  let [failed, metAt, isPassed, prompts] = [0, Infinity, false, 0];
  let firstTroubled: number | undefined;
  const d = dice(trouble?.seed ?? 0);

  const isTroubled = ({ kind }: Trouble, { tokens, followsTool = false, alongside = 0 }: Arrival): boolean => {
    firstTroubled ??= tokens;
    if (kind === "busy key") return tokens > BUSY_KEY_TOKENS;
    if (kind === "flaky server") return d.chance(FLAKY_SHARE);
    if (kind === "quiet model") return followsTool;
    return kind === "single slot" ? alongside > 0 : tokens >= firstTroubled;
  };
  return {
    refusalOf: (model, request, step) => {
      if (outage && step >= outage.step && failed < outage.requests) {
        failed++;
        return outage.refusal;
      }
      if (trouble && step >= trouble.step && prompts < trouble.prompts && isTroubled(trouble, request)) {
        failed += Number(trouble.kind !== "single slot");
        return trouble.refusal;
      }
      if (!wall || model !== "main" || request[wall.measure] <= wall.most) return undefined;
      metAt = Math.min(metAt, step);
      isPassed = wall.lifts && step > metAt;
      return isPassed ? undefined : wall.refusal;
    },
    prompted: () => void (prompts += Number(failed > 0)),
    failed: () => failed,
    isHeldBack: () => wall?.lifts === true && metAt < Infinity && !isPassed,
  };
};
