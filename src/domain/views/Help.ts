/** The text of `/compaction help`. All of it fits above Pi's editor in a terminal of 80 columns and 24 rows. */
import { SUBCOMMANDS } from "../Names.ts";

const EVERYDAY = 5;

const { help: _, on, off: __, unforget: ___, ...others } = SUBCOMMANDS;

const rows = Object.entries({ ...others, "on|off": [on[0], "Turn it on, or leave compaction to Pi"] }).map(
  ([name, [args, does]]) => `${`/compaction ${name.replace("forget", "forget|unforget")} ${args}`.padEnd(37)}${does}`,
);

export const HELP: string = [...rows.slice(0, EVERYDAY), "", ...rows.slice(EVERYDAY)].join("\n");
