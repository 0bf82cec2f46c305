/** Picks the few lines of a call's output that tell how it ended. */
import { printable } from "../../Format.ts";
import { slice } from "../../Text.ts";
import { fairShare } from "../../Tokens.ts";

/** A command's output with more lines than this is never quoted whole, however few characters it has. */
const SHORT_LINES = 4;
/** Patterns see only this much of a line, which bounds their work. */
const PATTERN_CHARS = 300;

const anyOf = (...patterns: ReadonlyArray<RegExp>): ((line: string) => boolean) => {
  const pattern = new RegExp(patterns.map(({ source }) => source).join("|"), "u");
  return (line) => pattern.test(line.slice(0, PATTERN_CHARS));
};

/** What Pi, a package manager or `make` prints around the output of the command itself. */
const isFrame = anyOf(
  /^(?:Command exited with code|\(no output\)$|\[Showing |Node\.js v\d|Debugger attached|Waiting for the debugger|> )/,
  /^npm (?:warn|notice|(?:error|ERR!)(?:$| +(?:Lifecycle|code \d|path|workspace|location|command|A complete log)))/,
  /^(?:ELIFECYCLE|error Command failed|g?make(?:\[\d+\])?: (?:Entering|Leaving|\*\*\* \[)|[^\p{L}\p{N}]*$)/u,
);

const isError = anyOf(
  /^(?:[\w.]*(?:Error|Exception)\b(?: ?\[\w+\])?(?::|$)|(?:error|fatal|panic)(?:\[\w+\])?:|npm (?:error|ERR!) )/,
  /^(?:(?:--- )?FAIL|\[?(?:ERROR|FATAL)\b|not ok |E {2,}\S|[×✗✘✖✕●] |CONFLICT |! \[|Segmentation fault)/,
  /^(?![✓✔√]|ok ).*(?:\berror [A-Z]+\d+:|: (?:fatal )?error\b|\w(?:Error|Exception): |\bpanicked at )/,
  /^\d+:\d+ +error |^\S+\.(?:go|py):\d+:\d+: |: (?:command not found|No such file or directory|Permission denied)$/,
);

/** A count of tests or errors, a new commit, a pushed branch, or an address. */
const isResult = anyOf(
  /\b\d+ (?:tests? )?(?:passed|passing|failed|failing|failures?|errors?)\b|^[#ℹ] (?:pass|fail) \d|^BUILD [A-Z]+/,
  /^\[\S+ (?:\(root-commit\) )?[\da-f]{7,}\] |\S -> \S+(?: \(.*\))?$|\bhttps?:\/\/\S+$/,
);

const linesOf = (output: string): ReadonlyArray<string> =>
  printable(output.replaceAll("\r", "\n"))
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => !isFrame(line));

export const showsError = (output: string): boolean => linesOf(output).some(isError);

/**
 * Picks about `chars` characters of `output`. Short output is kept whole. From longer output it takes the first two
 * errors, the last error and the last two results. It also takes the start of a tool's output, or the end of a
 * command's output if that has no error or result.
 */
export const excerpt = (output: string, isCommand: boolean, chars: number): ReadonlyArray<string> => {
  const lines = [...new Set(linesOf(output))];
  const isShort = lines.join(" ").length <= chars && (lines.length <= SHORT_LINES || !isCommand);
  if (isShort) return lines;
  const errors = lines.filter(isError);
  const found = new Set([...errors.slice(0, 2), ...errors.slice(-1), ...lines.filter(isResult).slice(-2)]);
  const picked = lines.filter(
    (line, at) => found.has(line) || (isCommand ? found.size === 0 && at >= lines.length - 2 : at < 2),
  );
  const share = fairShare(
    picked.map(({ length }) => length),
    chars,
  );
  return picked.map((line) => (line.length > share ? `${slice(line, 0, share)}…` : line));
};
