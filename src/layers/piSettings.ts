import { DEFAULT_COMPACTION_SETTINGS, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { keyOf, type Model } from "../domain/session/Models.ts";
import type { PiSettings } from "../domain/session/Snapshot.ts";

/** What applies to a user who has set nothing. */
export const PI_DEFAULTS: PiSettings = {
  autoCompact: DEFAULT_COMPACTION_SETTINGS.enabled,
  reserveTokens: DEFAULT_COMPACTION_SETTINGS.reserveTokens,
  keepRecentTokens: DEFAULT_COMPACTION_SETTINGS.keepRecentTokens,
  retries: 3,
  idleTimeoutMs: 300_000,
};

/** Pi also takes a number in quotes, and the word "disabled" for 0. */
const idleTimeout = (setting: unknown): number => {
  const ms = /^\s*disabled\s*$/i.test(String(setting)) ? 0 : Number.parseInt(String(setting));
  return ms >= 0 ? ms : PI_DEFAULTS.idleTimeoutMs;
};

export const piSettings = (pi: ExtensionAPI, model: Model): PiSettings => {
  const { compaction, retry, httpIdleTimeoutMs } = pi.getSettings();
  const { enabled, reserveTokens, keepRecentTokens } = {
    ...DEFAULT_COMPACTION_SETTINGS,
    ...compaction,
    ...compaction?.modelOverrides?.[keyOf(model)],
  };
  return {
    autoCompact: enabled,
    reserveTokens,
    keepRecentTokens,
    retries: retry?.enabled === false ? 0 : (retry?.maxRetries ?? PI_DEFAULTS.retries),
    idleTimeoutMs: idleTimeout(httpIdleTimeoutMs),
  };
};
