/**
 * What this extension learns of each Pi session by listening, before Effect has loaded: what Pi does to the agent's
 * requests after the context hooks, and whether `pi.*` still acts on the session. A program that embeds Pi can run many
 * sessions on one copy of this extension, so everything is kept by session.
 */
import type { ProviderResponse } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { internalsOf, ownEventOf } from "./piInternals.ts";

export interface AgentRequest {
  /** As they were when the latest run began. Later handlers change the same object, so it holds their work too. */
  readonly options?: { readonly forceSystemPrompt?: string | undefined; readonly hiddenTools?: ReadonlyArray<string> };
  /** The request in its wire format, and the tools that were active then. */
  readonly payload?: unknown;
  readonly activeTools?: ReadonlyArray<string>;
  readonly response?: ProviderResponse | undefined;
  /** Pi has begun to repeat the request, to keep the provider's cache warm. */
  readonly isWarming?: boolean;
}

/** What only a command is given by Pi, or waits for. */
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
 * session. Without Pi's internals, the session that started last is taken for the one.
 */
export const isServed = (pi: ExtensionAPI, ctx: ExtensionContext): boolean => {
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
    if (!ownEventOf(ctx) && isServed(pi, ctx)) requests.set(ctx.sessionManager, { ...agentRequest(ctx), ...seen() });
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
