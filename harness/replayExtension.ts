/** Loaded into Pi on both sides of a replay. Tools give their recorded results and run nothing, and time passes on demand. */
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { NAME } from "../src/domain/Names.ts";
import type { RecordedCall } from "./recording.ts";

/** The file in Pi's working folder that holds a `Cue` for each call. */
export const CUES_FILE = "cues.json";
export type Cue = RecordedCall & { readonly takesMs: number };

/** The file in the same folder that says how far the clock has been moved, so that the provider keeps the same time. */
export const CLOCK_FILE = "clock";

/** `/pass MS` moves the clock, then sets the footer status of the same name to the time until the next timer. */
export const PASS = "pass";
/** A footer status that is set the moment a summary starts, which is earlier than the extension's own. */
export const STARTED = "summary-started";

/** Shorter timers belong to work in progress, and run in real time. */
const LONG_TIMER_MS = 10_000;
/** Timers fire during a tool only if it takes long enough for Pi to warm the cache. A quicker one must not time a summary out. */
const SLOW_TOOL_MS = 4 * 60_000;
/** How often, and how many times at most, the session is looked at for the record of a warming request. */
const [POLL_MS, POLLS] = [2, 15_000];

interface Clock {
  readonly skip: (ms: number) => void;
  /** Fires the long timers that are due. */
  readonly fire: () => void;
  readonly untilNextTimer: () => number;
}

const virtualClock = (): Clock => {
  const real = { now: Date.now, setTimeout, clearTimeout };
  const timers = new Map<unknown, { readonly dueAt: number; readonly run: () => void }>();
  let skipped = 0;
  Date.now = () => real.now() + skipped;
  globalThis.Date = new Proxy(Date, {
    construct: (target, args, self) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], self),
  });
  globalThis.clearTimeout = (timer) => {
    timers.delete(timer);
    real.clearTimeout(timer);
  };
  globalThis.setTimeout = new Proxy(setTimeout, {
    apply: (_target, _self, [callback, ms, ...args]) => {
      if (!(ms >= LONG_TIMER_MS)) return real.setTimeout(callback, ms, ...args);
      const run = (): void => {
        clearTimeout(timer);
        callback(...args);
      };
      const timer = real.setTimeout(run, ms);
      timers.set(timer, { dueAt: Date.now() + ms, run });
      return timer;
    },
  });
  return {
    skip: (ms) => {
      skipped += ms;
      // The provider may read the file at any moment, and must never find it half written.
      writeFileSync(`${CLOCK_FILE}.new`, String(skipped));
      renameSync(`${CLOCK_FILE}.new`, CLOCK_FILE);
    },
    fire: () => {
      for (const { dueAt, run } of timers.values()) if (dueAt <= Date.now()) run();
    },
    untilNextTimer: () => Math.min(...timers.values().map(({ dueAt }) => dueAt - Date.now())),
  };
};

export default (pi: ExtensionAPI): void => {
  const clock = virtualClock();
  const cues = new Map((JSON.parse(readFileSync(CUES_FILE, "utf8")) as Array<Cue>).map((cue) => [cue.id, cue]));

  let isWarming = false;
  pi.on("cache_warming_decision", ({ action }) => void (isWarming = action === "warm"));

  /** Moves the clock, lets Pi finish a warming request if one falls due, and returns the time until the next timer. */
  const pass = async (ms: number, { sessionManager }: ExtensionContext): Promise<number> => {
    const warmed = (): number =>
      sessionManager.getEntries().filter((entry) => entry.type === "usage" && entry.kind === "cache_warm").length;
    const before = warmed();
    isWarming = false;
    clock.skip(ms);
    clock.fire();
    await delay(0);
    const isWaiting = (): boolean => isWarming && warmed() === before;
    for (let polls = 0; polls < POLLS && isWaiting(); polls++) await delay(POLL_MS);
    return clock.untilNextTimer();
  };

  const work = async (ms: number, ctx: ExtensionContext): Promise<void> => {
    if (ms < SLOW_TOOL_MS) return clock.skip(ms);
    for (let [rest, stride] = [ms, 0]; rest > 0;) {
      rest -= stride;
      stride = Math.min(rest, Math.max(1, await pass(stride, ctx)));
    }
  };

  for (const name of new Set(cues.values().map((cue) => cue.name))) {
    pi.registerTool({
      name,
      label: name,
      description: `Runs ${name}.`,
      parameters: Type.Object({}, { additionalProperties: true }),
      execute: async (id, _args, _signal, _onUpdate, ctx) => {
        const { result = "", isError = true, takesMs = 0 } = cues.get(id) ?? {};
        await work(takesMs, ctx);
        if (isError) throw new Error(result);
        return { content: [{ type: "text", text: result }], details: undefined };
      },
    });
  }
  pi.registerCommand(PASS, {
    description: "Move the clock forward",
    handler: async (ms, ctx) => ctx.ui.setStatus(PASS, String(await pass(Number(ms), ctx))),
  });
  pi.on("session_start", (_, ctx) => void pi.events.on(`${NAME}:start`, () => ctx.ui.setStatus(STARTED, "started")));
};
