import { DEFAULT_COMPACTION_SETTINGS, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { keyOf, type Model } from "../domain/session/Models.ts";
import type { PiSettings } from "../domain/session/Snapshot.ts";

export const piSettings = (pi: ExtensionAPI, model: Model): PiSettings => {
  const { compaction } = pi.getSettings();
  const { enabled, reserveTokens, keepRecentTokens } = {
    ...DEFAULT_COMPACTION_SETTINGS,
    ...compaction,
    ...compaction?.modelOverrides?.[keyOf(model)],
  };
  return { autoCompact: enabled, reserveTokens, keepRecentTokens };
};
