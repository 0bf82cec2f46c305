/** Runs the user's commands, with what only they can have: a new session, and the Escape key. */
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type { CommandName } from "../../domain/settings/Command.ts";
import { isScript } from "../../layers/script.ts";
import { runCommand } from "../../programs/commands/runCommand.ts";
import { stopWork } from "../../programs/job/abandon.ts";
import { Escape } from "../../services/Escape.ts";
import { type Place, Workspace } from "../../services/Workspace.ts";
import { startSession } from "../newSession.ts";
import type { Result, Run } from "./runner.ts";
import { isServed } from "../../layers/agentRequest.ts";
import { notify } from "../../layers/notify.ts";
import { describeFault } from "../../programs/report.ts";

export interface Commands {
  readonly command: (name: CommandName, args: string, ctx: ExtensionCommandContext) => Result<void>;
  /** Escape goes to a command that waits for it. If none does, it stops the summary that is being written. */
  readonly onEscape: () => Result<void>;
}

export const makeCommands = (pi: ExtensionAPI, run: Run): Commands => {
  const waiting = new Set<() => void>();
  const escape = Effect.callback<void>((resume) => {
    const wake = (): void => (waiting.delete(wake), resume(Effect.void));
    waiting.add(wake);
    return Effect.sync(() => waiting.delete(wake));
  });
  return {
    onEscape: async () => (waiting.size > 0 ? waiting.forEach((wake) => wake()) : run(stopWork)),
    command: async (name, args, ctx) => {
      if (!isServed(pi, ctx))
        return notify(
          ctx,
          "Compaction is left to Pi here, because another session shares this one's resource loader.",
          "error",
        );
      let starting: Promise<boolean> | undefined;
      const workspace: Place = {
        cwd: ctx.cwd,
        sessionFile: ctx.sessionManager.getSessionFile(),
        newSession: (seed) => Effect.promise(() => (starting = startSession(pi, ctx, seed))),
      };
      const isScriptRun = isScript(ctx);
      const isDone = await run(
        runCommand(name, args).pipe(
          Effect.provideService(Workspace, workspace),
          Effect.provideService(Escape, escape),
          Effect.catchDefect((defect) => Effect.sync(() => notify(ctx, describeFault(Cause.die(defect)), "error"))),
        ),
      );
      // A new session ends this runtime, and the program with it, before it is ready itself.
      const hasStarted = await starting?.catch(() => false);
      if (isScriptRun && isDone !== true && !hasStarted) process.exitCode = 1;
    },
  };
};
