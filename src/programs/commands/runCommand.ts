/** `/compaction`, and the commands of the replaced extensions. */
import * as Effect from "effect/Effect";
import * as Command from "../../domain/settings/Command.ts";
import { HELP } from "../../domain/views/Help.ts";
import type { AllServices } from "../../services/AllServices.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import type { SettingsError } from "../../services/Settings.ts";
import { loadSettings } from "../refresh.ts";
import { CommandRefused } from "./CommandRefused.ts";
import { configure } from "./configure.ts";
import { exportTo } from "./export.ts";
import { forget, unforget } from "./forget.ts";
import { handoff } from "./handoff.ts";
import { last, show } from "./inspect.ts";
import { compactNow } from "./now.ts";
import { pin, unpin } from "./pins.ts";
import { edit, redo, undo } from "./revise.ts";
import { open, search } from "./search.ts";
import { status } from "./status.ts";

const perform = (
  command: Command.Command,
): Effect.Effect<string | undefined, CommandRefused | SettingsError | NoModel, AllServices> => {
  switch (command._tag) {
    case "help":
      return Effect.succeed(HELP);
    case "status":
      return status(command.form);
    case "last":
      return last();
    case "show":
      return show();
    case "search":
      return search(command.text, command.reach);
    case "open":
      return open(command.id, command.offset);
    case "now":
      return compactNow();
    case "undo":
      return undo();
    case "redo":
      return redo(command.instructions);
    case "edit":
      return edit();
    case "forget":
      return forget(command.text);
    case "unforget":
      return unforget();
    case "handoff":
      return handoff(command.goal);
    case "export":
      return exportTo(command.file);
    case "pin":
      return pin(command.text);
    case "unpin":
      return unpin(command.position);
    default:
      return configure(command);
  }
};

export const runCommand = Effect.fn("runCommand")(function* (
  name: Command.CommandName,
  args: string,
): Effect.fn.Return<void, never, AllServices> {
  const reporter = yield* Reporter;
  yield* loadSettings();
  yield* Effect.fromResult(Command.parse(name, args)).pipe(
    Effect.mapError((message) => new CommandRefused({ message })),
    Effect.flatMap((command) =>
      Effect.flatMap(perform(command), (answer) =>
        answer ? reporter.notify(answer, "info", command._tag === "status" && command.form === "json") : Effect.void,
      ),
    ),
    Effect.catch(({ message }) => reporter.notify(message, "error")),
  );
});
