/**
 * Every use of a part of Pi that is not documented. Pi exports its `ExtensionRunner` class but hands out no instance,
 * and an instance is the only way to run other extensions' handlers. With one, this extension can announce its own
 * compactions, put its own requests through the hooks that the agent's requests pass, and see what later hooks did.
 *
 * `internalsOf` checks for each part, and gives nothing if one is missing. Pi loads this file as it starts, so it
 * imports no Effect.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Pi from "@earendil-works/pi-coding-agent";
import { NAME } from "../domain/Names.ts";
import type { Model } from "../domain/session/Models.ts";

type Runner = Pi.ExtensionRunner;
type Headers = Parameters<Runner["emitBeforeProviderHeaders"]>[0];

/** These are registered symbols, because `/reload` loads this file again and keeps Pi's classes. */
const RUNNERS = Symbol.for(`${NAME}/runners`);
const OWN_EVENT = Symbol.for(`${NAME}/own-event`);

const METHODS = [
  "emit",
  "emitBeforeAgentStart",
  "emitContext",
  "emitBeforeProviderRequest",
  "emitBeforeProviderHeaders",
] as const;

type Method = (typeof METHODS)[number];
type Outcome<M extends Method> = Awaited<ReturnType<Runner[M]>>;

/** What is attached to the context of an event that this extension emits. */
export interface OwnEvent {
  /** The model that a request is for, which handlers then see as `ctx.model`. */
  readonly model?: Model;
  /** What this extension's own handler answers. */
  readonly answer?: Pi.SessionBeforeCompactResult | undefined;
}

export interface Internals {
  /** Whether `pi.*` acts on this session. Of the sessions that share a resource loader, it acts on the newest. */
  readonly isActive: () => boolean;
  readonly ask: (
    event: Pi.SessionBeforeCompactEvent,
    answer: Pi.SessionBeforeCompactResult | undefined,
  ) => Promise<Pi.SessionBeforeCompactResult | undefined>;
  readonly write: (compaction: Pi.CompactionResult) => Pi.CompactionEntry;
  readonly tell: (event: Pi.SessionCompactEvent | Pi.SessionCompactFailedEvent) => Promise<unknown>;
  readonly contextHooks: (messages: Array<AgentMessage>) => Promise<Array<AgentMessage>>;
  readonly payloadHooks: (payload: unknown, model: Model) => Promise<unknown>;
  readonly headerHooks: (headers: Headers, model: Model) => Promise<Headers>;
  /**
   * Calls `begin` before the first handler of one of Pi's events, and what it returns after the last. A handler of our
   * own would miss the extensions that load before or after this one. `prepare` can change what the handlers are given.
   */
  readonly watch: <M extends Method>(
    method: M,
    begin: (given: unknown) => (outcome: Outcome<M>) => unknown,
    prepare?: (given: Parameters<Runner[M]>[0]) => Promise<unknown>,
  ) => void;
}

const prototype: Partial<Runner> & { [RUNNERS]?: WeakMap<object, Runner> } = Pi.ExtensionRunner?.prototype ?? {};

/**
 * Starts to note which runner serves which session. A runner makes a context for each event, so it is known before any
 * handler runs. The key is the session manager, because some contexts are copies.
 */
export const watchRunners = (): void => {
  const { createContext } = prototype;
  if (prototype[RUNNERS] || typeof createContext !== "function" || !Object.isExtensible(prototype)) return;
  const runners = (prototype[RUNNERS] = new WeakMap());
  Reflect.set(prototype, "createContext", function (this: Runner): Pi.ExtensionContext {
    const manager: unknown = Reflect.get(this, "sessionManager");
    if (manager instanceof Object) runners.set(manager, this);
    return createContext.call(this);
  });
};

/** The mark on an event that this extension emitted itself. Undefined if Pi emitted the event. */
export const ownEventOf = (ctx: Pi.ExtensionContext): OwnEvent | undefined => Reflect.get(ctx, OWN_EVENT);

/** A view of `runner` whose contexts carry `own`. An `AsyncLocalStorage` would leak into whatever a handler starts. */
const marked = (runner: Runner, own: OwnEvent = {}): Runner =>
  Object.create(runner, {
    createContext: {
      value: () =>
        Object.defineProperties(runner.createContext(), {
          [OWN_EVENT]: { value: own },
          ...(own.model && { model: { value: own.model, enumerable: true } }),
        }),
    },
  });

export const internalsOf = (ctx: Pi.ExtensionContext): Internals | undefined => {
  const manager = ctx.sessionManager as Pi.SessionManager;
  const runner = prototype[RUNNERS]?.get(manager);
  const shared: Partial<Pick<Runner, "createContext">> | undefined = runner && Reflect.get(runner, "runtime");
  if (!runner || !shared) return undefined;
  const parts = [...METHODS.map((name) => runner[name]), shared.createContext, manager.appendCompaction];
  if (parts.some((part) => typeof part !== "function")) return undefined;

  return {
    isActive: () => shared.createContext?.().sessionManager === manager,
    ask: (event, answer) => marked(runner, { answer }).emit(event),
    write: ({ summary, firstKeptEntryId, tokensBefore, details, usage }) =>
      manager.getEntry(
        manager.appendCompaction(summary, firstKeptEntryId, tokensBefore, details, true, usage),
      ) as Pi.CompactionEntry,
    tell: (event) => marked(runner).emit(event),
    contextHooks: (messages) => marked(runner).emitContext(messages),
    payloadHooks: (payload, model) => marked(runner, { model }).emitBeforeProviderRequest(payload),
    headerHooks: (headers, model) => marked(runner, { model }).emitBeforeProviderHeaders(headers),
    watch: (method, begin, prepare) =>
      void Reflect.set(runner, method, async function (this: Runner, ...args: Array<unknown>) {
        const emit = Object.getPrototypeOf(runner)[method];
        // The events that this extension emits come from a marked view of the runner.
        if (this !== runner) return Reflect.apply(emit, this, args);
        if (prepare) args[0] = (await prepare(args[0] as never)) ?? args[0];
        const end = begin(args[0]);
        const outcome = await Reflect.apply(emit, this, args);
        await end(outcome as Outcome<typeof method>);
        return outcome;
      }),
  };
};
