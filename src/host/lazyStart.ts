/** Loading Effect takes longer than a short `pi -p` run's own work, so such a run goes without until it could need it. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import {
  type BeforeAgentStartEvent,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
} from "@earendil-works/pi-coding-agent";
import { COMPACT_TOOL, LEGACY_FILES, RECALL_TOOL, SETTINGS_FILE } from "../domain/Names.ts";

/** Of the window. With the default settings nothing starts this early. */
const DORMANT_SHARE = 0.25;

export interface Dormancy {
  /** The start of the run, for the runtime to catch up on when it loads. */
  readonly event: BeforeAgentStartEvent;
  /** Tokens that may still be added. Whatever the provider has not counted is taken as a token a character. */
  readonly room: number;
}

const allowance = (ctx: ExtensionContext): number => (ctx.model?.contextWindow ?? 0) * DORMANT_SHARE;

const within = (event: BeforeAgentStartEvent, room: number): Dormancy | undefined =>
  room > 0 ? { event, room } : undefined;

/** Only a new session with no UI and no settings file can start dormant. */
export const begin = (pi: ExtensionAPI, ctx: ExtensionContext, event: BeforeAgentStartEvent): Dormancy | undefined => {
  if (ctx.hasUI || event.messageType === "custom" || event.images?.length) return undefined;
  const hasHistory = ctx.sessionManager.getEntries().some(({ type }) => type === "message");
  const hasSettings = [SETTINGS_FILE, ...Object.values(LEGACY_FILES)].some((file) =>
    existsSync(join(getAgentDir(), file)),
  );
  const hasToolsToWithdraw = pi.getActiveTools().some((name) => name === RECALL_TOOL || name === COMPACT_TOOL);
  if (hasHistory || hasSettings || hasToolsToWithdraw) return undefined;
  return within(event, allowance(ctx) - event.systemPrompt.length - event.prompt.length);
};

/** Undefined once the context has grown, or a reply has ended in any but the ordinary ways. */
export const after = (
  { event, room }: Dormancy,
  ctx: ExtensionContext,
  message: AgentMessage,
): Dormancy | undefined => {
  if (message.role === "assistant") {
    if (message.stopReason !== "stop" && message.stopReason !== "toolUse") return undefined;
    if (message.usage.totalTokens > 0) return within(event, allowance(ctx) - message.usage.totalTokens);
  }
  return within(event, room - JSON.stringify(message).length);
};
