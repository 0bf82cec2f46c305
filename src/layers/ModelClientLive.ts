/**
 * Sends a request through Pi's model registry, and turns a failed reply into the error that says what to do about it.
 */
import {
  type AssistantMessage,
  isContextOverflow,
  isRetryableAssistantError,
  type ProviderResponse,
  type SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { alternateRoles } from "../domain/provider/Payload.ts";
import * as Refusals from "../domain/provider/Refusals.ts";
import * as Messages from "../domain/session/Messages.ts";
import * as Usage from "../domain/session/Usage.ts";
import { estimate, sum } from "../domain/Tokens.ts";
import {
  ModelClient,
  type ModelError,
  ModelOverflow,
  ModelRefused,
  type ModelRequest,
  ModelUnavailable,
} from "../services/ModelClient.ts";
import { Progress } from "../services/Progress.ts";
import { internalsOf } from "./piInternals.ts";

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
    sum(conversation.messages, (each) => estimate(Messages.body(each))) + Math.min(maxTokens, 1000);
  const replies = conversation.messages.filter((each) => each.role === "assistant");
  const cached = replies.findLast(({ usage }) => Usage.billed(usage) > 0)?.usage.cacheRead ?? 0;
  if (Refusals.exceedsMinute(message, tokens, cached)) return new ModelOverflow(failure);
  if (!Refusals.isRateLimit(message) && Refusals.refusesContent(message, reply.rawStopReason)) {
    // Sometimes only the stop reason shows a content filter. Callers read only the message, so it must say so too.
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

/** This extension applies the timeouts of its settings itself, so the provider's client gets the longest possible. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * A shared request uses the agent's cache, and the verifier's turns have a cache of their own. A standalone request is
 * sent only once, so it should not pay for writing a cache.
 */
const caching = ({ purpose }: ModelRequest, sessionId: string): SimpleStreamOptions => {
  if (purpose === "shared") return { sessionId };
  return { sessionId: `${sessionId}-${purpose}`, ...(purpose !== "verify" && { cacheRetention: "none" }) };
};

/**
 * Goes through Pi's registry, which alone has OAuth, configured headers and other extensions' providers.
 * Each request passes other extensions' hooks for payloads and headers, as the agent's do.
 */
export const ModelClientLive = (pi: ExtensionAPI, ctx: ExtensionContext): Layer.Layer<ModelClient> =>
  Layer.succeed(ModelClient, {
    complete: Effect.fnUntraced(function* (request, onOutput) {
      const { model } = request;
      const progress = yield* Progress;
      const { thinkingBudgets } = pi.getSettings();
      const hooks = internalsOf(ctx);
      const onPayload = async (payload: unknown): Promise<unknown> => {
        const hooked = hooks ? await hooks.payloadHooks(payload, model) : payload;
        return request.alternates ? alternateRoles(hooked) : hooked;
      };
      let response: ProviderResponse | undefined;
      let partial: AssistantMessage | undefined;
      const reply = yield* Effect.tryPromise({
        try: async (signal) => {
          const stream = ctx.modelRegistry.streamSimple(model, request.conversation, {
            ...caching(request, ctx.sessionManager.getSessionId()),
            ...(model.reasoning && request.thinking !== "off" && { reasoning: request.thinking }),
            ...(thinkingBudgets && { thinkingBudgets }),
            onPayload,
            // Copilot is told that the user did not send this request.
            ...(model.provider === "github-copilot" && { headers: { "X-Initiator": "agent" } }),
            transformHeaders: (headers) => hooks?.headerHooks(headers, model) ?? headers,
            // A WebSocket of our own would keep Pi from exiting. The agent's WebSocket is not shared either, because
            // one failure on it would move the agent off WebSockets for good.
            transport: "sse",
            signal,
            maxTokens: request.maxTokens,
            maxRetries: 0,
            timeoutMs: LONGEST_TIMER_MS,
            disableContinuation: true,
            onResponse: (received) => void (response = received),
          });
          for await (const event of stream) {
            if ("partial" in event) partial = event.partial;
            if (event.type !== "start") onOutput();
          }
          return stream.result();
        },
        catch: (error) => new ModelRefused({ message: error instanceof Error ? error.message : String(error) }),
      }).pipe(
        // Some providers report the input as the reply begins, and bill it even if the reply is cut off.
        Effect.onInterrupt(() => progress.spent(partial && structuredClone(partial.usage), model)),
      );
      return reply.stopReason === "error" || reply.stopReason === "aborted"
        ? yield* classify(request, reply, response)
        : reply;
    }),
  });
