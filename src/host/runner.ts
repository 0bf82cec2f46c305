/**
 * The only place that runs an Effect. An abort signal becomes an interruption, and no rejection gets out, since one
 * would end Pi. Commands and tool calls run here too, each with its own way to report a failure.
 */
import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type {
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
  SessionEntry,
} from "@earendil-works/pi-coding-agent";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as ManagedRuntime from "effect/ManagedRuntime";
import { brief } from "../domain/Format.ts";
import { NAME } from "../domain/Names.ts";
import { ACCEPTED } from "../domain/policy/Attempts.ts";
import type { CommandName } from "../domain/settings/Command.ts";
import { commandState, isActiveSession, isScript, notify } from "../layers/piHost.ts";
import { storedBranch } from "../layers/projection.ts";
import { runCommand } from "../programs/commands/runCommand.ts";
import { stopWork } from "../programs/job.ts";
import { describeFault } from "../programs/notices.ts";
import { callCompact, type Recall, type Recalled, recallWithImages } from "../programs/tools.ts";
import type { AllServices } from "../services/AllServices.ts";
import type { NoModel } from "../services/PiSession.ts";
import type { ToolFailed } from "../services/Subagent.ts";
import { live, type Replacement } from "./live.ts";

/** Undefined if the program failed or was stopped, which leaves that step to Pi. */
export type Result<A> = Promise<A | undefined>;

export type RunProgram = <A>(program: Effect.Effect<A, NoModel, AllServices>, signal?: AbortSignal) => Result<A>;

export interface Runner {
  readonly run: RunProgram;
  /** Empty after `close`, since the context of a session that has been replaced throws. */
  readonly branch: () => ReadonlyArray<SessionEntry>;
  readonly close: () => Promise<unknown>;
}

export const makeRunner = (pi: ExtensionAPI, ctx: ExtensionContext, replacement?: Replacement): Runner => {
  // Effect's own logger writes to stdout, which is Pi's RPC and print channel.
  const runtime = ManagedRuntime.make(Layer.provideMerge(live(pi, ctx, replacement), Logger.layer([])));
  const reported = new Set<string>();
  let isOpen = true;
  return {
    run: async (program, signal) => {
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
    },
    branch: () => (isOpen ? storedBranch(ctx.sessionManager) : []),
    close: () => {
      isOpen = false;
      return Effect.runPromiseExit(runtime.disposeEffect);
    },
  };
};

// The user's commands. Unlike a hook, a command can start a new session and wait for the Escape key.

export interface Commands {
  readonly command: (name: CommandName, args: string, ctx: ExtensionCommandContext) => Result<void>;
  /** Escape goes to a command that waits for it. If none does, it stops the summary that is being written. */
  readonly onEscape: () => Result<void>;
}

export const makeCommands = (pi: ExtensionAPI, session: ExtensionContext, run: RunProgram): Commands => {
  const state = commandState(session);
  return {
    onEscape: async () => (state.onEscape.size > 0 ? state.onEscape.forEach((wake) => wake()) : run(stopWork)),
    command: async (name, args, ctx) => {
      if (!isActiveSession(pi, ctx))
        return notify(
          ctx,
          "Compaction is left to Pi here, because another session shares this one's resource loader.",
          "error",
        );
      state.ctx = ctx;
      const isScriptRun = isScript(ctx);
      const isDone = await run(
        runCommand(name, args).pipe(
          Effect.catchDefect((defect) => Effect.sync(() => notify(ctx, describeFault(Cause.die(defect)), "error"))),
        ),
      );
      // A handoff ends this runtime, and the command's program with it, before the new session is ready. So wait here.
      const hasStarted = await state.starting?.catch(() => false);
      state.starting = undefined;
      if (isScriptRun && isDone !== true && !hasStarted) process.exitCode = 1;
    },
  };
};

// The model's calls of this extension's tools.

type ToolResult = AgentToolResult<unknown>;

export interface Tools {
  readonly recall: (args: Recall, signal: AbortSignal | undefined) => Promise<ToolResult>;
  readonly compact: (message: string) => Promise<ToolResult>;
}

const resultOf = (text: string, images: Recalled["images"] = []): ToolResult => ({
  content: [{ type: "text", text }, ...images],
  details: undefined,
});

const errorOf = (text: string): ToolResult => ({ ...resultOf(text), isError: true });

export const makeTools = (run: RunProgram): Tools => {
  const runTool = async (
    program: Effect.Effect<ToolResult, ToolFailed | NoModel, AllServices>,
    signal?: AbortSignal,
  ): Promise<ToolResult> => {
    const answered = Effect.catch(program, ({ message }) => Effect.succeed(errorOf(message)));
    return (await run(answered, signal)) ?? errorOf("The tool did not finish.");
  };
  return {
    recall: (args, signal) =>
      runTool(
        Effect.map(recallWithImages(args), ({ text, images }) => resultOf(text, images)),
        signal,
      ),
    compact: (message) =>
      runTool(Effect.map(callCompact(message), (text) => ({ ...resultOf(text), details: ACCEPTED, terminate: true }))),
  };
};
