/** What Pi and other extensions do to the agent's requests after our own hook has seen them, kept so that ours can match. */
import type { ProviderResponse } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

type Headers = Readonly<Record<string, string | null>>;

export interface AgentRequest {
  /** As they were when the latest run began. */
  readonly options?: { readonly forceSystemPrompt?: string | undefined; readonly hiddenTools?: ReadonlyArray<string> };
  readonly provider?: string | undefined;
  readonly headers?: Headers;
  /** The request in its wire format, and the tools that were active then. */
  readonly payload?: unknown;
  readonly activeTools?: ReadonlyArray<string>;
  readonly response?: ProviderResponse | undefined;
  /** Pi has begun to repeat the request, to keep the provider's cache warm. */
  readonly isWarming?: boolean;
}

const latest = new WeakMap<ExtensionAPI, AgentRequest>();

export const agentRequest = (pi: ExtensionAPI): AgentRequest => latest.get(pi) ?? {};

/** Every handler changes the same `options` and `headers`, so when they are read they hold the work of later ones too. */
export const watchAgentRequests = (pi: ExtensionAPI): void => {
  const note = (seen: AgentRequest): undefined => void latest.set(pi, { ...agentRequest(pi), ...seen });
  pi.on("before_agent_start", ({ systemPromptOptions }) => note({ options: systemPromptOptions }));
  pi.on("context_with_system", () => note({ isWarming: false, response: undefined }));
  pi.on("after_provider_response", ({ status, headers }) => note({ response: { status, headers } }));
  pi.on("cache_warming_decision", () => note({ isWarming: true }));
  pi.on("before_provider_headers", ({ headers }, ctx) => note({ provider: ctx.model?.provider, headers }));
  pi.on("before_provider_request", ({ payload }) => note({ payload, activeTools: pi.getActiveTools() }));
};

/** Headers may hold credentials, so no other provider gets them. Those that Pi has just resolved are the fresher. */
export const withAgentHeaders = (pi: ExtensionAPI, provider: string, resolved: Headers): Headers => {
  const kept = agentRequest(pi);
  const credentials = Object.entries(resolved).filter(([name]) => /auth|key|token/i.test(name));
  return kept.provider === provider ? { ...resolved, ...kept.headers, ...Object.fromEntries(credentials) } : resolved;
};
