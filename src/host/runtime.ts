/** The only place that runs an Effect: Pi's events in, an abort signal as interruption, and never a rejection out. */
import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type {
  BeforeAgentStartEvent,
  BoundaryState,
  ContextWithSystemEvent,
  ExtensionAPI,
  ExtensionContext,
  MessageEndEvent,
  SessionBeforeCompactEvent,
  SessionBeforeCompactResult,
} from "@earendil-works/pi-coding-agent";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as ManagedRuntime from "effect/ManagedRuntime";
import * as Schema from "effect/Schema";
import type { CommandName } from "../domain/settings/Command.ts";
import { ACCEPTED } from "../domain/policy/Attempts.ts";
import { brief } from "../domain/views/Format.ts";
import { userMessage } from "../domain/session/Messages.ts";
import { NAME } from "../domain/Names.ts";
import { type AllServices, live, type Replacement } from "./live.ts";
import { notify } from "../layers/notify.ts";
import { runCommand } from "../programs/commands/runCommand.ts";
import * as Lifecycle from "../programs/hooks/lifecycle.ts";
import { type Recall, recall } from "../programs/tools/recall.ts";
import { beforeRequest, fitPayload, needsBoundary } from "../programs/hooks/request.ts";
import { afterTurn, beforeSettling, type Boundary, whenAsked } from "../programs/hooks/rollover.ts";
import { callCompact } from "../programs/tools/compact.ts";
import { Memory, type State } from "../services/Memory.ts";
import type { NoModel } from "../services/PiSession.ts";
import type { ToolFailed } from "../services/Subagent.ts";

/** Where other extensions say why they cancelled a compaction. */
const CANCELLED_CHANNEL = "compaction:cancelled";
const isCancellation = Schema.is(Schema.Struct({ source: Schema.optional(Schema.String), reason: Schema.String }));

type Result<A> = Promise<A | undefined>;

export interface Runtime {
  readonly refresh: () => Result<void>;
  readonly input: () => Result<unknown>;
  readonly beforeRun: (event: BeforeAgentStartEvent) => Result<void>;
  readonly beforeRequest: (event: ContextWithSystemEvent) => Result<{ messages: ContextWithSystemEvent["messages"] }>;
  readonly fitPayload: (payload: unknown) => Result<unknown>;
  /** Listens at the coming boundaries only if they could have anything to do. */
  readonly afterMessage: (event: MessageEndEvent) => Result<void>;
  readonly whenAsked: (event: SessionBeforeCompactEvent) => Result<SessionBeforeCompactResult>;
  readonly afterCompaction: (isSaved: boolean) => Result<void>;
  readonly afterRun: (aborted: boolean) => Result<void>;
  readonly afterNavigation: () => Result<void>;
  readonly stopWork: () => Result<void>;
  readonly command: (name: CommandName, args: string) => Result<void>;
  readonly recall: (args: Recall, signal: AbortSignal | undefined) => Promise<AgentToolResult<unknown>>;
  readonly compact: (message: string) => Promise<AgentToolResult<unknown>>;
  readonly dispose: () => Promise<void>;
}

const boundary = ({ entries, context }: BoundaryState): Boundary => ({ entries, pending: context.pendingMessages });

const remember = (change: (state: State) => Partial<State>): Effect.Effect<unknown, never, Memory> =>
  Memory.use((memory) => memory.update(change));

const toolResult = (text: string, extra: Partial<AgentToolResult<unknown>>): AgentToolResult<unknown> => ({
  content: [{ type: "text", text }],
  details: undefined,
  ...extra,
});

export const makeRuntime = (pi: ExtensionAPI, ctx: ExtensionContext, replacement?: Replacement): Runtime => {
  // Effect's own logger writes to stdout, which is Pi's RPC and print channel.
  const runtime = ManagedRuntime.make(Layer.provideMerge(live(pi, ctx, replacement), Logger.layer([])));
  const reported = new Set<string>();
  let isOpen = true;

  const run = async <A>(program: Effect.Effect<A, NoModel, AllServices>, signal?: AbortSignal): Result<A> => {
    // An effect runs up to its first suspension even under a signal that has already fired.
    if (!isOpen || signal?.aborted) return undefined;
    const exit = await runtime.runPromiseExit(
      Effect.catch(program, () => Effect.undefined),
      { signal },
    );
    if (Exit.isSuccess(exit)) return exit.value;
    const fault = Cause.hasInterruptsOnly(exit.cause) ? undefined : brief(Cause.pretty(exit.cause), 400);
    if (fault && isOpen && !reported.has(fault))
      notify(ctx, `${NAME} left a step to Pi after an internal error: ${fault}`, "error");
    if (fault) reported.add(fault);
    return undefined;
  };

  const runTool = async (
    program: Effect.Effect<string, ToolFailed | NoModel, AllServices>,
    extra: Partial<AgentToolResult<unknown>>,
    signal?: AbortSignal,
  ): Promise<AgentToolResult<unknown>> => {
    const matched = Effect.match(program, {
      onSuccess: (text) => toolResult(text, extra),
      onFailure: ({ message }) => toolResult(message, { isError: true }),
    });
    return (await run(matched, signal)) ?? toolResult("The tool did not finish.", { isError: true });
  };

  // Pi copies the whole branch for each boundary that has a listener.
  let listeners: Array<() => void> = [];
  const listen = (isWanted: boolean): void => {
    if (isWanted === listeners.length > 0) return;
    for (const stop of listeners) stop();
    listeners = isWanted
      ? [
          pi.on("turn_end", (event, { signal }) => run(afterTurn(boundary(event)), signal)),
          pi.on("agent_before_settle", (event) => run(beforeSettling(boundary(event)))),
        ]
      : [];
  };

  const stopHearing = pi.events.on(CANCELLED_CHANNEL, (data) => {
    if (isCancellation(data))
      void run(
        remember(() => ({ cancellation: `${data.source ?? "Another extension"} cancelled it. ${data.reason}` })),
      );
  });

  return {
    refresh: () => run(Lifecycle.refresh),
    input: () => run(remember(({ inputs }) => ({ inputs: inputs + 1 }))),
    beforeRun: (event) =>
      run(Lifecycle.beforeRun(event.messageType === "custom" ? event.message : userMessage(event.prompt))),
    beforeRequest: (event) =>
      run(Effect.map(beforeRequest(event.messages), (messages) => messages && { messages: [...messages] })),
    fitPayload: (payload) => run(fitPayload(payload)),
    afterMessage: ({ message }) => run(Effect.map(needsBoundary(message), listen)),
    whenAsked: async ({ reason, customInstructions, signal }) => {
      listen(true);
      await run(remember(() => ({ askSignal: signal })));
      const result = await run(whenAsked({ reason, instructions: customInstructions }), signal);
      return signal.aborted ? { cancel: true } : result;
    },
    afterCompaction: (isSaved) => run(Lifecycle.afterCompaction(isSaved, ctx.mode === "tui")),
    afterRun: (aborted) => run(Lifecycle.afterRun(aborted)),
    afterNavigation: () => run(Lifecycle.afterNavigation),
    stopWork: () => run(Lifecycle.stopWork),
    command: (name, args) => run(runCommand(name, args)),
    recall: (args, signal) => runTool(recall(args), {}, signal),
    compact: (message) => runTool(callCompact(message), { details: ACCEPTED, terminate: true }),
    dispose: async () => {
      await run(Lifecycle.shutDown);
      isOpen = false;
      listen(false);
      stopHearing();
      await Effect.runPromiseExit(runtime.disposeEffect);
    },
  };
};
