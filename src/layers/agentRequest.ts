/** What other extensions do to the agent's requests after our own hook has seen them, kept so that ours can match. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

type Headers = Readonly<Record<string, string | null>>;

const promptOptions = new WeakMap<ExtensionAPI, { readonly forceSystemPrompt?: string | undefined }>();
const latest = new WeakMap<ExtensionAPI, { readonly provider: string | undefined; readonly headers: Headers }>();


  );

/** They may hold credentials, so no other provider gets them. Those that Pi has just resolved are the fresher. */
export const withAgentHeaders = (pi: ExtensionAPI, provider: string, resolved: Headers): Headers => {
  const kept = latest.get(pi);
  const credentials = Object.entries(resolved).filter(([name]) => /auth|key|token/i.test(name));
  return kept?.provider === provider ? { ...resolved, ...kept.headers, ...Object.fromEntries(credentials) } : resolved;
};
