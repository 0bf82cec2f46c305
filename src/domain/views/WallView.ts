/** Limits that a provider did not declare, in words. */
import * as Format from "../Format.ts";
import * as Limits from "../provider/Limits.ts";
import { keyOf, type Model } from "../session/Models.ts";

const amount = (measure: Limits.Measure, count: number): string => {
  if (measure === "tokens") return `${Format.tokens(count)} tokens`;
  if (measure === "bytes") return `${(count / 1e6).toFixed(2)} MB`;
  return Format.counted(count, measure === "images" ? "image" : "message");
};

/** How to declare the limit, so that later sessions need not find it again. */
export const advice = (measure: Limits.Measure, most: number): string => {
  if (measure === "messages") return "models.json has no setting for it, so each session finds it anew.";
  const setting = {
    tokens: `"contextWindow": ${most}`,
    bytes: `"inputLimits": { "maxRequestBytes": ${most} }`,
    images: `"inputLimits": { "images": { "maxPerRequest": ${Math.max(1, most)} } }`,
  }[measure];
  return `If the limit is real, give the model ${setting} in models.json.`;
};

export const found = (
  model: Model,
  measure: Limits.Measure,
  { served, refused }: Pick<Limits.Wall, "served" | "refused">,
  isStated: boolean,
): string =>
  `${keyOf(model)} seems to have a limit: it refuses a request of ${amount(measure, refused)}, and serves one of ${amount(measure, served)}. Requests will stay under the smaller size${isStated ? "" : ", and the limit will be tested again now and then"}.`;

export const heldAgain = (model: Model, measure: Limits.Measure, served: number): string =>
  `${keyOf(model)} has again refused a request of more than ${amount(measure, served)}.`;

export const stated = (model: Model, window: number): string =>
  `The server takes about ${Format.tokens(window)} tokens, not the declared ${Format.tokens(model.contextWindow)}. Requests will stay under that. ${advice("tokens", window)}`;

export const withdrawn = (model: Model, measure: Limits.Measure, served: number): string =>
  `${keyOf(model)} has now served a request of ${amount(measure, served)}, so the limit that it seemed to have is lifted.`;

export const singleSlot = (model: Model): string =>
  `${keyOf(model)} turned the agent away while a summary was being written. For the rest of this session, the agent waits for each summary.`;

/** For the status: each limit that is lower than the model declares. */
export const inForce = ({ window, walls, isSingleSlot }: Limits.Limits, model: Model): ReadonlyArray<string> => [
  ...(window < model.contextWindow
    ? [`${amount("tokens", window)}, as the server has shown (${Format.tokens(model.contextWindow)} declared)`]
    : []),
  ...(isSingleSlot ? ["one request at a time, so the agent waits for each summary"] : []),
  ...Limits.wallsIn(walls).map(([measure, { served, refused, requestsLeft }]) => {
    const evidence = `${amount(measure, served)} (${amount(measure, refused)} failed)`;
    if (requestsLeft === Infinity) return evidence;
    return `${evidence}, ${requestsLeft > 0 ? `tested again after ${Format.counted(requestsLeft, "request")}` : "being tested again"}`;
  }),
];
