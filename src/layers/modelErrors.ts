/** Turns a failed reply into the error that says what to do about it. */
import {
  type AssistantMessage,
  isContextOverflow,
  isRetryableAssistantError,
  type ProviderResponse,
} from "@earendil-works/pi-ai";
import * as Refusals from "../domain/provider/Refusals.ts";
import * as MessageText from "../domain/session/MessageText.ts";
import * as Usage from "../domain/session/Usage.ts";
import { estimate, sum } from "../domain/Tokens.ts";
import {
  type ModelError,
  ModelOverflow,
  ModelRefused,
  type ModelRequest,
  ModelUnavailable,
} from "../services/ModelClient.ts";

/** Seconds or a date in `retry-after`; OpenAI also sends `retry-after-ms`. */
const retryAfterMs = (headers: ProviderResponse["headers"] = {}): number | undefined => {
  const header = headers["retry-after"] ?? "";
  return [
    Number.parseFloat(headers["retry-after-ms"] ?? ""),
    Number(header || Number.NaN) * 1000,
    Date.parse(header) - Date.now(),
  ].find((ms) => ms >= 0);
};

export const classify = (
  { conversation, maxTokens }: ModelRequest,
  reply: AssistantMessage,
  response: ProviderResponse | undefined,
): ModelError => {
  const failure = { message: reply.errorMessage || "the request failed", usage: reply.usage };
  const { message } = failure;
  const status = response?.status ?? 0;
  const tokens = (): number =>
    sum(conversation.messages, (each) => estimate(MessageText.body(each))) + Math.min(maxTokens, 1000);
  const replies = conversation.messages.filter((each) => each.role === "assistant");
  const cached = replies.findLast(({ usage }) => Usage.billed(usage) > 0)?.usage.cacheRead ?? 0;
  if (Refusals.exceedsMinute(message, tokens, cached)) return new ModelOverflow(failure);
  if (!Refusals.isRateLimit(message) && Refusals.refusesContent(message, reply.rawStopReason)) {
    // Only the stop reason may say what this is, and callers have only the message to read.
    const said = Refusals.refusesContent(message) ? message : `the content filter stopped the reply: ${message}`;
    return new ModelRefused({ ...failure, message: said });
  }
  if (Refusals.speaksOfRoles(message) || Refusals.imageLimit(message)) return new ModelRefused(failure);
  const isTooLarge = isContextOverflow(reply) || Refusals.speaksOfSize(message);
  if (isTooLarge && !Refusals.isAboutAllowance(message)) return new ModelOverflow(failure);
  return isRetryableAssistantError(reply) || isTooLarge || status === 408 || status >= 500
    ? new ModelUnavailable({ ...failure, retryAfterMs: retryAfterMs(response?.headers) })
    : new ModelRefused(failure);
};
