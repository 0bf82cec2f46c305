/**
 * What the extension needs of Pi before Effect has loaded: a way to show a notice, Pi's own settings, whether a script
 * reads this process, and what Pi's events have shown of each session. A program that embeds Pi can run many sessions
 * on one copy of the extension, so that state is kept for each session.
 */
import type { ProviderResponse } from "@earendil-works/pi-ai";
import {
  DEFAULT_COMPACTION_SETTINGS,
  type ExtensionAPI,
  type ExtensionCommandContext,
  type ExtensionContext,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import { printable } from "../domain/Format.ts";
import { NAME } from "../domain/Names.ts";
import { keyOf, type Model } from "../domain/session/Models.ts";
import type { PiSettings } from "../domain/session/Snapshot.ts";
import * as Redaction from "../domain/visibility/Redaction.ts";
import type { Level } from "../services/Reporter.ts";
import { internalsOf, ownEventOf } from "./piInternals.ts";

/** Print and JSON mode have no UI, and stdout carries their output, so there a notice goes to stderr. */
export const notify = (ctx: ExtensionContext, message: string, level: Level, isData: boolean = false): void => {
  if (ctx.hasUI) ctx.ui.notify(printable(message), level);
  else process.stderr.write(`${isData ? "" : `${NAME}: `}${printable(message)}\n`);
};

/**
 * Whether this process is a run of `pi -p` or `pi --mode json`, whose exit code and stderr a script reads. A session
 * has no UI in a program that embeds Pi either, nor when an extension starts it inside an interactive Pi. Those
 * processes belong to someone else. Only Pi's own command gives the process its title.
 */
export const isScript = (ctx: ExtensionContext): boolean => {
  if (ctx.hasUI || process.title !== "pi") return false;
  const { mode, print } = parseArgs(process.argv.slice(2));
  return mode !== "rpc" && (mode === "json" || print === true || !process.stdin.isTTY || !process.stdout.isTTY);
};

export const hasHistory = (ctx: ExtensionContext): boolean =>
  ctx.sessionManager.getEntries().some(({ type }) => type === "message");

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

// State for each session: what Pi does to the agent's requests after the context hooks, what a running command needs,
// and whether `pi.*` still acts on the session.

export interface AgentRequest {
  /**
   * The system prompt's options for the latest run. Later handlers change the same object, so it shows their changes
   * too.
   */
  readonly options?: { readonly forceSystemPrompt?: string | undefined; readonly hiddenTools?: ReadonlyArray<string> };
  /** The request in its wire format, and the tools that were active then. */
  readonly payload?: unknown;
  readonly activeTools?: ReadonlyArray<string>;
  readonly response?: ProviderResponse | undefined;
  /** Pi has begun to repeat the request, to keep the provider's cache warm. */
  readonly isWarming?: boolean;
  /** Another extension has taken text out of a payload in this session. */
  readonly isRedacted?: boolean;
}

/** The state of the user's commands in one session. */
export interface CommandState {
  /** The context of the latest command, which alone can start a session. */
  ctx?: ExtensionCommandContext;
  /** Settles when the session that a command is starting is ready. */
  starting?: Promise<boolean> | undefined;
  /** Wakes each command that waits for Escape. */
  readonly onEscape: Set<() => void>;
}

const commands = new WeakMap<object, CommandState>();

export const commandState = ({ sessionManager }: ExtensionContext): CommandState => {
  const state = commands.get(sessionManager) ?? { onEscape: new Set() };
  commands.set(sessionManager, state);
  return state;
};

const requests = new WeakMap<object, AgentRequest>();
const newestSession = new WeakMap<ExtensionAPI, object>();

export const agentRequest = (ctx: ExtensionContext): AgentRequest => requests.get(ctx.sessionManager) ?? {};

/**
 * Whether `pi.*` acts on the session of `ctx`. If it does not, whatever this extension wrote would go to another
 * session. If Pi's internals cannot be reached, `pi.*` is assumed to act on the session that started last.
 */
export const isActiveSession = (pi: ExtensionAPI, ctx: ExtensionContext): boolean => {
  try {
    // Once any of the sessions that share a resource loader is disposed, `pi.*` throws for all of them.
    pi.getThinkingLevel();
    return internalsOf(ctx)?.isActive() ?? (newestSession.get(pi) ?? ctx.sessionManager) === ctx.sessionManager;
  } catch {
    return false;
  }
};

export const watchAgentRequests = (pi: ExtensionAPI): void => {
  const note = (ctx: ExtensionContext, seen: () => AgentRequest): undefined => {
    if (!requests.has(ctx.sessionManager)) newestSession.set(pi, ctx.sessionManager);
    if (!ownEventOf(ctx) && isActiveSession(pi, ctx))
      requests.set(ctx.sessionManager, { ...agentRequest(ctx), ...seen() });
  };
  pi.on("session_start", (_, ctx) => note(ctx, () => ({})));
  pi.on("before_agent_start", (event, ctx) => note(ctx, () => ({ options: event.systemPromptOptions })));
  pi.on("context_with_system", (_, ctx) => note(ctx, () => ({ isWarming: false, response: undefined })));
  pi.on("cache_warming_decision", (_, ctx) => note(ctx, () => ({ isWarming: true })));
  pi.on("before_provider_request", ({ payload }, ctx) =>
    note(ctx, () => ({ payload, activeTools: pi.getActiveTools() })),
  );
  pi.on("after_provider_response", ({ status, headers }, ctx) => note(ctx, () => ({ response: { status, headers } })));
};

/** Notes whether other extensions take text out of the agent's payloads. */
export const watchPayloads = (ctx: ExtensionContext): void =>
  internalsOf(ctx)?.watch("emitBeforeProviderRequest", (payload) => {
    const texts = agentRequest(ctx).isRedacted ? [] : Redaction.textsIn(payload);
    return (sent) =>
      texts.length > 0 &&
      Redaction.lacksAny(sent, texts) &&
      requests.set(ctx.sessionManager, { ...agentRequest(ctx), isRedacted: true });
  });
