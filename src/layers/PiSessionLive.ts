/**
 * `PiSession` on a real Pi: the session's entries, its model and keys, its tools, and the hooks of other extensions.
 * Most members use Pi's documented API. Those that write a compaction or run others' hooks use `piInternals.ts`.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import {
  getCurrentSystemMessage,
  getPromptCacheTtlMs,
  isContextOverflow,
  isRetryableAssistantError,
  type Message,
} from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionAPI, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Cache from "effect/Cache";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as ContextSize from "../domain/context/ContextSize.ts";
import { NAME } from "../domain/Names.ts";
import { isOwnTool } from "../domain/prompts/AgentNotes.ts";
import { declaredTools } from "../domain/provider/Payload.ts";
import { imagesOf, replyIn } from "../domain/session/Messages.ts";
import { keyOf, type Model } from "../domain/session/Models.ts";
import type { Snapshot } from "../domain/session/Snapshot.ts";
import * as Forgotten from "../domain/visibility/Forgotten.ts";
import { NoModel, PiCompactionFailed, PiSession } from "../services/PiSession.ts";
import { startSession } from "./newSession.ts";
import { type AgentRequest, agentRequest, commandState, isActiveSession, piSettings } from "./piHost.ts";
import { type Internals, internalsOf } from "./piInternals.ts";
import { project, storedBranch } from "./projection.ts";

/** A provider may be given its key in a header, after a scheme such as `Bearer`. */
const keysFor = async ({ modelRegistry }: ExtensionContext, provider: string): Promise<ReadonlyArray<string>> => {
  const model = modelRegistry.getAll().find((each) => each.provider === provider);
  const auth = model && (await modelRegistry.getApiKeyAndHeaders(model));
  if (!auth?.ok) return [];
  const headers = Object.entries(auth.headers ?? {}).filter(([name]) => /auth|key|token/i.test(name));
  return [auth.apiKey, ...headers.map(([, value]) => value?.split(" ").at(-1))].flatMap((key) => key || []);
};

/** To get a key, Pi may run a command or renew a login. So the answer is kept a while, and not waited for long. */
export const providerKeys = Effect.fnUntraced(function* (ctx: ExtensionContext) {
  const cache = yield* Cache.make({
    capacity: 32,
    timeToLive: "5 minutes",
    lookup: (provider: string) =>
      Effect.tryPromise(() => keysFor(ctx, provider)).pipe(
        Effect.timeout("2 seconds"),
        Effect.orElseSucceed(() => []),
      ),
  });
  return Effect.fnUntraced(function* (providers: ReadonlyArray<string>) {
    const all = ctx.model ? [ctx.model.provider, ...providers] : providers;
    return (yield* Effect.forEach(all, (provider) => Cache.get(cache, provider))).flat();
  });
});

interface Sizes<K> {
  get(key: K): ContextSize.Size | undefined;
  set(key: K, size: ContextSize.Size): unknown;
}

const remember = <K>(known: Sizes<K>, key: K, message: AgentMessage): ContextSize.Size => {
  const size = known.get(key) ?? ContextSize.weigh(message);
  known.set(key, size);
  return size;
};

/**
 * Estimates the size of each message only once. The context is measured three times a turn, and reading all of it each
 * time would more than double what a turn takes. Pi builds some messages anew whenever the context is read, but reuses
 * their summary or their list of blocks, so those serve as the keys of the cache.
 */
export const weighOnce = (): ContextSize.Weigh => {
  const summaries = new Map<string, ContextSize.Size>();
  const others = new WeakMap<object, ContextSize.Size>();
  return (message) => {
    if ("summary" in message) return remember(summaries, message.summary, message);
    const hasBlocks = message.role !== "system" && "content" in message && Array.isArray(message.content);
    return remember(others, hasBlocks ? (message.content as object) : message, message);
  };
};

/** A virtual model routes each request, so the model and thinking level that apply are those that last answered. */
const routeOf = (
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  context: Snapshot["context"],
): { readonly model: Model | undefined; readonly thinking: Snapshot["thinking"] } => {
  const thinking = pi.getThinkingLevel();
  if (ctx.model?.api !== "pi-virtual") return { model: ctx.model, thinking };
  const reply = context
    .map(({ sourceEntry }) => replyIn(sourceEntry))
    .findLast((each) => each && each.api !== "pi-virtual");
  return {
    model: reply && ctx.modelRegistry.find(reply.provider, reply.model),
    thinking: reply?.thinkingLevel ?? thinking,
  };
};

/**
 * An extension can force a system prompt. Pi applies it after the last hook, by folding all system messages into one,
 * and this does the same.
 */
const withPrompt = (messages: Array<Message>, systemPrompt: string | undefined): Array<Message> => {
  const current = getCurrentSystemMessage(messages);
  if (!current || systemPrompt === undefined) return messages;
  const head: Message = {
    role: "system",
    content: systemPrompt,
    ...(current.toolsAdded && { toolsAdded: current.toolsAdded }),
    timestamp: current.timestamp,
  };
  return [head, ...messages.filter(({ role }) => role !== "system")];
};

/**
 * One tool can hide others, as codemode does, and Pi takes the hidden tools out of a request after the last hook. This
 * does the same. Pi names them only when a run begins, and they can change in mid-run, so the agent's last payload
 * decides which are hidden.
 */
const withoutHiddenTools = (
  messages: Array<Message>,
  { options, payload, activeTools = [] }: AgentRequest,
): Array<Message> => {
  if (!options?.hiddenTools?.length) return messages;
  const declared = new Set(declaredTools(payload));
  const hidden = new Set([...options.hiddenTools, ...activeTools].filter((name) => !declared.has(name.toLowerCase())));
  const isShown = ({ name }: { readonly name: string }): boolean => !hidden.has(name);
  return messages.map((message) => {
    if (message.role !== "system") return message;
    const { toolsAdded = [], toolsRemoved = [], ...rest } = message;
    return {
      ...rest,
      ...(toolsAdded.some(isShown) && { toolsAdded: toolsAdded.filter(isShown) }),
      ...(toolsRemoved.some(isShown) && { toolsRemoved: toolsRemoved.filter(isShown) }),
    };
  });
};

const make = Effect.fnUntraced(function* (pi: ExtensionAPI, ctx: ExtensionContext) {
  const keysOf = yield* providerKeys(ctx);
  const hasTool = (name: string): boolean => pi.getAllTools().some((tool) => tool.name === name && isOwnTool(tool));
  const internals = (): Internals => {
    const found = internalsOf(ctx);
    if (!found) throw new Error("This version of Pi lets no extension write a compaction.");
    return found;
  };
  /** Runs `action` only while `pi.*` still acts on this session, so that nothing is written to another one. */
  const write = (action: () => void): Effect.Effect<void> =>
    Effect.sync(() => void (isActiveSession(pi, ctx) && action()));

  return PiSession.of({
    snapshot: (upcoming = []) =>
      Effect.suspend(() => {
        const entries = project(ctx.sessionManager, upcoming);
        const { model, thinking } = routeOf(pi, ctx, entries.context);
        if (!model || !(model.contextWindow > 0))
          return Effect.fail(new NoModel({ message: "No model with a known context window is selected." }));
        const headless = ctx.mode === "print" || ctx.mode === "json";
        return Effect.succeed({
          ...entries,
          model,
          headless,
          canCommit: internalsOf(ctx) !== undefined,
          isRedacted: agentRequest(ctx).isRedacted ?? false,
          cwd: ctx.cwd,
          lastResponse: agentRequest(ctx).response,
          isRouted: ctx.model?.api === "pi-virtual",
          thinking,
          systemPrompt: ctx.getSystemPrompt(),
          pi: piSettings(pi, model),
          cacheMs: getPromptCacheTtlMs(model, undefined),
        });
      }),
    findModel: (key) =>
      Effect.sync(() => {
        const [provider = "", ...id] = key.split("/");
        const loosely = key.toLowerCase().replace(/\s*\/\s*/, "/");
        return (
          ctx.modelRegistry.find(provider, id.join("/")) ??
          ctx.modelRegistry.getAll().find((model) => keyOf(model).toLowerCase() === loosely)
        );
      }),
    knownModels: Effect.sync(() => ctx.modelRegistry.getAll().map(keyOf)),
    keysOf,
    weigh: weighOnce(),
    file: Effect.sync(() => ctx.sessionManager.getSessionFile()),
    newSession: (seed) =>
      Effect.promise(async () => {
        const command = commandState(ctx);
        return command.ctx ? (command.starting = startSession(pi, command.ctx, seed)) : false;
      }),
    isIdle: Effect.sync(() => ctx.isIdle()),
    hasQueuedInput: Effect.sync(() => ctx.hasPendingMessages()),
    isOverflow: (reply) => isContextOverflow(reply),
    isRetryable: (reply) => isRetryableAssistantError(reply) && !isContextOverflow(reply),
    asSent: (messages: ReadonlyArray<AgentMessage>) =>
      Effect.sync(() => {
        const hasBlockedImages =
          pi.getSettings().images?.blockImages && messages.some((message) => imagesOf(message).length > 0);
        if (hasBlockedImages) return undefined;
        const request = agentRequest(ctx);
        const filtered = Forgotten.inRequest(messages, storedBranch(ctx.sessionManager));
        return withPrompt(withoutHiddenTools(convertToLlm([...filtered]), request), request.options?.forceSystemPrompt);
      }),

    append: (customType, data) => write(() => pi.appendEntry(customType, data)),
    send: (note, wake) => write(() => pi.sendMessage(note, { triggerTurn: wake })),
    label: (id, label) =>
      Effect.sync(() => {
        const existing = ctx.sessionManager.getLabel(id);
        if (existing === undefined && isActiveSession(pi, ctx)) pi.setLabel(id, label);
        return existing ?? label;
      }),
    recordUsage: (usage, note, model = ctx.model) =>
      write(() => {
        // Added in Pi 1.8.0.
        if (typeof pi.appendUsage === "function" && model)
          pi.appendUsage({ kind: NAME, provider: model.provider, model: model.id, usage, note });
      }),

    activeTools: Effect.sync(() => {
      const sent = new Set(pi.getActiveTools()).difference(new Set(agentRequest(ctx).options?.hiddenTools));
      return pi.getAllTools().flatMap((tool) => (sent.has(tool.name) ? { ...tool, source: tool.sourceInfo } : []));
    }),
    hasTool: (name) => Effect.sync(() => hasTool(name)),
    declareTool: (name, declared) =>
      write(() => {
        const active = pi.getActiveTools();
        if (active.includes(name) !== declared && hasTool(name))
          pi.setActiveTools(declared ? [...active, name] : active.filter((each) => each !== name));
      }),

    askToCompact: (question, ours) =>
      Effect.promise((signal) =>
        internals().ask(
          { type: "session_before_compact", ...question, branchEntries: ctx.sessionManager.getBranch(), signal },
          ours && { compaction: ours },
        ),
      ),
    appendCompaction: (compaction) => Effect.sync(() => internals().write(compaction)),
    announce: (event) => Effect.asVoid(Effect.promise(() => internals().tell(event))),
    runContextHooks: (messages) => Effect.promise(() => internals().contextHooks([...messages])),
    abort: Effect.sync(() => ctx.abort()),
    compact: (instructions) =>
      Effect.callback((resume) =>
        ctx.compact({
          ...(instructions && { customInstructions: instructions }),
          onComplete: () => resume(Effect.void),
          onError: ({ message, name }) =>
            resume(
              Effect.fail(
                new PiCompactionFailed({
                  message,
                  cancelled: name === "AbortError" || /^Compaction cancelled$|aborted/i.test(message),
                }),
              ),
            ),
        }),
      ),
  });
});

export const PiSessionLive = (pi: ExtensionAPI, ctx: ExtensionContext): Layer.Layer<PiSession> =>
  Layer.effect(PiSession, make(pi, ctx));
