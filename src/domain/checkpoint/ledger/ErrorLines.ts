/** Finding a command's own errors in its output. */
import { slice } from "../../Text.ts";

const MAX_CHARS = 500;
const SHORT_LINE_CHARS = 240;
/** Patterns see only this much of a line, which bounds their work. */
const PATTERN_CHARS = 300;

const anyOf = (...patterns: ReadonlyArray<RegExp>): ((line: string) => boolean) => {
  const pattern = new RegExp(patterns.map(({ source }) => source).join("|"));
  return (line) => pattern.test(line.slice(0, PATTERN_CHARS));
};

/** What a package manager, `make` or a hook runner adds after a script has failed. */
const isFooter = anyOf(
  /^npm (?:error|ERR!)(?:$| +(?:Lifecycle|code (?:\d|ELIFECYCLE)|errno|path|workspace|location|command|A complete log|Exit status|Failed at|This is probably|Test failed|Error: command failed|(?:in workspace|at location):|\S+\.log$))/,
  /^(?:ELIFECYCLE|ERR_PNPM_RECURSIVE|Exit status \d|error Command failed|error: script "|husky - )/,
  /^g?make(?:\[\d+\])?: \*\*\* (?:\[|Waiting)/,
);

const isNoise = anyOf(
  /^(?:Command exited with code|\(no output\)$|\[Showing |Node\.js v\d|Debugger attached|Waiting for the debugger)/,
  /^(?:> \S+@\S+ |npm (?:warn|WARN|notice)|info Visit |yarn run v|g?make(?:\[\d+\])?: (?:Entering|Leaving))/,
);

/** A count of failures, which proves that there are some and says nothing of them. */
const isFailureCount = anyOf(
  /(?<![\w.:])[1-9]\d* (?:tests? )?(?:failed|failing|failures?|errors?)\b/,
  /^[#ℹ] fail [1-9]|^× Some errors were emitted|^FAIL(?:ED)?$|BUILD FAIL|test result: FAILED/,
);

const isPassCount = anyOf(/\b\d+ (?:passed|passing)\b|^[#ℹ] fail 0|^test result: ok|^OK\b/);

const isError = anyOf(
  /^(?:[\w.]*(?:Error|Exception)\b(?: ?\[\w+\])?(?::|$)|(?:error|fatal|panic)(?:\[\w+\])?:|npm (?:error|ERR!) )/,
  /^(?:(?:--- )?FAIL|\[?(?:ERROR|FATAL)\b|not ok |E {2,}\S|[×✗✘✖✕●] |CONFLICT |Segmentation fault)/,
  /\berror [A-Z]+\d+:|: (?:fatal )?error\b|^\d+:\d+ +error |\w(?:Error|Exception): |\bpanicked at /,
  /^\S+\.(?:go|py):\d+:\d+: |: (?:command not found|No such file or directory|Permission denied)$/,
);

const isPass = anyOf(/^(?:[✓✔√]|ok |PASS)/);
const isLocation = anyOf(/^(?:File "|(?:--> |❯ |at (?:\S+ \()?)?[\w./\\@-]+\.\w+(?::\d|$))/);
const isComparison = anyOf(/^(?:[Ee]xpected|[Rr]eceived|[Aa]ctual|left|right)\b/);

const isOwnError = (line: string): boolean =>
  isError(line) && !isPass(line) && !isFooter(line) && !isFailureCount(line);

const linesOf = (output: string): ReadonlyArray<string> =>
  output
    // oxlint-disable-next-line no-control-regex
    .replace(/\u001b\[[\d;?]*[A-Za-z]/g, "")
    .split(/[\r\n]/)
    .map((line) => line.trim())
    .filter((line) => line !== "" && !isNoise(line));

/** Whether output shows a failure, for when no exit code tells. Tests that pass often log errors on purpose. */
export const showsFailure = (output: string): boolean => {
  const lines = linesOf(output);
  return (
    lines.some((line) => isFooter(line) || (isFailureCount(line) && !isPass(line))) ||
    (lines.some(isOwnError) && !lines.some(isPassCount))
  );
};

export const namesAnError = (output: string): boolean => linesOf(output).some(isOwnError);

/** The first of `lines` that fit in `chars`. */
const fitting = (lines: ReadonlyArray<string>, chars: number): ReadonlyArray<string> => {
  let left = chars + 1;
  const end = lines.findIndex((line) => (left -= line.length + 1) < 0);
  return end < 0 ? lines : lines.slice(0, end);
};

/** The first errors and the last, with their places. Where no line looks like an error, the end of the output. */
export const of = (output: string): string => {
  const lines = linesOf(output).filter((line) => !isFooter(line));
  if (fitting(lines, MAX_CHARS).length === lines.length) return lines.join("\n");

  const errors = lines.map(isOwnError);
  const picked = lines.filter(
    (line, at) =>
      errors[at] ||
      ((errors[at - 1] || errors[at + 1]) && isLocation(line)) ||
      ((errors[at - 1] || errors[at - 2] || errors[at - 3]) && isComparison(line)),
  );
  const shortened = (line: string): string => {
    const most = picked.length === 1 ? MAX_CHARS : SHORT_LINE_CHARS;
    return line.length > most ? `${slice(line, 0, most - 1)}…` : line;
  };
  if (picked.length === 0) return fitting(lines.map(shortened).toReversed(), MAX_CHARS).toReversed().join("\n");
  const distinct = [...new Set(picked.map(shortened))];
  const first = fitting(distinct, MAX_CHARS);
  if (first.length === distinct.length) return first.join("\n");
  const last = `…\n${distinct.findLast(isOwnError) ?? distinct.at(-1)}`;
  return [...fitting(distinct, MAX_CHARS - last.length - 1), last].join("\n");
};
