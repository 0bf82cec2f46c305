/** A long task at a real session's pace, about thirty times faster, to see how long the agent stands still. */
import { FINAL, history, reading } from "./content.ts";
import { type Exchange, notes, submit } from "./provider.ts";
import { startPi } from "./rpc.ts";
import type { SandboxOptions } from "./sandbox.ts";

const TURN_MS = 220;
export const SUMMARY_MS = 1500;

export const median = (values: ReadonlyArray<number>): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;

/** The time between each reply to the agent and its next request, once Pi has warmed up. */
export const gapsOf = (turns: ReadonlyArray<Exchange>): ReadonlyArray<number> =>
  turns.slice(5).map((turn, index) => turn.startedAt - (turns[index + 4]?.endedAt ?? 0));

export interface Pace {
  /** The longest gap, less an ordinary one. */
  readonly waitMs: number;
  readonly compactions: number;
}

export const pacedTask = async (side: SandboxOptions): Promise<Pace> => {
  await using pi = await startPi({
    ...side,
    window: 200_000,
    session: history(146_000),
    ...reading(60, { delayMs: TURN_MS }),
    summarizer: () => ({ text: notes("scripted draft"), delayMs: SUMMARY_MS }),
    verifier: () => ({ ...submit("scripted verified"), delayMs: SUMMARY_MS }),
  });
  await pi.prompt("Read every file.");
  if ((await pi.answer()) !== FINAL) throw new Error(`The task did not finish: ${pi.notices().join(" ")}`);
  const gaps = gapsOf(pi.provider.by("agent"));
  return { waitMs: Math.max(...gaps) - median(gaps), compactions: pi.compactions().length };
};
