/**
 * Splits a command line into the commands that it runs, and names the kind of each. It only helps to choose what to
 * quote, so it may be rough.
 */

/** One command of a line, or one stage of a pipe. */
export interface Step {
  /** The step as it was written, without the body of a here-document. */
  readonly source: string;
  /**
   * The program without its folder, and then its arguments. Quotes, variables and wrappers such as `timeout` are gone.
   */
  readonly words: ReadonlyArray<string>;
  /** Whether the program was named by a path outside the system's folders, as in `script/test`. */
  readonly isLocal: boolean;
  /** The files that its output is redirected to. */
  readonly writes: ReadonlyArray<string>;
  readonly isPipedInto: boolean;
  readonly inBackground: boolean;
}

const HERE_DOCUMENT = /(?<!<)(<<-?[ \t]*['"\\]?([A-Za-z_]\w*)\b.*)(?:\n[^]*?(?:\n[ \t]*\2(?=\r?\n|$)|$))?/g;
const TOKEN =
  /#.*|(?<redirect>&>>?|\d?>[>&]?|<+)|(?<operator>&&|\|[|&]?|[&;\n()`])|(?<word>(?:[^\s'"\\&|;()`<>$]+|\$(?:\([^()]*\))?|'[^']*'?|"[^"\\]*(?:\\[^][^"\\]*)*"?|\\.)+)|\\\n/g;
/** What can stand before the program: keywords, variables, and wrappers with their options. */
const PREFIX =
  /^(?:if|then|elif|else|fi|do|done|while|until|[{}!$]|env|time|g?timeout|nice|exec|xargs|npx|bunx|uvx|\w+=[^]*|-.*|\d+[smh]?)$/;
/** Only this much of a command is parsed, since a longer one is mostly data. */
const MAX_CHARS = 100_000;
const MAX_DEPTH = 2;

/** The script that a step hands to another shell, or holds in `$(…)`. */
const scriptsIn = (
  all: ReadonlyArray<string>,
  [program = "", option = "", script = ""]: ReadonlyArray<string>,
): ReadonlyArray<string> =>
  /^(?:ba|z)?sh$/.test(program) && /^-\w*c$/.test(option)
    ? [script]
    : all.flatMap((word) => word.match(/(?<=\$\()[^()]+/g) ?? []);

const SYSTEM_PROGRAM = /^(?:\/(?:usr\/(?:local\/)?|opt\/homebrew\/)?s?bin\/)?[^/]*$/;

const baseName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

export const stepsOf = (command: string, depth: number = 0): ReadonlyArray<Step> => {
  const line = `${command.replace(HERE_DOCUMENT, "$1").slice(0, MAX_CHARS)}\n`;
  const steps: Array<ReadonlyArray<Step>> = [];
  let all: Array<string> = [];
  let writes: Array<string> = [];
  let [from, before, redirect] = [0, "", ""];

  const finish = (to: number, operator: string): void => {
    const start = all.findIndex((word) => !PREFIX.test(word));
    const words = start < 0 ? [] : all.slice(start).map((word, at) => (at === 0 ? baseName(word) : word));
    const isLocal = !SYSTEM_PROGRAM.test(all[start] ?? "");
    const source = line.slice(from, to).trim();
    if (depth < MAX_DEPTH) for (const script of scriptsIn(all, words)) steps.push(stepsOf(script, depth + 1));
    if (words.length + writes.length > 0 || operator === "&")
      steps.push([
        { source, words, isLocal, writes, isPipedInto: /^\|&?$/.test(before), inBackground: operator === "&" },
      ]);
    [all, writes, from, before] = [[], [], to + operator.length, operator];
  };

  for (const { groups: token = {}, index } of line.matchAll(TOKEN)) {
    const word = token["word"]?.replace(/['"]/g, "");
    if (token["operator"]) finish(index, token["operator"]);
    else if (word === undefined) from = all.length === 0 && !token["redirect"] ? line.indexOf("\n", index) : from;
    else if (!redirect) all.push(word);
    else if (redirect.endsWith(">") && !word.startsWith("/dev/")) writes.push(word);
    redirect = token["redirect"] ?? "";
  }
  finish(line.length, "");
  return steps.flat();
};

/**
 * The programs and subcommands that are read-only. The list is exact and short on purpose: a command that is missing
 * from it costs one line in the checkpoint, while a command that is wrongly on it is left out.
 */
const READ_ONLY = new Set([
  ..."cat head tail less ls tree find fd grep egrep rg sed awk jq wc sort uniq cut tr nl diff cmp file stat du df".split(
    " ",
  ),
  ..."pwd which type date ps echo printf true false test [ [[ sleep cd for read exit basename dirname realpath xxd od".split(
    " ",
  ),
  ..."status diff log show blame grep ls-files rev-parse".split(" ").map((subcommand) => `git ${subcommand}`),
]);
/** The options with which a program in `READ_ONLY` can change something. */
const WRITES = /^(?:(?:sed|awk) (?:.* )?(?:-\w*i|--in-place)|(?:find|fd) (?:.* )?-(?:delete|-?exec|x\b))/;

/** The arguments of these are files, never a subcommand. */
const TAKES_FILES = /^(?:mkdir|rmdir|touch|cp|mv|rm|ln|chmod|tee|sed|awk|find|fd|cat|echo|printf|export)$/;
/** These run the script that follows them. */
const INTERPRETER = /^(?:(?:ba|z)?sh|node|tsx|bun|deno|python[\d.]*|ruby|perl|php|pwsh)$/;
/** After one of these it takes another word to say what is done: `npm run build`, `gh pr create`. */
const GROUP = /^(?:\S+ (?:run|exec|compose)|(?:gh|glab|aws|gcloud|az) \S+)$/;

/** What sort of thing a step does, such as `git commit`, or undefined if the step is read-only. */
export const kindOf = ({ words, isLocal, writes, inBackground }: Step): string | undefined => {
  const [program = "", ...args] = words;
  const [first = ""] = args;
  const isScript = INTERPRETER.test(program) && /^[\w./-]+\.\w+$/.test(first);
  const subcommands = args.filter((word, at) => /^[a-z][a-z:_-]*$/.test(word) && !/^-[Cce]$/.test(args[at - 1] ?? ""));
  const [subcommand, next] = isScript ? [baseName(first)] : TAKES_FILES.test(program) ? [] : subcommands;
  const pair = subcommand ? `${program} ${subcommand}` : program;
  const isListed = !isLocal && (program === "" || READ_ONLY.has(program) || READ_ONLY.has(pair));
  if (!isListed || WRITES.test(words.slice(0, 50).join(" ")))
    return next && GROUP.test(pair) ? `${pair} ${next}` : pair;
  return writes.length > 0 ? `${program} > ${writes[0]}`.trim() : inBackground ? `${program} &` : undefined;
};
