/** Arguments and session files for the demo and the benchmark. A user's mistake ends in a message, not a stack trace. */
import { readFileSync } from "node:fs";
import { getSystemErrorMessage, parseArgs, type ParseArgsOptionsConfig } from "node:util";
import { parseSessionEntries } from "@earendil-works/pi-coding-agent";
import { recordingOf } from "../harness/recording.ts";

export const refuse = (message: string): never => {
  console.error(message);
  return process.exit(2);
};

/** An error's message. For one of the file system's, only its cause in words. */
export const reasonOf = (error: unknown): string => {
  const { errno, message = String(error) } = error as NodeJS.ErrnoException;
  return errno === undefined ? message : getSystemErrorMessage(errno);
};

/** The result of `act`, which reads or writes the file at `path`. */
export const withFile = <A>(path: string, act: () => A): A => {
  try {
    return act();
  } catch (error) {
    const isFolder = (error as NodeJS.ErrnoException).code === "EISDIR";
    return refuse(`${path}: ${isFolder ? "this is a folder, not a file" : reasonOf(error)}.`);
  }
};

export const readText = (path: string): string => new TextDecoder().decode(readFileSync(path));

export const parseCommand = <Options extends ParseArgsOptionsConfig>(
  usage: string,
  options: Options,
): ReturnType<typeof parseArgs<{ options: Options; allowPositionals: true }>> => {
  if (process.argv.includes("--help") || process.argv.includes("-h")) {
    console.log(usage);
    process.exit(0);
  }
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return refuse(`${reasonOf(error).split(/\.\s/)[0]}.\n\n${usage}`);
  }
};

/** The values of a flag that may be repeated, or be given a list with commas. */
export const listOf = (values: ReadonlyArray<string> | undefined): ReadonlyArray<string> | undefined =>
  values && [...new Set(values.flatMap((value) => value.split(",")))];

export const oneOf = <Name extends string>(noun: string, choices: Record<Name, unknown>, name: string): Name =>
  Object.hasOwn(choices, name)
    ? (name as Name)
    : refuse(`There is no ${noun} "${name}". Use one of ${Object.keys(choices).join(", ")}.`);

export const windowOf = (text: string): number => {
  const [, digits, unit = ""] = /^(\d+(?:\.\d+)?)([km]?)$/.exec(text.toLowerCase()) ?? [];
  const tokens = Math.round(Number(digits) * ({ k: 1e3, m: 1e6 }[unit] ?? 1));
  return tokens >= 16_000 && tokens <= 1e8
    ? tokens
    : refuse(`"${text}" is no window. Give a size from 16k to 100M tokens, such as 200k, 1M or 131072.`);
};

/** The text of a session file that has something to replay. */
export const readSession = (path: string): string =>
  withFile(path, () => {
    const session = readText(path);
    if (session.trim() === "") throw new Error("the file is empty");
    if (parseSessionEntries(session)[0]?.type !== "session")
      throw new Error("this is not a Pi session. Pi keeps those under ~/.pi/agent/sessions");
    let replies: number;
    try {
      replies = recordingOf(session).replies.length;
    } catch (cause) {
      throw new Error("the session has an entry that is not in Pi's format", { cause });
    }
    if (replies === 0) throw new Error("the session has no finished reply from a model, so there is nothing to replay");
    return session;
  });
