/**
 * How a subcommand of `/compaction` is described, and what follows from a table of such descriptions.
 *
 * - `Arguments` says how the text after a subcommand's name is shown in the help, completed and read.
 * - `parse`, `help` and `complete` each take the whole table, so a new subcommand is one new row.
 * - `translate` turns a command of a replaced extension into the subcommand that does the same.
 */
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { brief } from "../Format.ts";
import { MODES } from "../Names.ts";
import type { Config, Reach } from "./Config.ts";
import { Threshold, THRESHOLD_FORMS } from "./Schemas.ts";
import { readings } from "./SettingsText.ts";

export type CommandName = "compaction" | "context-roll" | "context-roll-static" | "loop-compact";

/** A value, or the message that tells the user what was wrong and what would be accepted. */
type Parsed<A> = Result.Result<A, string>;

/** What may follow the name of a subcommand. */
export interface Arguments<A> {
  readonly usage: string;
  /** Whole argument lists that the editor offers. */
  readonly suggestions?: ReadonlyArray<string>;
  /** `command` is the command so far, such as "compaction pin", for the message. */
  readonly read: (typed: string, command: string) => Parsed<A>;
}

/** A row of the table. Reading its arguments gives the program that carries the subcommand out. */
export interface Subcommand<Program> {
  readonly takes: Arguments<Program>;
  readonly does: string;
  /** If set, the help puts this subcommand on the line of the one before it, and describes the two in these words. */
  readonly together?: string;
}

export type Table<Program> = Readonly<Record<string, Subcommand<Program>>>;

export const subcommand = <A, Program>(
  takes: Arguments<A>,
  run: (value: A) => Program,
  does: string,
  together?: string,
): Subcommand<Program> => ({
  takes: { ...takes, read: (typed, command) => Result.map(takes.read(typed, command), run) },
  does,
  ...(together && { together }),
});

const reject = (command: string, given: string, forms: string): Parsed<never> =>
  Result.fail(
    `/${command}: ${given ? `"${brief(given, 60)}" is not understood` : "a value is missing"}. Use ${forms}.`,
  );

/** Some editors turn two hyphens into a dash. A hyphen and a space begin a list item, which is text. */
const FLAG = /^(?:--?|[–—])[a-z]\S*/i;
const PROJECT_FLAG = /(?:^|\s)--project(?=\s|$)/i;

export const nothing: Arguments<void> = {
  usage: "",
  read: (typed, command) => (typed ? reject(command, typed, "it with nothing after it") : Result.void),
};

/** At most one of the flags `--name`. */
export const flag = <const Name extends string>(...names: ReadonlyArray<Name>): Arguments<Name | undefined> => {
  const flags = names.map((name) => `--${name}`);
  return {
    usage: `[${flags.join("|")}]`,
    suggestions: flags,
    read: (typed, command) => {
      const name = names[flags.indexOf(typed.toLowerCase())];
      return typed && !name ? reject(command, typed, `${flags.join(", ")} or nothing`) : Result.succeed(name);
    },
  };
};

export const text: Arguments<string> = {
  usage: "<text>",
  read: (typed, command) => (typed ? Result.succeed(typed) : reject(command, typed, `/${command} <text>`)),
};

export const optionalText = (name: string): Arguments<string | undefined> => ({
  usage: `[${name}]`,
  read: (typed) => Result.succeed(typed || undefined),
});

/** A place in a list, counted from 1. `forms` says where the user finds the number. */
export const position = (forms: string): Arguments<number | undefined> => ({
  usage: "[n]",
  read: (typed, command) =>
    /^(?:[1-9]\d*)?$/.test(typed) ? Result.succeed(typed ? Number(typed) : undefined) : reject(command, typed, forms),
});

/** A leading flag is refused, because it would otherwise be pinned as text. */
export const pinText: Arguments<string> = {
  usage: text.usage,
  read: (typed, command) => {
    const [found] = FLAG.exec(typed) ?? [];
    if (!found) return text.read(typed.replace(/^--(?:\s+|$)/, ""), command);
    return Result.fail(
      /^\W+project$/i.test(found)
        ? "Not pinned: a pin holds for one session. Put a rule for the whole project in AGENTS.md."
        : `Not pinned: pin has no flag "${brief(found, 60)}". To pin text that begins so, use /compaction pin -- <text>.`,
    );
  },
};

/** People search for command lines, so only a leading `--all` is a flag, and not even that after `--`. */
export const query: Arguments<{ readonly words: string; readonly reach: Reach }> = {
  usage: "[--all] <words>",
  suggestions: ["--all"],
  read: (typed, command) => {
    const [flags = "", all] = /^((?:--|[–—])all(?:\s+|$))?(?:--\s+)?/i.exec(typed) ?? [];
    const words = typed.slice(flags.length);
    return words
      ? Result.succeed({ words, reach: all ? "project" : "session" })
      : reject(command, words, `/${command} ${query.usage}`);
  },
};

/** A path is often typed in quotes, or picked with Pi's @. */
export const file: Arguments<string | undefined> = {
  usage: "[file]",
  read: (typed, command) =>
    FLAG.test(typed)
      ? reject(command, typed, "a file name, or nothing")
      : Result.succeed(typed.replace(/^@/, "").replace(/^(["'])(.*)\1$/s, "$2") || undefined),
};

export const place: Arguments<{ readonly id: string; readonly offset: number }> = {
  usage: "<id> [offset]",
  read: (typed, command) => {
    const [, id, offset = 0] = /^(\S+)(?:\s+(\d+))?$/.exec(typed) ?? [];
    return id
      ? Result.succeed({ id, offset: Number(offset) })
      : reject(command, typed, "an id from /compaction search, and perhaps an offset");
  },
};

/** The ids of entries, with spaces or commas between them. */
export const ids: Arguments<ReadonlyArray<string>> = {
  usage: "<id>...",
  read: (typed, command) => {
    const found = typed.match(/[^\s,]+/g);
    return found ? Result.succeed(found) : reject(command, typed, "ids from /compaction context or /compaction search");
  },
};

/** A new value for a setting, and the settings file that it goes to. */
export interface Change<A> {
  readonly value: A;
  readonly scope: "user" | "project";
}

/** `inner`, with `--project` before or after it. */
export const scoped = <A>({ usage, suggestions = [""], read }: Arguments<A>): Arguments<Change<A>> => ({
  usage: `${usage} [--project]`.trim(),
  suggestions: suggestions.flatMap((each) => (each ? [each, `${each} --project`] : "--project")),
  read: (typed, command) =>
    Result.map(read(typed.replace(PROJECT_FLAG, "").trim(), command), (value) => ({
      value,
      scope: PROJECT_FLAG.test(typed) ? "project" : "user",
    })),
});

const thresholdIn = (typed: string): Threshold | undefined => readings(typed).find(Schema.is(Threshold));

export const threshold: Arguments<Threshold> = {
  usage: "<when>",
  suggestions: ["auto", "70%", "80%", "200k", "off"],
  read: (typed, command) => {
    const value = thresholdIn(typed);
    return value === undefined ? reject(command, typed, `${THRESHOLD_FORMS}, or off`) : Result.succeed(value);
  },
};

export const mode: Arguments<Config["mode"]> = {
  usage: "<mode>",
  suggestions: MODES,
  read: (typed, command) => {
    const value = readings(typed).find(Schema.is(Schema.Literals(MODES)));
    return value ? Result.succeed(value) : reject(command, typed, `one of ${MODES.join(", ")}`);
  },
};

/** The arguments of `/compaction` that do what `/name typed` did in the extension that had that command. */
const translate = (name: CommandName, typed: string): Parsed<string> => {
  const word = typed.toLowerCase();
  const at = (when: string, forms: string): Parsed<string> =>
    thresholdIn(when) === undefined ? reject(name, typed, forms) : Result.succeed(`at ${when}`);
  switch (name) {
    case "compaction":
      return Result.succeed(typed);
    case "loop-compact":
      return ["", "status", "now"].includes(word) ? Result.succeed(word) : reject(name, typed, "status or now");
    case "context-roll-static":
      return at(typed, "a count of at least 1000 tokens, such as 200000 or 200k");
    case "context-roll":
      if (["", "status", "on", "off"].includes(word)) return Result.succeed(word);
      return at(
        word === "clear" ? "off" : `${typed.replace(/\s*%$/, "")}%`,
        "a percentage such as 70 or 70%, clear, on or off",
      );
  }
};

/** The program for what the user typed after `/name`. With no subcommand, it is that of the status. */
export const parse = <Program>(table: Table<Program>, name: CommandName, typed: string): Parsed<Program> =>
  Result.flatMap(translate(name, typed.trim()), (args) => {
    const [, before = "", word = "", after = ""] = /^(--project\s+)?(\S*)\s*(.*)$/is.exec(args) ?? [];
    const key = word.toLowerCase() || "status";
    const found = Object.hasOwn(table, key) ? table[key] : undefined;
    return found
      ? found.takes.read(`${before}${after}`.trim(), `compaction ${key}`)
      : reject("compaction", word, `one of ${Object.keys(table).join(", ")}`);
  });

/** The text of `/compaction help`. It has to fit above Pi's editor in a terminal of 80 columns and 24 rows. */
export const help = (table: Table<unknown>): string => {
  const lines: Array<readonly [usage: string, does: string]> = [];
  for (const [name, { takes, does, together }] of Object.entries(table)) {
    const usage = `${name} ${takes.usage}`.trim();
    if (name !== "help") lines.push(together ? [`${lines.pop()?.[0]} | ${usage}`, together] : [usage, does]);
  }
  const width = Math.max(...lines.map(([usage]) => usage.length)) + 2;
  return ["After /compaction, type:", ...lines.map(([usage, does]) => usage.padEnd(width) + does)].join("\n");
};

export interface Completion {
  readonly value: string;
  readonly label: string;
  readonly description?: string;
}

const wordsIn = (typed: string): number => typed.split(" ").length;

/** The arguments of `/compaction` that complete the word being typed, or null if no list should open. */
export const complete = (table: Table<unknown>, typed: string): Array<Completion> | null => {
  const prefix = typed.trimStart().toLowerCase();
  const matches = Object.entries(table)
    .flatMap(([name, { takes, does }]) => [
      { value: name, label: name, description: does },
      ...(takes.suggestions ?? []).map((args) => ({ value: `${name} ${args}`, label: `${name} ${args}` })),
    ])
    .filter(({ value }) => value.startsWith(prefix) && wordsIn(value) === wordsIn(prefix));
  // With the list open, Enter would only accept the word that is already typed, or add a flag that was not asked for.
  const isDone = matches.some(
    ({ value }) => value === prefix || (prefix.endsWith(" ") && value.startsWith(`${prefix}--`)),
  );
  return matches.length === 0 || isDone ? null : matches;
};
