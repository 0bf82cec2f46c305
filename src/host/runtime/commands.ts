/** Runs the user's commands, with what only they can have: a new session, and the Escape key. */
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type { CommandName } from "../../domain/settings/Command.ts";
import { commandState, isServed } from "../../layers/agentRequest.ts";
import { notify } from "../../layers/notify.ts";
import { isScript } from "../../layers/script.ts";
import { runCommand } from "../../programs/commands/runCommand.ts";
import { stopWork } from "../../programs/job/abandon.ts";
import { describeFault } from "../../programs/report.ts";
import type { Result, Run } from "./runner.ts";

export interface Commands {
  readonly command: (name: CommandName, args: string, ctx: ExtensionCommandContext) => Result<void>;
  /** Escape goes to a command that waits for it. If none does, it stops the summary that is being written. */
  readonly onEscape: () => Result<void>;
}

export const makeCommands = (pi: ExtensionAPI, session: ExtensionContext, run: Run): Commands => {
  const state = commandState(session);
  return {
    onEscape: async () => (state.onEscape.size > 0 ? state.onEscape.forEach((wake) => wake()) : run(stopWork)),
    command: async (name, args, ctx) => {
      if (!isServed(pi, ctx))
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
      // A new session ends this runtime, and the program with it, before it is ready itself.
      const hasStarted = await state.starting?.catch(() => false);
      state.starting = undefined;
      if (isScriptRun && isDone !== true && !hasStarted) process.exitCode = 1;
    },
  };
};
