/** Follows the footer statuses that Pi sends over RPC, to know when the extension is at work in the background. */
import { EventEmitter, once } from "node:events";
import { NAME } from "../src/domain/Names.ts";
import { STARTED } from "./replayExtension.ts";
import type { Line, Rpc } from "./rpc.ts";

export interface Footer {
  readonly status: (key: string) => string | undefined;
  /** Resolves once no summary is being written. */
  readonly summaryDone: () => Promise<void>;
  /** Resolves once Pi can take a prompt, and has nothing under way. */
  readonly idle: () => Promise<void>;
}

/** A job that has asked for nothing in this long is waiting for the agent, so the agent must not wait for it. */
const SILENCE_MS = 5000;

export const watchFooter = (pi: Rpc): Footer => {
  const statuses = new Map<string, string | undefined>();
  let job: "none" | "running" | "ready" = "none";
  let [read, changedAt] = [0, 0];
  const changes = new EventEmitter();

  // `connect` listened first, so `lines` already holds this chunk's.
  pi.child.stdout?.on("data", () => {
    for (; read < pi.lines.length; read++) {
      const { statusKey: key, statusText: text } = pi.lines[read] as Line & { readonly statusKey?: string };
      if (key !== undefined) statuses.set(key, text);
      if (key !== NAME && key !== STARTED) continue;
      const next = !text || text.includes("paused") ? "none" : text.includes("ready") ? "ready" : "running";
      if (next !== job) changedAt = performance.now();
      job = next;
      changes.emit("change");
    }
  });

  /** Waits for the job to leave `state`, until the `deadline`, which may move. */
  const leaves = async (state: typeof job, deadline: () => number): Promise<void> => {
    const isWaiting = (): boolean => job === state && pi.child.exitCode === null && performance.now() < deadline();
    while (isWaiting()) {
      const timer = setTimeout(() => changes.emit("change"), deadline() - performance.now());
      await once(changes, "change");
      clearTimeout(timer);
    }
  };
  const summaryDone: Footer["summaryDone"] = () =>
    leaves("running", () => {
      const request = pi.provider.exchanges.findLast(({ role }) => role !== "agent");
      return Math.max(changedAt, request ? (request.endedAt ?? performance.now()) : 0) + SILENCE_MS;
    });

  const idle: Footer["idle"] = async () => {
    await summaryDone();
    const before = changedAt;
    const [compacted, settled] = [pi.count("compaction_end"), pi.count("agent_settled")];
    const { data } = await pi.send("get_state");
    if (data?.["isCompacting"]) await pi.until(() => pi.count("compaction_end") > compacted);
    else if (data?.["isStreaming"]) await pi.until(() => pi.count("agent_settled") > settled);
    else if (changedAt === before) return;
    return idle();
  };

  return { status: (key) => statuses.get(key), summaryDone, idle };
};
