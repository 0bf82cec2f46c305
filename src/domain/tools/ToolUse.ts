/** A call together with its result, whether the model, another tool or the user (with `!`) made it. */
import type { ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import * as Predicate from "effect/Predicate";
import type { HistoryMessage } from "../session/Branch.ts";
import { callsOf, textOf } from "../session/Messages.ts";

type Fields = Readonly<Record<string, unknown>>;

export interface ToolUse {
  /** The id of the entry that holds the result. */
  readonly id: string;
  /** The index of that entry among the lines. */
  readonly at: number;
  /** The reply that made the call, if there is one. */
  readonly caller?: HistoryMessage | undefined;
  readonly tool: string;
  /** A script's calls come just before the call that ran the script, and share its id. */
  readonly by: "agent" | "script" | "user";
  readonly args: Fields;
  readonly details: Fields;
  /** Pi records no output for a script's call that succeeded. */
  readonly output: string;
  readonly failed: boolean;
  readonly exitCode: number | undefined;
}

const fieldsOf = (value: unknown): Fields => (Predicate.isObject(value) ? value : {});

/** How Pi ends the output of a command that failed. */
export const EXIT_STATUS = /exited with code (-?\d+)\s*$/;

const ending = (
  output: string,
  isError: boolean,
  given?: unknown,
): Pick<ToolUse, "details" | "output" | "failed" | "exitCode"> => {
  const details = fieldsOf(given);
  const stated = isError ? EXIT_STATUS.exec(output.slice(-80))?.[1] : undefined;
  const exitCode = [stated && Number(stated), details["exitCode"], details["exit_code"]].find(Predicate.isNumber);
  // Many extensions report a failure in `details` and leave `isError` unset.
  const failed = isError || Boolean(exitCode) || Boolean(details["error"]) || details["success"] === false;
  return { details, output, failed, exitCode };
};

export const of = (call: ToolCall | undefined, result: ToolResultMessage, id: string = ""): ToolUse => ({
  id,
  at: 0,
  tool: result.toolName,
  by: "agent",
  args: fieldsOf(call?.arguments),
  ...ending(textOf(result), result.isError, result.details),
});

/** Every finished call in `lines` that `isWanted` accepts, oldest first. */
export const allIn = (
  lines: ReadonlyArray<HistoryMessage>,
  isWanted: (tool: string, args: Fields, at: number) => boolean = () => true,
): ReadonlyArray<ToolUse> => {
  // Some providers give every call the same id, so a result is looked up only in the reply before it.
  let caller: HistoryMessage | undefined;
  let calls: ReadonlyArray<ToolCall> = [];
  const uses: Array<ToolUse> = [];
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at]!;
    const { id, message } = line;
    if (message.role === "assistant") [caller, calls] = [line, callsOf(message)];
    if (message.role === "bashExecution" && isWanted("bash", {}, at)) {
      const { command, output, exitCode, cancelled } = message;
      const ended = ending(cancelled ? `${output}\nCommand aborted` : output, cancelled, { exitCode });
      uses.push({ id, at, tool: "bash", by: "user", args: { command }, ...ended });
    }
    if (message.role !== "toolResult") continue;
    const call = calls.findLast((each) => each.id === message.toolCallId);
    for (const { name: tool, arguments: given, status, error = "" } of message.nestedCalls?.calls ?? []) {
      const args = fieldsOf(given);
      if (status !== "unfinished" && isWanted(tool, args, at))
        uses.push({ id, at, caller: call && caller, tool, by: "script", args, ...ending(error, status === "error") });
    }
    if (isWanted(message.toolName, fieldsOf(call?.arguments), at))
      uses.push(Object.assign(of(call, message, id), { at, caller: call && caller }));
  }
  return uses;
};
