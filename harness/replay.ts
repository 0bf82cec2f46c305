/**
 * Plays a recording through the real Pi, under a prompt cache that expires. The agent says what it said in the
 * recording whatever its context holds, so a replay shows what a policy costs and keeps, but not how a model copes.
 * A background summary takes one turn of the agent's, so that the result does not depend on the machine's speed.
 * Pi warms the cache as it does by default, and pays for that.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import { type Footer, watchFooter } from "./footer.ts";
import { costOf, type Prices, type Tokens } from "./prices.ts";
import { type Exchange, outputOf, type Reply, type Script } from "./provider.ts";
import type { Run, Step } from "./recording.ts";
import { CLOCK_FILE, type Cue, CUES_FILE, PASS } from "./replayExtension.ts";
import { connect } from "./rpc.ts";
import { ROOT, type Sandbox, sandbox, type SandboxOptions } from "./sandbox.ts";
import { scriptedSummary, scriptedVerifier } from "./summaries.ts";
import type { Turn } from "./wire.ts";

export const CACHE_MS = 5 * 60_000;
/** Enough for a run of thousands of turns, or for a real model to write its summaries. */
const GIVE_UP_MS = 60 * 60_000;
const MAX_OUTPUT = 32_000;
/** How often in a row a run that stopped short is told to go on, as its user would. */
const NUDGES = 2;

export interface ReplayOptions extends Pick<
  SandboxOptions,
  "extensions" | "config" | "piSettings" | "summarizer" | "verifier"
> {
  readonly window: number;
  readonly prices: Prices;
  /** How long the cache lasts, for a model whose lifetime Pi does not know and whose cache it therefore never warms. */
  readonly unlistedCacheMs?: number;
  /** Summary requests never hit the agent's cache. */
  readonly unshared?: boolean;
  /** Sees each request that a step answers. */
  readonly onStep?: (step: Step, request: Exchange) => void;
}

export interface Charge extends Tokens {
  readonly role: Exchange["role"] | "warming";
  readonly dollars: number;
  /** The recording's time since its first request, with each pause cut to the cache's lifetime. */
  readonly atMs: number;
}

export interface Replayed {
  /** Every request that was billed, in order. */
  readonly charges: ReadonlyArray<Charge>;
  /** What had been spent after each run and the pause that follows it, summaries not yet used included. */
  readonly stops: ReadonlyArray<number>;
  readonly compactions: ReadonlyArray<CompactionEntry>;
  /** The agent's last request, and the session file that the replay wrote. */
  readonly context: ReadonlyArray<Turn>;
  readonly session: string;
  readonly notices: ReadonlyArray<string>;
}

/** Pi would not go on with the recording, whatever it was told. */
export class Stuck extends Error {}

const replyOf = ({ text, thinking, calls }: Step): Reply => ({
  text,
  ...(thinking && { thinking }),
  calls: calls.map(({ id, name, args }) => [name, args, id]),
});

/** A step's first call takes all the time until the next request. */
const cuesOf = (runs: ReadonlyArray<Run>): ReadonlyArray<Cue> =>
  runs.flatMap(({ steps }) =>
    steps.flatMap(({ calls }, at) =>
      calls.map((call, n) => ({ ...call, takesMs: n === 0 ? (steps[at + 1]?.afterMs ?? 0) : 0 })),
    ),
  );

export const replay = async (runs: ReadonlyArray<Run>, options: ReplayOptions): Promise<Replayed> => {
  const { window, prices, unlistedCacheMs, unshared = false, extensions = [ROOT], onStep } = options;
  const longest = runs.flatMap(({ steps }) => steps).reduce((most, step) => Math.max(most, outputOf(replyOf(step))), 0);
  const explicit = prices.cacheWrite > 0;
  const times = new Map<Exchange, number>();
  const warmings = new Set<Exchange>();
  let atMs = 0;
  let lastPrompt = 0;
  let left: ReadonlyArray<Step> = [];
  let context: ReadonlyArray<Turn> = [];
  let failure: unknown;
  let footer: Footer | undefined;

  /** Notes when a request came. A script that throws ends the replay after the run. */
  const timed =
    (script: Script): Script =>
    async (exchange, index) => {
      times.set(exchange, atMs);
      try {
        return await script(exchange, index);
      } catch (error) {
        failure ??= error;
        return { error: [400, "The script failed."] };
      }
    };

  const agent: Script = async (request) => {
    // Pi warms the cache by sending the last request again, with room for one token.
    if (request.maxOutput === 1 && request.prompt === lastPrompt) {
      warmings.add(request);
      return { nothing: "empty" };
    }
    await footer?.summaryDone();
    const [step, next] = left;
    if (!step) return { text: "Done." };
    // A reply with too little room is cut off, and given again when Pi asks again.
    if (outputOf(replyOf(step)) > request.maxOutput) return replyOf(step);
    onStep?.(step, request);
    [left, context] = [left.slice(1), request.turns];
    lastPrompt = request.prompt;
    atMs += Math.min(CACHE_MS, next?.afterMs ?? 0);
    return replyOf(step);
  };

  const now = (): number => Date.now() + Number(readFileSync(join(box.cwd, CLOCK_FILE), "utf8"));
  await using box: Sandbox = await sandbox({
    ...options,
    extensions: [join(import.meta.dirname, "replayExtension.ts"), ...extensions],
    files: { [CUES_FILE]: cuesOf(runs), [CLOCK_FILE]: "0" },
    piSettings: { cacheWarming: undefined, ...options.piSettings },
    model: {
      cost: prices,
      maxTokens: Math.max(longest, Math.min(MAX_OUTPUT, Math.floor(window / 2))),
      ...(unlistedCacheMs === undefined && { promptCache: { short: CACHE_MS / 1000 } }),
      ...(explicit && { compat: { cacheControlFormat: "anthropic" } }),
    },
    cache: { lifetimeMs: prices.cacheRead > 0 ? (unlistedCacheMs ?? CACHE_MS) : 0, now, explicit, unshared },
    forgetful: true,
    agent: timed(agent),
    summarizer: timed(options.summarizer ?? ((_, index) => ({ text: scriptedSummary(index) }))),
    verifier: timed(options.verifier ?? scriptedVerifier),
  });
  // With none of Pi's own tools, no recorded command can ever run.
  const pi = await connect(box, ["--no-extensions", "--no-builtin-tools"], GIVE_UP_MS);
  const { idle, status } = (footer = watchFooter(pi));

  /** Stops at each timer on the way, so that whatever it starts happens at its own time. */
  const pause = async (ms: number): Promise<void> => {
    for (let [rest, stride] = [ms, 0]; rest > 0; stride = Math.min(rest, Math.max(1, Number(status(PASS))))) {
      rest -= stride;
      await pi.prompt(`/${PASS} ${stride}`);
      await idle();
    }
    atMs += Math.min(CACHE_MS, ms);
  };

  const say = async (prompt: string): Promise<void> => {
    try {
      // The space keeps a prompt that starts with a slash from being taken for a command.
      await pi.prompt(prompt.replace(/^\//, " /"));
    } catch (error) {
      if (!String(error).includes("compaction is in progress")) throw error;
      await idle();
      return say(prompt);
    }
    await idle();
    if (failure) throw failure;
  };

  const charges = (): ReadonlyArray<Charge> =>
    pi.provider.exchanges
      .filter(({ outcome }) => outcome === "answered" || outcome === "starved")
      .map((exchange) => {
        const { prompt, cached, written, output } = exchange;
        const role = warmings.has(exchange) ? "warming" : exchange.role;
        const dollars = costOf(prices, exchange);
        return { role, prompt, cached, written, output, dollars, atMs: times.get(exchange) ?? 0 };
      });

  const stops: Array<number> = [];
  for (const [index, { prompt, steps }] of runs.entries()) {
    left = steps;
    await say(prompt);
    for (let nudges = 0; left.length > 0;) {
      if (nudges === NUDGES) throw new Stuck(`stuck in run ${index + 1} of ${runs.length}`);
      const before = left.length;
      await say("Continue.");
      nudges = left.length < before ? 0 : nudges + 1;
    }
    await pause(runs[index + 1]?.steps[0]?.afterMs ?? 0);
    stops.push(dollarsOf(charges()));
  }
  await pi.quit();
  return {
    charges: charges(),
    stops,
    compactions: pi.compactions(),
    context,
    session: readFileSync(pi.sessionFile, "utf8"),
    notices: [...new Set(pi.notices())],
  };
};

export const dollarsOf = (charges: ReadonlyArray<Charge>): number =>
  charges.reduce((total, { dollars }) => total + dollars, 0);
