/** What kind of command a step is, and when two steps are runs of the same thing. */
import { baseName, type Step } from "./Shell.ts";

const oneOf = (names: string): ReadonlySet<string | undefined> => new Set(names.split(/\s+/));

/** These answer "no" with exit code 1. */
const SEARCHES = oneOf("grep egrep fgrep zgrep rg ag ack diff cmp test [ [[ which command type pgrep pidof lsof");
/** Looking around and housekeeping. The agent deals with such a failure at once, and seldom by running it again. */
const INCIDENTAL = oneOf(`cd pushd popd pwd export set unset source . for echo printf true false exit sleep wait disown
  ls cat head tail less wc sort uniq cut tr tee sed awk jq find fd tree stat file du df date readlink realpath printenv
  mkdir rmdir cp mv rm ln touch chmod open ps ss netstat kill pkill killall fuser curl wget ping nc dig
  Get-Content Get-ChildItem Select-String Test-Path`);
const GIT_INCIDENTAL = oneOf(`add status diff log show grep blame branch config remote ls-files rev-parse describe
  check-ignore merge-base cat-file stash checkout switch restore mv rm`);
const INTERPRETER = /^(?:node|tsx|ts-node|bun|deno|python|ruby|perl|php)$/;

const TESTS = /^(?:vitest|jest|mocha|ava|pytest|unittest|rspec|phpunit)$/;
const TYPES = /^(?:tsc|tsgo|vue-tsc|mypy|pyright)$/;
const LINTS = /^(?:eslint|oxlint|biome|prettier|ruff|flake8)$/;
const CHECK_WORD = /(?:^|[ :_-])(?:tests?|e2e|(?:type)?check|lint|build|compile|verify|clippy|vet)(?:$|[ :._-])/;
const SCRIPT_RUNNER = /^(?:npm|make|just)$/;

/** Enough words to tell commands apart. */
const MAX_WORDS = 12;
const SELECTS_TESTS = /^--(?:grep|filter|test-?name-?pattern|workspace|project)=/i;

/** The program and what it works on, without options: `pnpm run test --silent` gives `npm test`. */
const nameOf = ({ words: [program = "", ...args] }: Step): ReadonlyArray<string> => {
  const runner = program.replace(/^(?:pnpm|yarn|bun)$/, "npm").replace(/^(python|pip)[\d.]+$/, "$1");
  const operands = args
    .filter((_, at) => program !== "git" || !/^-[cC]$/.test(args[at - 1] ?? ""))
    .filter((arg) => SELECTS_TESTS.test(arg) || !/^(?:-|\d+$|\.$|\.\/\.\.\.$)/.test(arg))
    .map((arg) => arg.replace(/^\.\//, ""));
  if ((runner === "npm" || runner === "vitest") && /^run(?:-script)?$/.test(operands[0] ?? "")) operands.shift();
  if (operands.length > 1 && operands[0] === "clean") operands.shift();
  if (runner === "npm" && operands[0] === "t") operands[0] = "test";
  if (runner === "npm" && /^(?:i|ci|add)$/.test(operands[0] ?? "")) operands[0] = "install";
  return [runner, ...operands].slice(0, MAX_WORDS);
};

export const isSearch = ([program, ...args]: ReadonlyArray<string>): boolean =>
  SEARCHES.has(program) || (program === "git" && (args[0] === "grep" || args[0] === "diff"));

/** Whether a failure of the step says something lasting about the project. */
export const matters = (step: Step): boolean => {
  const [program = "", operand] = nameOf(step);
  const args = step.words.slice(1);
  const isInline = operand === undefined || /^(?:-[cepr]?|--eval|eval)$/.test(args[0] ?? "") || args.includes("-e");
  return !(
    program === "" ||
    SEARCHES.has(program) ||
    INCIDENTAL.has(program) ||
    (program === "git" && GIT_INCIDENTAL.has(operand)) ||
    (program === "npm" && /^(?:ls|list|view|info|why|outdated)$/.test(operand ?? "")) ||
    (INTERPRETER.test(program) && !args.includes("--test") && (isInline || operand?.startsWith("/tmp/"))) ||
    args.some((arg) => arg === "--help" || arg === "--version")
  );
};

export const isTestRun = (step: Step): boolean => {
  const [program = "", operand = ""] = nameOf(step);
  return TESTS.test(program) || /^(?:test|e2e)/.test(operand) || step.words.includes("--test");
};

/** Tests, builds and linters: commands that are run again until they pass. */
export const isCheck = (step: Step): boolean => {
  const [program = "", operand = ""] = nameOf(step);
  return (
    isTestRun(step) ||
    [TYPES, LINTS, /^make$/].some((pattern) => pattern.test(program)) ||
    CHECK_WORD.test(`${program} ${operand}`)
  );
};

/** The word by which output would mention the step: its script or target, or else its program. */
export const labelOf = (step: Step): string => {
  const [program = "", operand = program] = nameOf(step);
  return SCRIPT_RUNNER.test(program) || program === "git" ? operand : program;
};

/** A check is told apart by all that it names, since a part can pass while the whole fails. Others get corrected arguments. */
const identityOf = (step: Step): ReadonlyArray<string> => nameOf(step).slice(0, isCheck(step) ? MAX_WORDS : 2);

const scriptsThatRun = (program: string): ReadonlyArray<string> => {
  if (TESTS.test(program)) return ["test"];
  if (TYPES.test(program)) return ["check", "typecheck", "build"];
  return LINTS.test(program) ? ["check", "lint"] : [];
};

const keys = (names: ReadonlyArray<string>, places: ReadonlyArray<string>): ReadonlyArray<string> =>
  names.flatMap((name) => places.map((place) => `${place}\n${name}`));

const [ANYWHERE, ABSOLUTE] = ["/anywhere", "/absolute"];

/** What a run of the step is known by. It replaces an earlier run whose `replacedBy` has one of these keys. */
export const keysOf = (step: Step): ReadonlyArray<string> =>
  keys(
    [identityOf(step).join(" ")],
    [ANYWHERE, baseName(step.folder), ...(/^[/~]/.test(step.folder) ? [ABSOLUTE] : [])],
  );

/**
 * The keys of the same command, of one that covers more, and of the scripts that usually run it, in the same folder or
 * one above. The session's own folder is not on the branch, so any absolute folder could be it.
 */
export const replacedBy = (step: Step): ReadonlyArray<string> => {
  const identity = identityOf(step);
  const [program = ""] = identity;
  const scripts = scriptsThatRun(program);
  const shortest = scripts.length > 0 ? 1 : Math.min(2, identity.length);
  const names = [
    ...identity.map((_, at) => identity.slice(0, at + 1).join(" ")).slice(shortest - 1),
    ...scripts.flatMap((script) => [`npm ${script}`, `make ${script}`]),
  ];
  if (step.folder === "") return keys(names, [ANYWHERE]);
  return keys(names, [
    "",
    ...step.folder.split("/").slice(-MAX_WORDS),
    ...(/^[/~]/.test(step.folder) ? [] : [ABSOLUTE]),
  ]);
};
