/** Drives the real Pi in a pseudo-terminal, through a tmux server of its own. */
import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { poll } from "./rpc.ts";
import { PI, type Sandbox, sandbox, type SandboxOptions } from "./sandbox.ts";

export const hasTmux: boolean = spawnSync("tmux", ["-V"]).status === 0;

export interface Tui extends Sandbox {
  /** What is on screen, with colour codes if asked. */
  readonly screen: (coloured?: boolean) => string;
  readonly sees: (pattern: string | RegExp) => Promise<void>;
  readonly type: (text: string) => void;
  readonly paste: (text: string) => void;
  /** Presses a key, by tmux's name for it. */
  readonly press: (key: string) => void;
  /** Types a line and sends it. */
  readonly enter: (text: string) => Promise<void>;
}

export const startTui = async (
  options: SandboxOptions & { readonly columns?: number; readonly rows?: number },
): Promise<Tui> => {
  const box = await sandbox(options);
  const tmux = (...args: ReadonlyArray<string>): string =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", join(box.home, "tmux"), ...args], { encoding: "utf8" });
  const env = Object.entries({ ...box.env, TERM: "xterm-256color", COLORTERM: "truecolor", LANG: "C.UTF-8" }).map(
    ([name, value]) => `${name}=${value}`,
  );
  tmux(
    "new-session",
    "-d",
    "-x",
    String(options.columns ?? 80),
    "-y",
    String(options.rows ?? 50),
    "-c",
    box.cwd,
    "env",
    "-i",
    ...env,
    PI,
    ...box.args,
  );

  const screen: Tui["screen"] = (coloured) => tmux("capture-pane", "-p", ...(coloured ? ["-e", "-N"] : []));
  const sees: Tui["sees"] = (pattern) =>
    poll(
      () => (typeof pattern === "string" ? screen().includes(pattern) : pattern.test(screen())),
      () => `${pattern} in\n${screen()}`,
    );
  const type: Tui["type"] = (text) => void tmux("send-keys", "-l", text);
  const press: Tui["press"] = (key) => void tmux("send-keys", key);
  await sees(/%\/\d/);
  return {
    ...box,
    screen,
    sees,
    type,
    press,
    paste: (text) => {
      writeFileSync(join(box.home, "clipboard"), text);
      tmux("load-buffer", join(box.home, "clipboard"), ";", "paste-buffer", "-p", "-r");
    },
    enter: async (text) => {
      type(text);
      await sees(text.slice(0, 30));
      press("Enter");
    },
    [Symbol.asyncDispose]: async () => {
      process.kill(Number(tmux("display-message", "-p", "#{pane_pid}")), "SIGKILL");
      await box[Symbol.asyncDispose]();
    },
  };
};
