/** Parses `/compaction`, and the commands of the replaced extensions. */
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type { Config } from "./Config.ts";
import { Threshold, THRESHOLD_FORMS } from "./Schemas.ts";
import { brief } from "../views/Format.ts";
import { MODES, SUBCOMMANDS } from "../Names.ts";
import { readings } from "./SettingsText.ts";

export type Command =
  | { readonly _tag: "status" | "now" | "last" | "on" | "off" }
  | { readonly _tag: "at"; readonly value: Threshold }
  | { readonly _tag: "mode"; readonly value: Config["mode"] }
  | { readonly _tag: "pin"; readonly text: string }
  /** Counts from 1. Without it, the newest pin. */
  | { readonly _tag: "unpin"; readonly position: number | undefined };

export type CommandName = "compaction" | "context-roll" | "context-roll-static" | "loop-compact";

type Parsed = Result.Result<Command, string>;

const reject = (command: string, given: string, forms: string): Parsed =>
  Result.fail(
    `/${command}: ${given ? `"${brief(given, 60)}" is not understood` : "a value is missing"}. Use ${forms}.`,
  );

const threshold = (command: string, typed: string, forms: string, given: string = typed): Parsed => {
  const value = readings(typed).find(Schema.is(Threshold));
  return value === undefined ? reject(command, given, forms) : Result.succeed({ _tag: "at", value });
};

const compaction = (args: string): Parsed => {
  const [word = ""] = args.split(/\s/, 1);
  const rest = args.slice(word.length).trim();
  const name = word.toLowerCase() || "status";
  switch (name) {
    case "status":
    case "now":
    case "last":
    case "on":
    case "off":
      return rest ? reject(`compaction ${name}`, rest, "it with nothing after it") : Result.succeed({ _tag: name });
    case "at":
      return threshold("compaction at", rest, `${THRESHOLD_FORMS}, or off`);
    case "mode": {
      const value = readings(rest).find(Schema.is(Schema.Literals(MODES)));
      return value
        ? Result.succeed({ _tag: "mode", value })
        : reject("compaction mode", rest, `one of ${MODES.join(", ")}`);
    }
    case "pin":
      return rest
        ? Result.succeed({ _tag: "pin", text: rest })
        : reject("compaction pin", rest, "/compaction pin <text>");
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
