/** The shell commands that leave something running, and those that stop it. */
import type { Step } from "./Shell.ts";

/** Who keeps a job running. Only a command of the same kind, or a `kill`, can stop it. */
export type Keeper = "shell" | "tmux" | "screen" | "docker" | "compose" | "pm2" | "tool";

export interface Stop {
  readonly keeper: Keeper;
  /** Pids, ports, names and patterns. None means all of the keeper's jobs. */
  readonly targets: ReadonlyArray<string>;
}

const MAX_CHARS = 1000;

/** The names and numbers in `text`, which is how a job and a command that stops it are matched. */
export const handlesIn = (text: string): ReadonlyArray<string> =>
  text
    .slice(0, MAX_CHARS)
    .toLowerCase()
    .match(/\w(?:[\w.-]*\w)?/g) ?? [];

const lineOf = (words: ReadonlyArray<string>): string =>
  words
    .join(" ")
    .slice(0, MAX_CHARS)
    .replace(/^podman/, "docker")
    .replace(/^docker-compose/, "docker compose")
    .replace(/^docker container/, "docker");

const STARTS: ReadonlyArray<readonly [Keeper, RegExp]> = [
  ["compose", /^docker compose (?=.*\bup\b).* (?:-d|--detach|--wait)(?: |$)/],
  ["docker", /^docker (?:start |run (?:-\S+ (?:[^-\s]\S* )?)*(?:-[it]{0,2}d[it]{0,2}|--detach) )/],
  ["tmux", /^tmux (?=(?:.* )?new(?:-session)? ).* -[A-Za-z]{0,3}d[A-Za-z]{0,3}(?: |$)/],
  ["screen", /^screen (?:.* )?-(?:[A-Za-z]{0,3}dm|d -m)/],
  ["pm2", /^pm2 start /],
];

/** `nohup` alone does not count, because the shell still waits for it. Nor does a job that `timeout` will end. */
export const keeperOf = ({ words, wrappers, end }: Step): Keeper | undefined => {
  if (words.length === 0 || wrappers.some((word) => word.endsWith("timeout"))) return undefined;
  const line = lineOf(words);
  const keeper = STARTS.find(([, pattern]) => pattern.test(line))?.[0];
  return keeper ?? (end === "&" || wrappers.includes("setsid") || words[0] === "Start-Process" ? "shell" : undefined);
};

/** Each pattern captures the part of the command that names its targets. */
const STOPS: ReadonlyArray<readonly [Keeper, RegExp]> = [
  ["compose", /^docker compose (?:.* )?(?:down|stop|kill)\b(.*)/],
  ["docker", /^docker (?:stop|kill|rm|wait) (?:\$\(docker ps -a?q\)|(.*))/],
  ["tmux", /^tmux (?:.* )?kill-(?:server|session|window|pane)(.*)/],
  ["screen", /^screen (?=.*-X\S* (?:\S+ )?(?:quit|kill))(.*)/],
  ["pm2", /^pm2 (?:kill|(?:stop|delete|del) (?:all$|(.*)))/],
  ["shell", /^(?:kill|pkill|killall|kill-port|taskkill|Stop-Process|fuser(?=.* -k))(?: |$)(.*)/],
];

/** The words around a target that are not one. */
const FILLER = /^(?:cat|lsof|pgrep|pidof|ps|aux|ef|grep|awk|print|head|jobs|tcp|tmp|dev|null|quit|kill|listen|\d)$/;

export const stopIn = ({ words, filters }: Step): Stop | undefined => {
  // In `lsof -ti:3000 | xargs kill`, the targets are named before the pipe.
  const isFed = filters.at(-1)?.[0] === "kill";
  const line = lineOf(isFed ? ["kill", ...words, ...filters.slice(0, -1).flat()] : words);
  if (/^p?kill (?:-s )?-?(?:0|l|(?:SIG)?(?:HUP|USR\d|CONT|STOP))\b/.test(line)) return undefined;
  for (const [keeper, pattern] of STOPS) {
    const found = pattern.exec(line);
    if (!found) continue;
    const named = (found[1] ?? "").replace(/ ?\d?>\S+|(?:^| )-{1,2}[A-Za-z][\w-]*/g, " ");
    const isPattern = /^(?:pkill|killall)/.test(line);
    return { keeper, targets: handlesIn(named).filter((word) => !FILLER.test(word) || (isPattern && word === "dev")) };
  }
  return undefined;
};
