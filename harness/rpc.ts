/** Drives the real Pi over RPC. */
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { type Sandbox, sandbox, type SandboxOptions } from "./sandbox.ts";

/** One line of Pi's output, with the fields that are read here. */
export interface Line {
  readonly type: string;
  readonly id?: string;
  readonly success?: boolean;
  readonly error?: string;
  readonly errorMessage?: string;
  readonly data?: Readonly<Record<string, unknown>>;
  readonly method?: string;
  readonly message?: unknown;
  readonly statusText?: string;
}

export interface Rpc extends Sandbox {
  readonly child: ChildProcess;
  readonly lines: ReadonlyArray<Line>;
  readonly count: (type: string) => number;
  readonly notices: () => ReadonlyArray<string>;
  readonly send: (type: string, fields?: object) => Promise<Line>;
  readonly until: (condition: () => unknown) => Promise<void>;
  /** Sends a prompt or a slash command, and waits for the run that it starts, if any. */
  readonly prompt: (message: string, images?: ReadonlyArray<object>) => Promise<void>;
  /** The text of the last message, if that is a finished reply. */
  readonly answer: () => Promise<string | undefined>;
  /** Closes Pi's input, and returns its exit code. */
  readonly quit: () => Promise<number | null>;
}

/** Only so that a hang ends with a message. Nothing asserts on how long a step takes. */
const GIVE_UP_MS = 90_000;

export const poll = async (
  condition: () => unknown,
  describe: () => string,
  giveUpMs: number = GIVE_UP_MS,
): Promise<void> => {
  const deadline = Date.now() + giveUpMs;
  while (!condition()) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${String(condition)}\n${describe()}`);
    await delay(5);
  }
};

export const connect = async (box: Sandbox, args: ReadonlyArray<string> = [], giveUpMs?: number): Promise<Rpc> => {
  const child = box.launch("--mode", "rpc", ...args);
  const closed = once(child, "close");
  const lines: Array<Line> = [];
  let [partial, stderr, sent] = ["", "", 0];
  child.stdin.on("error", () => {});
  child.stderr.on("data", (chunk) => (stderr += chunk));
  // Not `readline`, which also breaks lines at U+2028 inside JSON strings.
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    const whole = chunk.split("\n");
    whole[0] = partial + whole[0];
    partial = whole.pop() ?? "";
    lines.push(...whole.map((line) => JSON.parse(line) as Line).filter(({ type }) => type !== "message_update"));
  });

  const count: Rpc["count"] = (type) => lines.filter((line) => line.type === type).length;
  const notices: Rpc["notices"] = () =>
    lines.filter(({ method }) => method === "notify").map(({ message }) => String(message));
  const until: Rpc["until"] = async (condition) => {
    await poll(
      () => condition() || child.exitCode !== null,
      () => `${String(condition)}\n${notices().join("\n")}\n${stderr}`,
      giveUpMs,
    );
    if (!condition()) throw new Error(`Pi exited with code ${child.exitCode}: ${stderr}`);
  };
  const send: Rpc["send"] = async (type, fields) => {
    const id = String(sent++);
    const response = (): Line | undefined => lines.findLast((line) => line.type === "response" && line.id === id);
    child.stdin.write(`${JSON.stringify({ id, type, ...fields })}\n`);
    await until(response);
    return response() as Line;
  };

  await send("get_state");
  return {
    ...box,
    child,
    lines,
    count,
    notices,
    send,
    until,
    prompt: async (message, images) => {
      const settled = count("agent_settled");
      const { success, error } = await send("prompt", { message, images });
      if (!success) throw new Error(`Pi refused the prompt: ${error}`);
      if (!message.startsWith("/")) await until(() => count("agent_settled") > settled);
    },
    answer: async () => {
      const messages = (await send("get_messages")).data?.["messages"] as ReadonlyArray<{
        stopReason?: string;
        content: ReadonlyArray<{ text?: string }>;
      }>;
      const last = messages.at(-1);
      return last?.stopReason === "stop" ? last.content.map((block) => block.text ?? "").join("") : undefined;
    },
    quit: async () => {
      child.stdin.end();
      return (await closed)[0] as number | null;
    },
  };
};

export const startPi = async (options?: SandboxOptions, ...args: ReadonlyArray<string>): Promise<Rpc> =>
  connect(await sandbox(options), args);
