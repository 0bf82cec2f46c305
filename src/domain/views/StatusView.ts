/** The text of `/compaction status`. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Budget } from "../context/Budget.ts";
import * as Config from "../settings/Config.ts";
import * as Format from "./Format.ts";
import * as Pins from "../session/Pins.ts";
import type { Measurement } from "../policy/Observation.ts";
import { total } from "./ReceiptView.ts";
import { receiptIn, setbackIn } from "../session/Stored.ts";
import { sum } from "../context/Tokens.ts";

export interface Status {
  readonly measured: Measurement;
  readonly modelKey: string;
  readonly declaredWindow: number;
  readonly branch: ReadonlyArray<SessionEntry>;
  readonly file: Config.File;
  /** The path that each top-level key came from. */
  readonly sources: Readonly<Record<string, string>>;
  readonly error: string | undefined;
}

const GAUGE = 50;

const gauge = (used: number, { window, start, threshold, hard }: Budget): ReadonlyArray<string> => {
  const cell = (tokens: number): number => Math.min(GAUGE - 1, Math.floor((tokens / window) * GAUGE));
  const points = [
    ["S", "start", start],
    ["T", "threshold", threshold],
    ["H", "hard limit", hard],
  ] as const;
  const shown = points.filter(([, , tokens]) => Number.isFinite(tokens));
  const marks = Array.from(
    { length: GAUGE },
    (_, at) => shown.findLast(([, , tokens]) => cell(tokens) === at)?.[0] ?? " ",
  );
  return [
    `[${"█".repeat(Math.min(GAUGE, Math.round((used / window) * GAUGE))).padEnd(GAUGE, "░")}] ${Math.round((used / window) * 100)}%`,
    ` ${marks.join("").trimEnd()}`,
    shown.map(([mark, name, tokens]) => `${mark} ${name} ${Format.tokens(tokens)}`).join(" · "),
  ];
};

const changedSettings = ({ file, modelKey, sources }: Status): ReadonlyArray<string> => {
  const own = Config.overridesFor(file, modelKey);
  const bySource = new Map<string, Array<string>>();
  for (const [key, value] of Object.entries(Config.resolve(file, modelKey))) {
    if (JSON.stringify(value) === JSON.stringify(Config.defaults[key as keyof Config.Config])) continue;
    const source = sources[key in own ? "models" : key] ?? "a layer";
    const line = `  ${key}: ${Format.brief(JSON.stringify(value), 120)}${key in own ? " (this model)" : ""}`;
    bySource.set(source, [...(bySource.get(source) ?? []), line]);
  }
  return bySource.size === 0
    ? ["Settings: all default"]
    : [...bySource].flatMap(([source, lines]) => [`From ${source}:`, ...lines]);
};

const JOBS: Readonly<Record<Measurement["job"], string | undefined>> = {
  none: undefined,
  drafting: "Now: writing the summary",
  verifying: "Now: verifying the summary",
  ready: "Now: a summary is ready for the next turn",
  delegated: "Now: waiting for Pi's compaction",
};

export const render = (status: Status): string => {
  const { config, mode, budget, used, job } = status.measured;
  const receipts = status.branch.flatMap((entry) => receiptIn(entry) ?? []);
  const setbacks = status.branch.flatMap((entry) => setbackIn(entry) ?? []);
  const last = setbacks.at(-1);
  const timing = config.compactAt === false ? "timed by Pi" : `at ${config.compactAt}`;
  const freed = sum(receipts, ({ before, after }) => Math.max(0, total(before) - total(after)));
  return [
    config.enabled ? `Compaction ${timing} · ${mode} · ${config.summarizer}` : "Compaction is off: Pi's own applies",
    status.error,
    `Context: ${Format.tokens(used)} of ${Format.tokens(budget.window)}${budget.window < status.declaredWindow ? ` (declared: ${Format.tokens(status.declaredWindow)})` : ""}`,
    ...gauge(used, budget),
    JOBS[job],
    last && `Last setback (${last.kind}): ${Format.brief(last.reason, 300)}`,
    `Total: ${Format.counted(receipts.length, "compaction")} · freed ${Format.tokens(freed)} · waited ${Format.seconds(sum(receipts, (each) => each.waitedMs))} · ${Format.dollars(sum([...receipts, ...setbacks], (each) => each.cost))}`,
    ...Pins.of(status.branch).map((pin, index) => `Pin ${index + 1}: ${Format.brief(pin, 50)}`),
    ...changedSettings(status),
  ]
    .filter(Boolean)
    .join("\n");
};
