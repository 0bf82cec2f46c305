/**
 * Pi's entry. It must load fast, so it only registers handlers, and imports the runtime when one of them first needs
 * it. A program that embeds Pi can run many sessions on one copy of this extension, so each has a runtime of its own.
 *
 * The handlers for `turn_end` and `agent_before_settle` are not here. `host/runtime.ts` adds them only while they could
 * have something to do. Pi calls those two moments boundaries: an extension can add entries to the branch there.
 */
import type { ExtensionAPI, ExtensionContext, ExtensionFactory } from "@earendil-works/pi-coding-agent";
import { COMPACT_TOOL, FLAG, NAME } from "./domain/Names.ts";
import type { CommandName } from "./domain/settings/Command.ts";
import { inheritedCommands, obstacle, stillInstalled } from "./host/installation.ts";
import type { LazyStart } from "./host/lazyStart.ts";
import type { Replacement } from "./host/live.ts";
import type { Runtime } from "./host/runtime.ts";
import { onSpareEscape, registerRenderers } from "./host/terminal.ts";
import { compactTool, recallTool } from "./host/toolDefinitions.ts";
import { keepModel, keepParent, takeParent } from "./layers/newSession.ts";
import { hasHistory, isActiveSession, notify, watchAgentRequests } from "./layers/piHost.ts";
import { ownEventOf, watchRunners } from "./layers/piInternals.ts";

export interface ExtensionOptions {
  /** Replaces the live layer of each service that it provides. */
  readonly layer?: Replacement;
}

/** Long enough for Pi to finish starting, and short enough to be ready before the first prompt is typed. */
const WARM_UP_MS = 300;

interface Session {
  /**
   * The context of `session_start`, which the runtime is given. The context of `before_agent_start` will not do,
   * because it would keep one run's system prompt for good.
   */
  ctx?: ExtensionContext;
  runtime?: Promise<Runtime>;
  /** Present while a short headless run goes without the runtime. */
  lazy?: LazyStart | undefined;
  warmUp?: NodeJS.Timeout;
  /** The first tool call of the latest reply. */
  firstCallId?: string | undefined;
}

const register = (pi: ExtensionAPI, { layer }: ExtensionOptions): void => {
  const sessions = new WeakMap<object, Session>();
  let newest: Session | undefined;

  const sessionOf = ({ sessionManager }: ExtensionContext): Session => {
    const known = sessions.get(sessionManager);
    if (known) return known;
    // From now on `pi.*` acts on the new session, so the one before it must stop what it is doing.
    newest?.runtime?.then((runtime) => runtime.standDown()).catch(() => {});
    sessions.set(sessionManager, (newest = {}));
    return newest;
  };

  const start = async (session: Session, ctx: ExtensionContext): Promise<Runtime> => {
    const missed = session.lazy?.event;
    session.lazy = undefined;
    const runtime = (await import("./host/runtime.ts")).makeRuntime(pi, session.ctx ?? ctx, layer);
    if (missed) await runtime.beforeRun(missed);
    return runtime;
  };
  const load = (ctx: ExtensionContext): Promise<Runtime> => {
    const session = sessionOf(ctx);
    return (session.runtime ??= start(session, ctx));
  };
  const loaded = (ctx: ExtensionContext): Promise<Runtime> | undefined => sessionOf(ctx).runtime;
  /** Whether to let a request pass untouched: it is this extension's own, or the run goes without the runtime. */
  const passes = (ctx: ExtensionContext): boolean => Boolean(ownEventOf(ctx) ?? sessionOf(ctx).lazy);

  const registerCommand = (name: CommandName, description: string): void =>
    pi.registerCommand(name, {
      description,
      ...(name === "compaction" && {
        getArgumentCompletions: async (typed) => (await import("./programs/commands/runCommand.ts")).complete(typed),
      }),
      handler: async (args, ctx) => (await load(ctx)).command(name, args, ctx),
    });

  /**
   * Registers the commands and the tool whose names a replaced extension also uses. This waits for the start of a
   * session, because only then is it known whether the names are free.
   */
  const takeInheritedNames = (ctx: ExtensionContext): void => {
    const installed = stillInstalled(pi, ctx.cwd);
    if (installed.length > 0)
      notify(
        ctx,
        `${NAME} replaces ${installed.join(" and ")}, which is still installed. Remove it, or both will compact.`,
        "warning",
      );
    for (const name of inheritedCommands(pi)) registerCommand(name, "Kept from an older extension. See /compaction");
    if (!pi.getAllTools().some(({ name }) => name === COMPACT_TOOL)) {
      pi.registerTool({
        ...compactTool,
        execute: async (_id, args, _signal, _update, toolCtx) => (await load(toolCtx)).compact(args.message),
      });
    }
  };

  watchRunners();
  registerCommand("compaction", "Show or change how the context is compacted");
  pi.registerFlag(FLAG, { type: "string", description: "Compaction settings for this run: key=value,key=value" });
  registerRenderers(pi);
  watchAgentRequests(pi);
  pi.registerTool({
    ...recallTool,
    execute: async (_id, args, signal, _update, ctx) => (await load(ctx)).recall(args, signal),
  });

  pi.on("session_start", async (event, ctx) => {
    const session = sessionOf(ctx);
    const isFirst = !session.ctx;
    session.ctx = ctx;
    if (!isActiveSession(pi, ctx)) return;
    if (isFirst) takeInheritedNames(ctx);
    // Errors are ignored here and in the warm-up. If the runtime fails to load, the first hook that needs it says so.
    if (ctx.mode === "tui")
      onSpareEscape(ctx, () => void session.runtime?.then((runtime) => runtime.onEscape()).catch(() => {}));
    const warmUp = async (): Promise<unknown> => (await load(ctx)).refresh();
    clearTimeout(session.warmUp);
    if (ctx.hasUI) session.warmUp = setTimeout(() => void warmUp().catch(() => {}), WARM_UP_MS).unref();
    await keepModel(pi, ctx, event);
    const parent = event.reason === "fork" && (event.previousSessionFile ?? takeParent(ctx));
    if (parent) await (await load(ctx)).afterFork(parent);
  });
  pi.on("session_shutdown", async ({ reason }, ctx) => {
    clearTimeout(sessionOf(ctx).warmUp);
    if (reason === "fork") keepParent(ctx);
    await (await loaded(ctx))?.dispose();
  });

  pi.on("input", async (_, ctx) => {
    // Only a session with history can have a summary that waits.
    const runtime = loaded(ctx) ?? (hasHistory(ctx) ? load(ctx) : undefined);
    await (await runtime)?.input();
  });
  pi.on("before_agent_start", async (event, ctx) => {
    const session = sessionOf(ctx);
    // A replaced layer may bring settings of its own.
    const mayBeLazy = !session.runtime && !layer && !ctx.hasUI && isActiveSession(pi, ctx);
    session.lazy = mayBeLazy ? await (await import("./host/lazyStart.ts")).begin(pi, ctx, event) : undefined;
    if (!session.lazy) await (await load(ctx)).beforeRun(event);
  });
  pi.on("context_with_system", async (event, ctx) =>
    passes(ctx) ? undefined : (await load(ctx)).beforeRequest(event),
  );
  pi.on("before_provider_request", async ({ payload }, ctx) =>
    passes(ctx) ? undefined : (await load(ctx)).fitPayload(payload),
  );
  pi.on("tool_execution_start", async ({ toolCallId }, ctx) => {
    if (toolCallId === sessionOf(ctx).firstCallId) await (await loaded(ctx))?.beforeTools();
  });
  pi.on("message_end", async (event, ctx) => {
    const session = sessionOf(ctx);
    if (session.lazy?.staysQuiet(event.message)) return undefined;
    if (event.message.role === "assistant")
      session.firstCallId = event.message.content.find((block) => block.type === "toolCall")?.id;
    const runtime = await load(ctx);
    const corrected = event.message.role === "assistant" ? await runtime.correctUsage(event.message) : undefined;
    const message = corrected ?? event.message;
    // Only these can be the last message before a boundary.
    if (message.role === "toolResult" || (message.role === "assistant" && message.stopReason !== "toolUse"))
      await runtime.afterMessage(message);
    return corrected && { message: corrected };
  });
  pi.on("agent_settled", async ({ aborted }, ctx) => {
    sessionOf(ctx).lazy = undefined;
    await (await loaded(ctx))?.afterRun(aborted);
  });

  pi.on("session_before_compact", async (event, ctx) => {
    const own = ownEventOf(ctx);
    return own ? own.answer : (await load(ctx)).beforeCompact(event);
  });
  pi.on("session_compact", async (_, ctx) => {
    if (!ownEventOf(ctx)) await (await load(ctx)).afterCompaction(true);
  });
  pi.on("session_compact_failed", async ({ reason, errorMessage = "" }, ctx) => {
    if (ownEventOf(ctx)) return;
    const runtime = await load(ctx);
    await runtime.afterCompaction(false);
    if (reason === "manual" && /Nothing to compact|Already compacted/.test(errorMessage))
      await runtime.afterNothingToCompact();
  });
  pi.on("session_before_tree", async (event, ctx) => (await load(ctx)).beforeNavigation(event));
  pi.on("session_tree", async (event, ctx) => (await load(ctx)).afterNavigation(event));
  pi.on("cache_warming_decision", async (_, ctx) =>
    (await loaded(ctx))?.mayWarm() === false ? { action: "stop" } : undefined,
  );
  pi.on("model_select", async (_, ctx) => (await load(ctx)).refresh());
};

/** The extension, with some of its layers replaced. Load the result instead of the package's own entry. */
export const makeExtension =
  (options: ExtensionOptions = {}): ExtensionFactory =>
  (pi) => {
    const problem = obstacle(pi);
    if (problem) pi.on("session_start", (_, ctx) => notify(ctx, problem, "error"));
    else register(pi, options);
  };

export default makeExtension();
