/** What other extensions do to the agent's requests after our own hook has seen them, kept so that ours can match. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

type Headers = Readonly<Record<string, string | null>>;

const promptOptions = new WeakMap<ExtensionAPI, { readonly forceSystemPrompt?: string | undefined }>();
const latest = new WeakMap<ExtensionAPI, { readonly provider: string | undefined; readonly headers: Headers }>();

/** In both events every handler changes one object, so by the time that it is read it holds the work of later ones too. */
export const watchAgentRequests = (pi: ExtensionAPI): void => {
  pi.on("before_agent_start", ({ systemPromptOptions }) => void promptOptions.set(pi, systemPromptOptions));
  pi.on(
    "before_provider_headers",
    ({ headers }, ctx) => void latest.set(pi, { provider: ctx.model?.provider, headers }),
  );
};

/** The system prompt that another extension forced on the latest run, if one did. */
export const forcedPrompt = (pi: ExtensionAPI): string | undefined => promptOptions.get(pi)?.forceSystemPrompt;

/** Headers may hold credentials, so no other provider gets them. Those that Pi has just resolved are the fresher. */
export const withAgentHeaders = (pi: ExtensionAPI, provider: string, resolved: Headers): Headers => {
  const kept = latest.get(pi);
  const credentials = Object.entries(resolved).filter(([name]) => /auth|key|token/i.test(name));
  return kept?.provider === provider ? { ...resolved, ...kept.headers, ...Object.fromEntries(credentials) } : resolved;
};
