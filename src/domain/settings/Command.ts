/** Parses `/compaction`, and the commands of the replaced extensions. */
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { brief } from "../Format.ts";
import { MODES, SUBCOMMANDS } from "../Names.ts";
import type { Config, Reach } from "./Config.ts";
import { Threshold, THRESHOLD_FORMS } from "./Schemas.ts";
import { readings } from "./SettingsText.ts";

/** Which settings file a change goes to. */
type Scope = "user" | "project";

export type StatusForm = "short" | "all" | "json";

export type Command =
  | { readonly _tag: "status"; readonly form: StatusForm }
  | { readonly _tag: "now" | "last" | "show" | "undo" | "unforget" | "edit" | "help" }
  | { readonly _tag: "on" | "off"; readonly scope: Scope }
  | { readonly _tag: "at"; readonly value: Threshold; readonly scope: Scope }
  | { readonly _tag: "mode"; readonly value: Config["mode"]; readonly scope: Scope }
  | { readonly _tag: "pin" | "forget"; readonly text: string }
  | { readonly _tag: "search"; readonly text: string; readonly reach: Reach }
  | { readonly _tag: "redo"; readonly instructions: string | undefined }
  | { readonly _tag: "handoff"; readonly goal: string | undefined }
  | { readonly _tag: "export"; readonly file: string | undefined }
  | { readonly _tag: "open"; readonly id: string; readonly offset: number }
  /** Counts from 1. Without it, the newest pin. */
  | { readonly _tag: "unpin"; readonly position: number | undefined };

export type CommandName = "compaction" | "context-roll" | "context-roll-static" | "loop-compact";

type Parsed = Result.Result<Command, string>;

const reject = (command: string, given: string, forms: string): Parsed =>
  Result.fail(
    `/${command}: ${given ? `"${brief(given, 60)}" is not understood` : "a value is missing"}. Use ${forms}.`,
  );

const threshold = (
  command: string,
  typed: string,
  forms: string,
  given: string = typed,
  scope: Scope = "user",
): Parsed => {
  const value = readings(typed).find(Schema.is(Threshold));
  return value === undefined ? reject(command, given, forms) : Result.succeed({ _tag: "at", value, scope });
};

const PROJECT_FLAG = /(?:^|\s)--project(?=\s|$)/i;

/** Some editors turn two hyphens into a dash. A hyphen and a space begin a list item, which is text. */
const FLAG = /^(?:--?|[–—])[a-z]\S*/i;

const pin = (typed: string): Parsed => {
  const [flag] = FLAG.exec(typed) ?? [];
  if (flag && /^\W+project$/i.test(flag))
    return Result.fail("Not pinned: a pin holds for one session. Put a rule for the whole project in AGENTS.md.");
  if (flag)
    return Result.fail(
      `Not pinned: pin has no flag "${brief(flag, 60)}". To pin text that begins so, use /compaction pin -- <text>.`,
    );
  const text = typed.replace(/^--(?:\s+|$)/, "");
  return text ? Result.succeed({ _tag: "pin", text }) : reject("compaction pin", text, "/compaction pin <text>");
};

/** People search for command lines, so only a leading `--all` is a flag, and not even that after `--`. */
const search = (typed: string): Parsed => {
  const [flags = "", all] = /^((?:--|[–—])all(?:\s+|$))?(?:--\s+)?/i.exec(typed) ?? [];
  const text = typed.slice(flags.length);
  return text
    ? Result.succeed({ _tag: "search", text, reach: all ? "project" : "session" })
    : reject("compaction search", text, `/compaction search ${SUBCOMMANDS.search[0]}`);
};

const compaction = (args: string): Parsed => {
  const isFlagFirst = /^--project\s/i.test(args);
  const [word = ""] = (isFlagFirst ? args.replace(PROJECT_FLAG, "").trim() : args).split(/\s/, 1);
  const rest = args.replace(word, "").trim();
  const name = word.toLowerCase() || "status";
  const scope = PROJECT_FLAG.test(rest) ? "project" : "user";
  const setting = rest.replace(PROJECT_FLAG, "").trim();
  const nothingAfter = (given: string, command: Command): Parsed =>
    given ? reject(`compaction ${name}`, given, "it with nothing after it") : Result.succeed(command);
  switch (name) {
    case "status": {
      const form = rest ? (["all", "json"] as const).find((each) => rest.toLowerCase() === `--${each}`) : "short";
      return form
        ? Result.succeed({ _tag: name, form })
        : reject("compaction status", rest, "--all, --json or nothing");
    }
    case "now":
    case "last":
    case "show":
    case "undo":
    case "unforget":
    case "edit":
    case "help":
      return nothingAfter(rest, { _tag: name });
    case "on":
    case "off":
      return nothingAfter(setting, { _tag: name, scope });
    case "at":
      return threshold("compaction at", setting, `${THRESHOLD_FORMS}, or off`, setting, scope);
    case "mode": {
      const value = readings(setting).find(Schema.is(Schema.Literals(MODES)));
      return value
        ? Result.succeed({ _tag: "mode", value, scope })
        : reject("compaction mode", setting, `one of ${MODES.join(", ")}`);
    }
    case "pin":
      return pin(rest);
    case "search":
      return search(rest);
    case "forget":
      return rest
        ? Result.succeed({ _tag: name, text: rest })
        : reject(`compaction ${name}`, rest, `/compaction ${name} ${SUBCOMMANDS[name][0]}`);
    case "redo":
      return Result.succeed({ _tag: name, instructions: rest || undefined });
    case "handoff":
      return Result.succeed({ _tag: name, goal: rest || undefined });
    case "export":
      // A path is often typed in quotes, or picked with Pi's @.
      return FLAG.test(rest)
        ? reject("compaction export", rest, "a file name, or nothing")
        : Result.succeed({ _tag: name, file: rest.replace(/^@/, "").replace(/^(["'])(.*)\1$/s, "$2") || undefined });
    case "open": {
      const [, id, offset = 0] = /^(\S+)(?:\s+(\d+))?$/.exec(rest) ?? [];
      return id
        ? Result.succeed({ _tag: name, id, offset: Number(offset) })
        : reject("compaction open", rest, "an id from /compaction search, and perhaps an offset");
    }
    case "unpin":
      return /^(?:[1-9]\d*)?$/.test(rest)
        ? Result.succeed({ _tag: "unpin", position: rest ? Number(rest) : undefined })
        : reject("compaction unpin", rest, "a pin's number from /compaction status, or nothing for the newest");
    default:
      return reject("compaction", word, `one of ${Object.keys(SUBCOMMANDS).join(", ")}`);
  }
};

export const parse = (name: CommandName, typed: string): Parsed => {
  const args = typed.trim();
  const word = args.toLowerCase();
  switch (name) {
    case "compaction":
      return compaction(args);
    case "loop-compact":
      return ["", "status", "now"].includes(word) ? compaction(word) : reject(name, args, "status or now");
    case "context-roll-static":
      return threshold(name, args, "a count of at least 1000 tokens, such as 200000 or 200k");
    case "context-roll":
      if (["", "status", "on", "off"].includes(word)) return compaction(word);
      return threshold(
        name,
        word === "clear" ? "off" : `${args.replace(/\s*%$/, "")}%`,
        "a percentage such as 70 or 70%, clear, on or off",
        args,
      );
  }
};
