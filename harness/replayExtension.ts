/** Loaded into Pi on both sides of a replay. Tools give their recorded results and run nothing, and time passes on demand. */
import { readFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { NAME } from "../src/domain/Names.ts";
import type { RecordedCall } from "./recording.ts";

/** The file in Pi's working folder that holds a `Cue` for each call. */
export const CUES_FILE = "cues.json";
export type Cue = RecordedCall & { readonly takesMs: number };

/** `/pass MS` moves the clock, then sets the footer status of the same name to the time until the next timer. */
export const PASS = "pass";
/** A footer status that is set the moment a summary starts, which is earlier than the extension's own. */
export const STARTED = "summary-started";

/** Shorter timers belong to work in progress, and run in real time. */
const LONG_TIMER_MS = 10_000;

interface Clock {
  readonly skip: (ms: number) => void;
  /** Fires the long timers that are due, and returns the time until the next. */
  readonly fire: () => number;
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
    skip: (ms) => void (skipped += ms),
    fire: () => {
      for (const { dueAt, run } of timers.values()) if (dueAt <= Date.now()) run();
      return Math.min(...timers.values().map(({ dueAt }) => dueAt - Date.now()));
    },
  };
};

export default (pi: ExtensionAPI): void => {
  const clock = virtualClock();
  const cues = new Map((JSON.parse(readFileSync(CUES_FILE, "utf8")) as Array<Cue>).map((cue) => [cue.id, cue]));

  for (const name of new Set(cues.values().map((cue) => cue.name))) {
    pi.registerTool({
      name,
      label: name,
      description: `Runs ${name}.`,
      parameters: Type.Object({}, { additionalProperties: true }),
      execute: async (id) => {
        const { result = "", isError = true, takesMs = 0 } = cues.get(id) ?? {};
        clock.skip(takesMs);
        if (isError) throw new Error(result);
        return { content: [{ type: "text", text: result }], details: undefined };
      },
    });
  }
  pi.registerCommand(PASS, {
    description: "Move the clock forward",
    handler: async (ms, ctx) => {
      clock.skip(Number(ms));
      ctx.ui.setStatus(PASS, String(clock.fire()));
    },
  });
  pi.on("session_start", (_, ctx) => void pi.events.on(`${NAME}:start`, () => ctx.ui.setStatus(STARTED, "started")));
};
