/** What a command line runs, without its dress: `cd`, variables, redirections and wrappers such as `timeout`. */
import { tokensOf } from "./ShellTokens.ts";

/** One pipeline. */
export interface Step {
  /** The first program, without its folder, and its arguments. */
  readonly words: ReadonlyArray<string>;
  /** The programs that its output is piped through. */
  readonly filters: ReadonlyArray<ReadonlyArray<string>>;
  readonly wrappers: ReadonlyArray<string>;
  /** Where earlier `cd`s led, or "" for the session's folder. */
  readonly folder: string;
  /** The operator after it: `&&`, `||`, `&` or `;`. */
  readonly end: string;
  readonly source: string;
}

const WRAPPER =
  /^(?:sudo|env|time|g?timeout|nice|nohup|setsid|exec|stdbuf|xargs|cross-env|npx|bunx|uvx|if|then|elif|else|do|while|until|[{!])$/;
const RUNNER = /^(?:(?:npm|pnpm|yarn|bundle) (?:exec|dlx)|(?:uv|poetry|pipenv) run|python[\d.]* -m)$/;
const ASSIGNMENT = /^[A-Za-z_]\w*=/;
const MAX_FOLDER_CHARS = 300;
const MAX_SHELL_DEPTH = 2;

export const baseName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

const unwrapped = (all: ReadonlyArray<string>): Pick<Step, "words" | "wrappers"> => {
  let at = 0;
  for (; at < all.length; at++) {
    const word = all[at] ?? "";
    if (RUNNER.test(`${baseName(word)} ${all[at + 1]}`)) at++;
    else if (!WRAPPER.test(word) && !ASSIGNMENT.test(word) && !(at > 0 && /^(?:-|[\d.]+[smh]?$)/.test(word))) break;
  }
  return {
    wrappers: all.slice(0, at),
    words: all.slice(at).map((word, index) => (index === 0 ? baseName(word) : word)),
  };
};

const moved = (folder: string, to: string): string => {
  const parts: Array<string> = [];
  for (const part of (/^[/~]/.test(to) || folder === "" ? to : `${folder}/${to}`).split("/"))
    if (part === ".." && parts.length > 0) parts.pop();
    else if (part !== "." && (part !== "" || parts.length === 0)) parts.push(part);
  return parts.join("/").slice(-MAX_FOLDER_CHARS);
};

export const stepsOf = (line: string, start: string = "", depth: number = 0): ReadonlyArray<Step> => {
  const pipelines: Array<{ commands: Array<Array<string>>; folder: string; end: string; from: number; to: number }> =
    [];
  const outerFolders: Array<string> = [];
  let folder = start;
  let command: Array<string> | undefined;
  let [isPiped, isTarget] = [false, false];

  for (const { kind, text, from, to } of tokensOf(line)) {
    const last = pipelines.at(-1);
    if (kind === "operator") {
      if (command?.[0] === "cd" || command?.[0] === "pushd") folder = moved(folder, command[1] ?? "~");
      if (text === "(") outerFolders.push(folder);
      else if (text === ")") folder = outerFolders.pop() ?? folder;
      else if (text === "|" || text === "|&") isPiped = true;
      else if (last?.end === ";" && text !== "\n") last.end = text;
      [command, isTarget] = [undefined, false];
    } else if (kind === "redirect" || isTarget) {
      isTarget = kind === "redirect";
      if (last) last.to = to;
    } else if (command || !/^(?:\}|done|fi)$/.test(text)) {
      if (!command && !isPiped) pipelines.push({ commands: [], folder, end: ";", from, to });
      const pipeline = pipelines.at(-1);
      if (!command) pipeline?.commands.push((command = []));
      command?.push(text);
      if (pipeline) pipeline.to = to;
      isPiped = false;
    }
  }

  return pipelines.flatMap(({ commands: [first = [], ...rest], folder: where, end, from, to }) => {
    const { words, wrappers } = unwrapped(first);
    const filters = rest.map((each) => unwrapped(each).words);
    const step = { words, wrappers, filters, folder: where, end, source: line.slice(from, to) };
    const [program = "", flag = "", script = ""] = words;
    if (!/^(?:ba|z)?sh$/.test(program) || flag === "") return [step];
    if (!flag.startsWith("-")) return [{ ...step, words: [baseName(flag), ...words.slice(2)] }];
    if (!flag.endsWith("c") || depth >= MAX_SHELL_DEPTH) return [step];
    return stepsOf(script, where, depth + 1).map((inner, index, { length }) =>
      index < length - 1 || inner.end === "&"
        ? inner
        : { ...step, ...inner, end, wrappers, filters: [...inner.filters, ...filters] },
    );
  });
};
