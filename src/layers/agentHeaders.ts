/** Pi runs other extensions' header hooks only on its own requests, so the result is kept for ours. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

type Headers = Readonly<Record<string, string | null>>;

const latest = new WeakMap<ExtensionAPI, { readonly provider: string | undefined; readonly headers: Headers }>();

/** Every handler changes the one object, so by the time that it is read it holds the work of later ones too. */
export const keepAgentHeaders = (pi: ExtensionAPI): void =>
  void pi.on(
    "before_provider_headers",
    ({ headers }, ctx) => void latest.set(pi, { provider: ctx.model?.provider, headers }),
  );

/** They may hold credentials, so no other provider gets them. Those that Pi has just resolved are the fresher. */
export const withAgentHeaders = (pi: ExtensionAPI, provider: string, resolved: Headers): Headers => {
  const kept = latest.get(pi);
  const credentials = Object.entries(resolved).filter(([name]) => /auth|key|token/i.test(name));
  return kept?.provider === provider ? { ...resolved, ...kept.headers, ...Object.fromEntries(credentials) } : resolved;
};
