/**
 * Loading Effect takes longer than the work of a short `pi -p` run. Such a run therefore starts without the runtime,
 * keeps a rough count of its context, and loads the runtime once that count comes near the first compaction.
 */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import {
  type BeforeAgentStartEvent,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
} from "@earendil-works/pi-coding-agent";
import * as Budget from "../domain/context/Budget.ts";
import { COMPACT_TOOL, FLAG, LEGACY_FILES, RECALL_TOOL } from "../domain/Names.ts";
import * as Limits from "../domain/provider/Limits.ts";
import { isEmpty } from "../domain/session/Messages.ts";
import { keyOf } from "../domain/session/Models.ts";
import * as Config from "../domain/settings/Config.ts";
import type { File } from "../domain/settings/Config.ts";
import { hasHistory, piSettings } from "../layers/piHost.ts";
import { projectFile, userFile } from "../layers/settings/settingsPaths.ts";

/**
 * The runtime must see one of the agent's requests before it summarizes. So it is loaded as soon as a context this many
 * times larger would need any action.
 */
const HEADROOM = 2;

export interface LazyStart {
  /** The start of the run, for the runtime to catch up on when it loads. */
  readonly event: BeforeAgentStartEvent;
  /** Counts `message` in, and says whether the policy would still have nothing to do. */
  readonly staysQuiet: (message: AgentMessage) => boolean;
}

/** The settings, or undefined if only the runtime can read them, or if they might call for a message to the user. */
const settingsOf = async (ctx: ExtensionContext): Promise<File | undefined> => {
  const dir = getAgentDir();
  const paths = [
    userFile(dir),
    projectFile(dir, ctx.cwd),
    ...Object.values(LEGACY_FILES).map((name) => join(dir, name)),
  ];
  if (!paths.some((path) => path && existsSync(path))) return {};
  const file = (await import("../layers/settings/plainSettings.ts")).readPlainSettings(
    dir,
    ctx.cwd,
    ctx.isProjectTrusted(),
  );
  if (!file?.models && !file?.summaryModels) return file;
  const { unknownModels } = await import("../domain/settings/Hints.ts");
  return unknownModels(file, ctx.modelRegistry.getAll().map(keyOf)).length === 0 ? file : undefined;
};

/**
 * Only a new session with no UI can start without the runtime. The `--compaction` flag needs the runtime to read it.
 */
export const begin = async (
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  event: BeforeAgentStartEvent,
): Promise<LazyStart | undefined> => {
  const { model } = ctx;
  if (!model || event.messageType === "custom" || event.images?.length || pi.getFlag(FLAG) !== undefined)
    return undefined;
  const hasToolsToWithdraw = pi.getActiveTools().some((name) => name === RECALL_TOOL || name === COMPACT_TOOL);
  const file = hasHistory(ctx) || hasToolsToWithdraw ? undefined : await settingsOf(ctx);
  const config = file && Config.resolve(file, keyOf(model));
  if (!config || config.trimOldResults || config.recall === "project" || config.mode === "model-led") return undefined;

  const budget = Budget.make({ model, pi: piSettings(pi, model) }, config, "background", Limits.declared(model), 0);
  const firstAction = Math.min(
    budget.startAt,
    budget.hardLimit,
    config.compactAt === "auto" ? Budget.EARLIEST.working : Infinity,
  );
  const isQuietAt = (tokens: number): boolean => !config.enabled || tokens * HEADROOM < firstAction;
  // Text that the provider has not counted yet is taken as one token per character. The provider's own count is raised,
  // if need be, to one token per six characters.
  let chars = event.systemPrompt.length + event.prompt.length;
  let tokens = chars;
  const staysQuiet = (message: AgentMessage): boolean => {
    const { length } = JSON.stringify(message);
    const reply = message.role === "assistant" ? message : undefined;
    chars += length;
    tokens = reply?.usage.totalTokens ? Math.max(reply.usage.totalTokens, chars / 6) : tokens + length;
    return (!reply || (["stop", "toolUse"].includes(reply.stopReason) && !isEmpty(reply))) && isQuietAt(tokens);
  };
  return isQuietAt(tokens) ? { event, staysQuiet } : undefined;
};
