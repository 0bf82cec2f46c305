/**
 * What the sizes that a provider reported say about the estimates. Between two requests the prompt grows by one reply
 * and the messages after it, and the provider has counted that growth.
 *
 * - Where the reply hid nothing, the growth gives the scale between estimated and real tokens.
 * - Where the model reasoned without showing it, the growth beyond the estimate is reasoning that the provider carries
 *   along with the reply. It is billed with every request, and it leaves the context when the reply does.
 */
import type { Usage } from "@earendil-works/pi-ai";
import { sum } from "../Tokens.ts";

/** Calibration starts from this many tokens at a scale of 1, so that a few short turns cannot skew it. */
const PRIOR_TOKENS = 1500;
/** Each newer step discounts the evidence before it by this much. */
const DECAY = 0.98;
const [MIN_SCALE, MAX_SCALE] = [0.7, 3];

/** One reply of the current model, and what followed it until the next request. Estimates are not yet scaled. */
export interface Step {
  readonly usage: Usage;
  /** The estimate of the reply as Pi has it. */
  readonly reply: number;
  readonly hasThinking: boolean;
  /** The estimate of the messages after the reply. */
  following: number;
  /** Whether the user wrote one of those messages. */
  endsTurn: boolean;
  /** Whether any of the step's messages has been edited, so that the provider may have counted another text. */
  isEdited: boolean;
  /** By how much the next request was larger, if the two requests can be compared. */
  growth?: number;
}

/** Whether the model was billed for far more output than the reply shows. */
const hidesMuch = ({ usage, reply }: Step): boolean => usage.output > reply * 2 + 50;

/** Reported tokens for each estimated one. */
export const scaleOf = (steps: ReadonlyArray<Step>): number => {
  let [actual, estimated] = [0, 0];
  for (const step of steps) {
    const { growth = 0, reply, following, isEdited } = step;
    const wasCountedWhole = isEdited && growth > (reply + following) * MAX_SCALE;
    if (growth <= 0 || hidesMuch(step) || wasCountedWhole) continue;
    actual = actual * DECAY + growth;
    estimated = estimated * DECAY + reply + following;
  }
  return Math.min(MAX_SCALE, Math.max(MIN_SCALE, (actual + PRIOR_TOKENS) / (estimated + PRIOR_TOKENS)));
};

/**
 * The output tokens that were billed but are not visible in the reply. It is 0 if there is no sign of reasoning,
 * because the difference is then only the estimate's error.
 */
const unseenOutput = (step: Step, scale: number): number =>
  step.hasThinking || step.usage.reasoning || hidesMuch(step)
    ? Math.max(0, step.usage.output - step.reply * scale) || 0
    : 0;

/** For each of `steps`, the tokens of hidden reasoning that the provider still carries with its reply. */
export const hiddenReasoning = (steps: ReadonlyArray<Step>, scale: number): ReadonlyArray<number> => {
  const readings = steps.map((step) => {
    const { growth, reply, following, isEdited, endsTurn } = step;
    const most = unseenOutput(step, scale);
    const surplus = growth === undefined || isEdited ? undefined : growth - (reply + following) * scale;
    return { most, surplus, endsTurn, carried: Math.min(most, Math.max(0, surplus ?? 0)) };
  });
  // A reply whose growth is not known, such as the newest, is taken to carry the same share as the others.
  const measured = readings.filter(({ surplus }) => surplus !== undefined);
  const share = sum(measured, ({ carried }) => carried) / sum(measured, ({ most }) => most) || 0;
  const hidden = readings.map(({ most, surplus, carried }) => (surplus === undefined ? most * share : carried));

  // Some providers let go of earlier reasoning when the user speaks. The prompt then grows by less than was added.
  let oldest = 0;
  readings.forEach(({ surplus = 0, endsTurn }, at) => {
    let released = endsTurn ? -surplus : 0;
    while (released > 0 && oldest < at) {
      const held = hidden[oldest] ?? 0;
      hidden[oldest] = Math.max(0, held - released);
      released -= held;
      if (released >= 0) oldest++;
    }
  });
  return hidden.map(Math.round);
};
