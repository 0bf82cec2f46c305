/** The facts that code can vouch for, rebuilt from the whole branch each time so that they cannot decay. */
import type { ToolCall } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Schema from "effect/Schema";
import { type Line, said, type Said } from "../session/Branch.ts";
import { callsOf, textOf } from "../session/Messages.ts";
import * as Pins from "../session/Pins.ts";
import { detailsIn } from "../session/Stored.ts";

export interface Failure {
  readonly id: string;
  readonly command: string;
  readonly exitCode: number | undefined;
  readonly output: string;
}

/** Every list is oldest first. */
export interface Ledger {
  readonly pins: ReadonlyArray<string>;
  readonly said: ReadonlyArray<Said>;
  /** Commands whose last run failed. */
  readonly failures: ReadonlyArray<Failure>;
  readonly skills: ReadonlyArray<string>;
  /** Files that were read and never changed. */
  readonly readFiles: ReadonlyArray<string>;
  readonly modifiedFiles: ReadonlyArray<string>;
}

interface Outcome {
  readonly name: string;
  readonly arguments?: ToolCall["arguments"] | undefined;
  readonly failed: boolean;
  readonly output: string;
  readonly exitCode?: number | undefined;
}

const outcomesOf = ({ message }: Line, calls: ReadonlyMap<string, ToolCall>): ReadonlyArray<Outcome> => {
  if (message.role === "bashExecution") {
    const { command, output, exitCode } = message;
    return message.cancelled
      ? []
      : [{ name: "bash", arguments: { command }, failed: Boolean(exitCode), output, exitCode }];
  }
  if (message.role !== "toolResult") return [];
  const nested = (message.nestedCalls?.calls ?? [])
    .filter((call) => call.status !== "unfinished")
    .map((call) => ({
      name: call.name,
      arguments: call.arguments,
      failed: call.status === "error",
      output: call.error ?? "",
    }));
  const own = { name: message.toolName, arguments: calls.get(message.toolCallId)?.arguments, failed: message.isError };
  return [...nested, { ...own, output: message.isError ? textOf(message) : "" }];
};

const hasFileLists = Schema.is(
  Schema.Struct({ readFiles: Schema.Array(Schema.String), modifiedFiles: Schema.Array(Schema.String) }),
);

/** File lists of others' compactions count only for paths that no call on the branch names: Pi's include failed edits. */
const inherited = (branch: ReadonlyArray<SessionEntry>, list: "readFiles" | "modifiedFiles"): ReadonlyArray<string> => {
  const paths = branch.flatMap((entry) =>
    entry.type === "compaction" && hasFileLists(entry.details) && !detailsIn(entry) ? entry.details[list] : [],
  );
  if (paths.length === 0) return [];
  const calls = branch
    .flatMap((entry) => (entry.type === "message" ? [entry.message] : []))
    .flatMap((message): ReadonlyArray<Pick<Outcome, "arguments">> =>
      message.role === "toolResult" ? (message.nestedCalls?.calls ?? []) : callsOf(message),
    );
  const named = new Set(calls.map((call) => call.arguments?.["path"]));
  return paths.filter((path) => !named.has(path));
};

/** Adds `value` as the newest. */
const touch = (set: Set<string>, value: string): void => {
  set.delete(value);
  set.add(value);
};

export const of = (branch: ReadonlyArray<SessionEntry>, lines: ReadonlyArray<Line>): Ledger => {
  const calls = new Map<string, ToolCall>();
  const words: Array<Said> = [];
  const failures = new Map<string, Failure>();
  const skills = new Set<string>();
  const read = new Set(inherited(branch, "readFiles"));
  const modified = new Set(inherited(branch, "modifiedFiles"));

  for (const line of lines) {
    const typed = said(line);
    if (typed) words.push(typed);
    if (typed?.skill) touch(skills, typed.skill);
    for (const call of callsOf(line.message)) calls.set(call.id, call);

    for (const { name, arguments: args, failed, output, exitCode } of outcomesOf(line, calls)) {
      const { command, path } = args ?? {};
      if ((name === "bash" || name === "powershell") && typeof command === "string") {
        const stated = /exited with code (-?\d+)\s*$/.exec(output.slice(-80))?.[1];
        failures.delete(command.trim());
        if (failed)
          failures.set(command.trim(), { id: line.id, command, output, exitCode: stated ? Number(stated) : exitCode });
      } else if (typeof path === "string" && !failed) {
        if (name === "read") touch(/(?:^|[\\/])SKILL\.md$/.test(path) ? skills : read, path);
        if (name === "edit" || name === "write") touch(modified, path);
      }
    }
  }
  return {
    pins: Pins.of(branch),
    said: words,
    failures: [...failures.values()],
    skills: [...skills],
    readFiles: [...read].filter((path) => !modified.has(path)),
    modifiedFiles: [...modified],
  };
};
