/** The settings' types, defaults and resolution for one model. Start-up uses this, so it must not load Effect. */
import type * as Schemas from "./Schemas.ts";

export type Threshold = Schemas.Threshold;
/** The keys that can be set for all models, or for one. */
export type Overrides = typeof Schemas.Overrides.Type;
export type File = typeof Schemas.File.Type;

/** How far a search goes: through this session and those that it was handed off from, or the whole project. */
export type Reach = NonNullable<Overrides["recall"]>;

/** The keys that have no default. */
type Optional =
  | "summaryThinking"
  | "maxRetainedTokens"
  | "resumeMessage"
  | "instructions"
  | "requestTimeoutMs"
  | "totalTimeoutMs";

export interface Config extends Required<Omit<Overrides, Optional>>, Pick<Overrides, Optional> {
  readonly retry: Required<typeof Schemas.Retry.Type>;
  readonly overflowRetry: Required<typeof Schemas.OverflowRetry.Type>;
}

export const defaults: Config = {
  enabled: true,
  compactAt: "auto",
  mode: "auto",
  summarizer: "verified",
  summaryModels: [],
  redactSecrets: true,
  trimOldResults: false,
  recall: "session",
  keepRecentMessages: 10,
  maxVerbatimUserChars: 32_000,
  maxTurns: 50,
  maxRuntimeMs: 180_000,
  graceTimeMs: 60_000,
  stallTimeoutMs: 900_000,
  retry: { maxRetries: 3, baseDelayMs: 2000, factor: 2, maxDelayMs: 60_000, jitter: true },
  overflowRetry: { maxRetries: 6, shrinkFactor: 0.6 },
  resume: "interrupted",
  maxConsecutive: 3,
};

/** `top` laid over `base`, key by key, also inside the two schedules. */
export const overlay = <Base extends Overrides>(base: Base, top: Overrides): Base => ({
  ...base,
  ...top,
  ...(top.retry && { retry: { ...base.retry, ...top.retry } }),
  ...(top.overflowRetry && { overflowRetry: { ...base.overflowRetry, ...top.overflowRetry } }),
});

/** An entry under `models`, with the shorthand `false` expanded to `{ enabled: false }`. */
export const spelledOut = (entry: Overrides | false): Overrides => (entry === false ? { enabled: false } : entry);

/** The entries under `models` that apply to the model, best match first. A `false` counts only as the best match. */
const entriesFor = ({ models = {} }: File, modelKey: string): ReadonlyArray<readonly [string, Overrides]> =>
  matching(Object.keys(models), modelKey)
    .filter((name, index) => index === 0 || models[name] !== false)
    .map((name) => [name, spelledOut(models[name] ?? {})]);

/** The key under `models` that matches the model best; with `key`, the best of those that set it. */
export const entryFor = (file: File, modelKey: string, key?: keyof Overrides): string | undefined =>
  entriesFor(file, modelKey).find(([, entry]) => key === undefined || key in entry)?.[0];

export const overridesFor = (file: File, modelKey: string): Overrides =>
  entriesFor(file, modelKey).reduceRight<Overrides>((base, [, entry]) => overlay(base, entry), {});

/** Whether `file` sets `key` for the model, even if only to its default. */
export const sets = (file: File, modelKey: string, key: keyof Overrides): boolean =>
  key in file || entryFor(file, modelKey, key) !== undefined;

/** The settings in force for one model. `fallbacks` replace the defaults, and yield to the file. */
export const resolve = (file: File, modelKey: string = "", fallbacks: Overrides = {}): Config => {
  const { $schema: _schema, models: _models, ...shared } = file;
  return [fallbacks, shared, overridesFor(file, modelKey)].reduce<Config>(overlay, defaults);
};

/**
 * The threshold in tokens. It is infinite for `false`. For `"auto"` it is the size at which a compaction is due even if
 * it saves no money.
 */
export const thresholdTokens = (threshold: Threshold, window: number): number => {
  if (threshold === false) return Infinity;
  if (threshold === "auto") return thresholdTokens("80%", window);
  if (typeof threshold === "number") return threshold;
  const unit = threshold.endsWith("%") ? window / 100 : threshold.endsWith("k") ? 1000 : 1_000_000;
  return Math.round(Number.parseFloat(threshold) * unit);
};

const HOUR_MS = 3_600_000;

/**
 * Pi ends a connection that is idle for its `httpIdleTimeoutMs`. A busy provider may keep one alive for longer while
 * the request waits in a queue, so a summary is allowed this many times as long with no output.
 */
export const STALL_FACTOR = 3;

/**
 * The timeout that applies unless the user sets it, given how long Pi lets a connection idle. Pi's 0 means no limit.
 */
export const timeoutsFor = (idleTimeoutMs: number): Overrides => ({
  stallTimeoutMs: Math.min(STALL_FACTOR * (idleTimeoutMs || Infinity), 24 * HOUR_MS),
});

// --- Matching the keys under `models`. Letter case, and spaces at the ends or around a slash, do not matter ---

export const normal = (key: string): string =>
  key
    .toLowerCase()
    .split("/")
    .map((part) => part.trim())
    .join("/");

/**
 * Tests a model's name against a key in which `*` stands for any text. The name and the key must both have been through
 * `normal`. The test never backtracks.
 */
export const matcher = (key: string): ((name: string) => boolean) => {
  const [head = "", ...middle] = key.split(/\*+/);
  const tail = middle.pop();
  if (tail === undefined) return (name) => name === key;
  return (name) => {
    let at = head.length;
    const isFound = (part: string): boolean => (at = name.indexOf(part, at) + part.length) >= part.length;
    return name.startsWith(head) && name.endsWith(tail) && middle.every(isFound) && at <= name.length - tail.length;
  };
};

/** The `keys` that match the model, best first: its exact name, then patterns with the most literal characters. */
export const matching = (keys: ReadonlyArray<string>, modelKey: string): ReadonlyArray<string> => {
  const name = normal(modelKey);
  const rank = (key: string): number =>
    key.includes("*") ? normal(key).replaceAll("*", "").length : name.length + (key === modelKey ? 2 : 1);
  return keys.filter((key) => matcher(normal(key))(name)).toSorted((a, b) => rank(b) - rank(a));
};
