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
import { isAboutAllowance, speaksOfSize } from "../domain/context/Limits.ts";
import {
  ModelClient,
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

const classify = (reply: AssistantMessage, response: ProviderResponse | undefined): ModelError => {
  const failure = { message: reply.errorMessage || "the request failed", usage: reply.usage };
  const status = response?.status ?? 0;
  const isTooLarge = isContextOverflow(reply) || speaksOfSize(failure.message);
  if (isTooLarge && !isAboutAllowance(failure.message)) return new ModelOverflow(failure);
  return isRetryableAssistantError(reply) || isTooLarge || status === 408 || status >= 500
    ? new ModelUnavailable({ ...failure, retryAfterMs: retryAfterMs(response?.headers) })
    : new ModelRefused(failure);
};

/** The verifier's turns share a cache of their own. A one-off request should not pay for writing one. */
const caching = ({ purpose }: ModelRequest, sessionId: string): SimpleStreamOptions => {
  if (purpose === "shared") return { sessionId };
  return { sessionId: `${sessionId}-${purpose}`, ...(purpose !== "verify" && { cacheRetention: "none" }) };
};

/** Goes through Pi's registry, which alone has OAuth, configured headers and other extensions' providers. */
export const ModelClientLive = (pi: ExtensionAPI, ctx: ExtensionContext): Layer.Layer<ModelClient> =>
  Layer.succeed(ModelClient, {
    complete: Effect.fnUntraced(function* (request, onOutput) {
      const { thinkingBudgets, transport } = pi.getSettings();
      let response: ProviderResponse | undefined;
      const reply = yield* Effect.tryPromise({
        try: async (signal) => {
          const stream = ctx.modelRegistry.streamSimple(request.model, request.conversation, {
            ...caching(request, ctx.sessionManager.getSessionId()),
            ...(request.model.reasoning && request.thinking !== "off" && { reasoning: request.thinking }),
            ...(thinkingBudgets && { thinkingBudgets }),
            ...(transport && { transport }),
            signal,
            maxTokens: request.maxTokens,
            maxRetries: 0,
            disableContinuation: true,
            onResponse: (received) => void (response = received),
          });
          for await (const event of stream) if (event.type !== "start") onOutput();
          return stream.result();
        },
        catch: (error) => new ModelRefused({ message: error instanceof Error ? error.message : String(error) }),
      });
      return reply.stopReason === "error" || reply.stopReason === "aborted" ? yield* classify(reply, response) : reply;
    }),
  });
