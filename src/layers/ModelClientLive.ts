import type { AssistantMessage, ProviderResponse, SimpleStreamOptions } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { alternateRoles } from "../domain/provider/Payload.ts";
import { ModelClient, ModelRefused, type ModelRequest } from "../services/ModelClient.ts";
import { Progress } from "../services/Progress.ts";
import { classify } from "./modelErrors.ts";
import { internalsOf } from "./piInternals.ts";

/** The timeouts are those of the settings, so the provider's client gets none to speak of. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The verifier's turns share a cache of their own. A one-off request should not pay for writing one. */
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
            // A WebSocket of our own would keep Pi from exiting, and a failure on the agent's would move it off for good.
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
