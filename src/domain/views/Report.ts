/**
 * The answer to `/compaction report`: what a project's sessions have cost and saved, by day.
 *
 * Sessions are added one at a time, so only one is ever in memory. Spending is the usage that Pi recorded, on every
 * branch. The saving is that of each session's current branch. A fork or a clone copies entries with their ids and
 * times, and each entry counts only where it is first met.
 */
import type { Usage as PiUsage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Rereads from "../context/Rereads.ts";
import * as Format from "../Format.ts";
import * as Prices from "../provider/Prices.ts";
import { replyIn } from "../session/Messages.ts";
import { authorOf, isUnpriced, type Model } from "../session/Models.ts";
import * as Pending from "../session/Pending.ts";
import { detailsIn, failedAttemptIn, handoffIn, readyIn, receiptIn } from "../session/Stored.ts";
import * as Usage from "../session/Usage.ts";
import { sum } from "../Tokens.ts";
import * as Savings from "./Savings.ts";

/** The figures of one day, or of several. Tokens are for hosted models that list no prices, weighed as plain input. */
const NOTHING = {
  spentUsd: 0,
  savedUsd: 0,
  spentTokens: 0,
  savedTokens: 0,
  compactions: 0,
  waitedMs: 0,
  summaryInputTokens: 0,
  summaryCachedTokens: 0,
};
type Figures = Readonly<typeof NOTHING>;

const KEYS = Object.keys(NOTHING) as ReadonlyArray<keyof Figures>;

/** A damaged line can hold anything in place of a number. */
const finite = (value: number | undefined): number => (Number.isFinite(value) ? Number(value) : 0);

const totalOf = (all: ReadonlyArray<Partial<Figures>>): Figures =>
  Object.fromEntries(KEYS.map((key) => [key, sum(all, (figures) => finite(figures[key]))])) as Figures;

/** What one entry adds to the figures of its day. */
type Line = readonly [entry: SessionEntry, figures: Partial<Figures>];

/** The figures so far. `add` changes it in place. */
export interface Report {
  /** By local date, as YYYY-MM-DD, or `UNDATED`. */
  readonly days: Map<string, Figures>;
  /** The entries whose cost has been counted, and those whose saving has. */
  readonly paid: Set<string>;
  readonly credited: Set<string>;
  sessions: number;
}

export const empty = (): Report => ({ days: new Map(), paid: new Set(), credited: new Set(), sessions: 0 });

/** The day of an entry with no valid timestamp. It sorts before every date. */
const UNDATED = "(no date)";

const dayOf = ({ timestamp }: SessionEntry): string => {
  const date = new Date(timestamp);
  const parts = [date.getFullYear(), date.getMonth() + 1, date.getDate()];
  return Number.isNaN(date.getTime()) ? UNDATED : parts.map((part) => String(part).padStart(2, "0")).join("-");
};

const usageIn = (entry: SessionEntry): PiUsage | undefined => {
  const holder = entry.type === "message" ? entry.message : entry;
  return ("usage" in holder && holder.usage) || undefined;
};

/**
 * A key that an entry shares with its copy in a fork. In Pi's first format an id is only a line number, so the usage is
 * used instead.
 */
const identityOf = (entry: SessionEntry): string =>
  `${entry.id.startsWith("line-") ? Usage.billed(usageIn(entry)) : entry.id} ${entry.timestamp}`;

/** What each entry cost. One that names no model, such as a compaction, is put down to the model that replied last. */
const spending = (entries: ReadonlyArray<SessionEntry>, { authors }: Savings.Terms): ReadonlyArray<Line> => {
  let model: Model | undefined;
  return entries.flatMap((entry): ReadonlyArray<Line> => {
    const [reply, usage] = [replyIn(entry), usageIn(entry)];
    if (reply) model = authors.get(authorOf(reply))?.model;
    if (!usage) return [];
    const usd = finite(usage.cost?.total);
    if (usd > 0) return [[entry, { spentUsd: usd }]];
    return model && isUnpriced(model) ? [[entry, { spentTokens: Prices.listed(model, usage) }]] : [];
  });
};

/** Each of this extension's compactions, with the time that the agent waited and the input tokens of its summary. */
const compacting = (entries: ReadonlyArray<SessionEntry>): ReadonlyArray<Line> => {
  // A session that was handed off opens with a checkpoint, which compacted nothing.
  const opening = entries.some(handoffIn) ? entries.find(({ type }) => type === "compaction") : undefined;
  return entries.flatMap((stored): ReadonlyArray<Line> => {
    const entry = Pending.compactionIn(stored) ?? stored;
    const [details, receipt] = [detailsIn(entry), receiptIn(entry)];
    // A summary that Pi wrote at this extension's request has only its receipt to show for it.
    if (receipt?.rung === "pi") return [[entry, { compactions: 1, waitedMs: receipt.waitedMs }]];
    if (!details || details.saves || entry === opening) return [];
    const usage = usageIn(entry);
    const figures = {
      compactions: details.revision ? 0 : 1,
      waitedMs: details.receipt.waitedMs,
      summaryInputTokens: Usage.billed(usage),
      summaryCachedTokens: usage?.cacheRead ?? 0,
    };
    return [[entry, figures]];
  });
};

/**
 * The cost of a finished summary that waits for the session's next run. It has been paid for, but no compaction entry
 * records its usage yet.
 */
const waiting = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<Line> => {
  const entry = branch.findLast((each) => each.type === "compaction" || failedAttemptIn(each) || readyIn(each));
  const ready = entry && readyIn(entry);
  if (!ready) return [];
  const usd = sum(ready.usages, ({ cost }) => cost.total);
  return [[entry, { spentUsd: usd, savedUsd: -usd }]];
};

const saving = (stored: ReadonlyArray<SessionEntry>, terms: Savings.Terms): ReadonlyArray<Line> => {
  const branch = stored.map((entry) => Pending.compactionIn(entry) ?? entry);
  // Finding rereads takes a pass over all the text, which a session that was never made smaller can do without.
  const hasShrunk = branch.some((entry) => detailsIn(entry) || entry.type === "context_edit");
  return Savings.on(branch, terms, hasShrunk ? Rereads.on(branch) : new Map()).map(({ entry, amount }) => [
    entry,
    { savedUsd: amount.usd ?? 0, savedTokens: amount.tokens ?? 0 },
  ]);
};

/** Adds a session, given all of its `entries` and the current `branch` among them. */
export const add = (
  report: Report,
  entries: ReadonlyArray<SessionEntry>,
  branch: ReadonlyArray<SessionEntry>,
  terms: Savings.Terms,
): void => {
  const costs = [...spending(entries, terms), ...compacting(entries), ...waiting(branch)];
  const savings = saving(branch, terms);
  const count = (lines: ReadonlyArray<Line>, counted: Set<string>): void => {
    const fresh = lines.filter(([entry]) => !counted.has(identityOf(entry)));
    for (const [entry] of fresh) counted.add(identityOf(entry));
    for (const [day, ofDay] of Map.groupBy(fresh, ([entry]) => dayOf(entry)))
      report.days.set(day, totalOf([report.days.get(day) ?? NOTHING, ...ofDay.map(([, figures]) => figures)]));
  };
  count(costs, report.paid);
  count(savings, report.credited);
  report.sessions++;
};

const daysOf = ({ days }: Report): ReadonlyArray<readonly [day: string, figures: Figures]> =>
  [...days].toSorted(([a], [b]) => (a < b ? -1 : 1));

/** One object on one line, for scripts. */
export const json = (report: Report, unreadable: ReadonlyArray<string>): string => {
  const figures = {
    sessions: report.sessions,
    ...totalOf([...report.days.values()]),
    days: daysOf(report).map(([day, ofDay]) => ({ day: day === UNDATED ? null : day, ...ofDay })),
    unreadable,
  };
  return JSON.stringify(figures, (key, value: unknown) =>
    typeof value === "number" ? Number(value.toFixed(key.endsWith("Usd") ? 6 : 0)) : value,
  );
};

/** With the lines around it, a chart of this size fits 80 by 24 above Pi's editor and footer. */
const [CHART_ROWS, BAR_WIDTH, FIGURE_WIDTH] = [8, 36, 11];

interface Unit {
  readonly spent: "spentUsd" | "spentTokens";
  readonly saved: "savedUsd" | "savedTokens";
  readonly format: (size: number) => string;
}

const DOLLARS: Unit = { spent: "spentUsd", saved: "savedUsd", format: Format.dollars };
const TOKENS: Unit = { spent: "spentTokens", saved: "savedTokens", format: Format.tokens };

/** A row for each of the newest days with any work, under one for all the days before them. */
const chart = (report: Report, { spent, saved, format }: Unit): ReadonlyArray<string> => {
  const days = daysOf(report).filter(([, figures]) => figures[spent] > 0 || figures[saved] !== 0);
  const shown = days.slice(days.length > CHART_ROWS ? 1 - CHART_ROWS : 0);
  const earlier = days.slice(0, -shown.length).map(([, figures]) => figures);
  const peak = Math.max(...shown.map(([, figures]) => figures[spent] + Math.max(0, figures[saved])));
  const cells = (size: number): number => Math.max(0, Math.round((size / peak) * BAR_WIDTH) || 0);
  const bar = (figures: Figures): string =>
    "█".repeat(Math.max(1, cells(figures[spent]))).padEnd(cells(figures[spent] + figures[saved]), "░");
  const row = (label: string, middle: string, ...figures: ReadonlyArray<string>): string =>
    `${label.padEnd(12)}${middle.padEnd(BAR_WIDTH)}${figures.map((each) => each.padStart(FIGURE_WIDTH)).join("")}`;
  const amounts = (figures: Figures): ReadonlyArray<string> =>
    [figures[spent], figures[saved]].map((size) => `${size < 0 ? "-" : ""}${format(Math.abs(size))}`);
  return [
    row("Day", "█ spent  ░ saved", "Spent", "Saved"),
    ...(earlier.length > 0
      ? [row("Earlier", Format.counted(earlier.length, "day"), ...amounts(totalOf(earlier)))]
      : []),
    ...shown.map(([day, figures]) => row(day, bar(figures), ...amounts(figures))),
  ];
};

/** `unreadable` are the files that had to be left out. */
export const text = (report: Report, unreadable: ReadonlyArray<string>): string => {
  const all = totalOf([...report.days.values()]);
  const { spentUsd, spentTokens, compactions, waitedMs, summaryInputTokens, summaryCachedTokens } = all;
  const outcome = (spent: string, saved: Savings.Amount): string =>
    [`${spent} spent`, (saved.usd || saved.tokens) && `${Savings.describe(saved)}, against Pi alone`]
      .filter(Boolean)
      .join(" · ");
  const unit = spentUsd > 0 ? DOLLARS : spentTokens > 0 ? TOKENS : undefined;
  const cached = Math.floor((summaryCachedTokens / summaryInputTokens) * 100);
  const lines = [
    `This project: ${Format.counted(report.sessions, "session")}, with copies counted once`,
    spentUsd > 0 && outcome(Format.dollars(spentUsd), { usd: all.savedUsd }),
    spentTokens > 0 &&
      `Without prices: ${outcome(`${Format.tokens(spentTokens)} tokens`, { tokens: all.savedTokens })}`,
    ...(unit ? ["", ...chart(report, unit), ""] : ["No request has a recorded cost."]),
    compactions > 0
      ? `${Format.counted(compactions, "compaction")} by this extension · the agent waited ${Format.seconds(waitedMs)} in all`
      : "No compaction by this extension yet.",
    summaryInputTokens > 0 &&
      `The provider served ${cached}% of the summaries' ${Format.tokens(summaryInputTokens)} input tokens from its cache.`,
    unreadable.length > 0 &&
      `Left out: ${Format.counted(unreadable.length, "file")} that could not be read (see --json).`,
  ];
  return lines.filter((line) => line !== false).join("\n");
};
