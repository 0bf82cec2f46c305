/**
 * `/compaction`. One table holds each subcommand's arguments, program and description, and the parser, the help and the
 * editor's completions are all read from it. Pi's entry imports this module only when the user begins a command.
 */
import * as Effect from "effect/Effect";
import * as Command from "../../domain/settings/Command.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { Reporter } from "../../services/Reporter.ts";
import { CommandRefused } from "../notices.ts";
import { loadSettings } from "../refresh.ts";
import { setEnabled, setMode, setThreshold } from "./configure.ts";
import { drop, undo } from "./drop.ts";
import { forget, unforget } from "./forget.ts";
import { exportTo, handoff } from "./handoff.ts";
import { context, last, open, search, show, status } from "./inspect.ts";
import { compactNow } from "./now.ts";
import { pin, unpin } from "./pins.ts";
import { report } from "./report.ts";
import { edit, redo } from "./revise.ts";

/** Text for the user, a line of JSON for a script, or nothing if the program has already shown its result. */
type Answer = string | { readonly json: string } | undefined;

/** The `message` of a failure is shown to the user. */
type Program = Effect.Effect<Answer, { readonly message: string }, AllServices>;

const { subcommand: row, flag, nothing, optionalText, position, scoped } = Command;

/** The subcommands that are used most come first. */
// prettier-ignore
const SUBCOMMANDS: Command.Table<Program> = {
  status: row(flag("all", "json"), status, "See the size, what's next and the saving"),
  context: row(flag("json"), context, "See what fills the window"),
  drop: row(Command.ids, drop, "Take messages out of the context"),
  show: row(nothing, show, "Read what the last compaction kept"),
  last: row(nothing, last, "See the last compaction's figures", "Read the last checkpoint, or its figures"),
  search: row(Command.query, ({ words, reach }) => search(words, reach), "Search this session, or all the project's"),
  open: row(Command.place, ({ id, offset }) => open(id, offset), "Read a message that a search found"),
  pin: row(Command.pinText, pin, "Keep a line through every compaction"),
  unpin: row(position("a pin's number from /compaction status, or nothing for the newest"), unpin,
    "Remove the newest pin, or pin n", "Keep a line through compactions, or stop"),
  undo: row(nothing, undo, "Take back a compaction, drop, redo or edit"),
  now: row(nothing, compactNow, "Compact without stopping the task"),
  redo: row(optionalText("instructions"), redo, "Have the last summary written again"),
  edit: row(nothing, edit, "Correct the last summary yourself", "Have the summary rewritten, or correct it"),
  forget: row(Command.text, forget, "Never send this text to a model again"),
  unforget: row(nothing, unforget, "Take back the newest forget", "Hide text from models, or take that back"),
  report: row(flag("json"), report, "See what the project has spent and saved"),
  handoff: row(optionalText("goal"), handoff, "Carry the work over to a new session"),
  export: row(Command.file, exportTo, "Write where the work stands to a file"),
  at: row(scoped(Command.threshold), setThreshold, "When to compact: auto, 70%, 200k or off"),
  mode: row(scoped(Command.mode), setMode, "auto, background, blocking or model-led"),
  on: row(scoped(nothing), ({ scope }) => setEnabled({ value: true, scope }), "Let this extension compact"),
  off: row(scoped(nothing), ({ scope }) => setEnabled({ value: false, scope }),
    "Leave compaction to Pi", "Turn it on, or leave compaction to Pi"),
  help: row(nothing, () => Effect.sync(() => Command.help(SUBCOMMANDS)), "List these commands"),
};

export const complete = (typed: string): Array<Command.Completion> | null => Command.complete(SUBCOMMANDS, typed);

/** Runs what the user typed after `/name`, and shows its answer. The result is false if it was refused or failed. */
export const runCommand: (name: Command.CommandName, args: string) => Effect.Effect<boolean, never, AllServices> =
  Effect.fn("runCommand")(function* (name: Command.CommandName, args: string) {
    const reporter = yield* Reporter;
    const tell = (answer: Answer): Effect.Effect<void> => {
      if (!answer) return Effect.void;
      return typeof answer === "string" ? reporter.notify(answer, "info") : reporter.notify(answer.json, "info", true);
    };
    yield* loadSettings();
    return yield* Effect.fromResult(Command.parse(SUBCOMMANDS, name, args)).pipe(
      Effect.mapError((message) => new CommandRefused({ message })),
      Effect.flatten,
      Effect.flatMap(tell),
      Effect.tapError(({ message }) => reporter.notify(message, "error")),
      Effect.isSuccess,
    );
  });
