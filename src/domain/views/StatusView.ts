/** The answer to `/compaction status`. The text is laid out for a narrow terminal, and leaves out what is not known. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Predicate from "effect/Predicate";
import { EARLIEST } from "../context/Budget.ts";
import * as ContextSize from "../context/ContextSize.ts";
import * as Format from "../Format.ts";
import { heldBy } from "../policy/Backoff.ts";
import type { JobStage, Observation } from "../policy/Observation.ts";
import * as Payback from "../policy/Payback.ts";
import type { Limits } from "../provider/Limits.ts";
import * as Prices from "../provider/Prices.ts";
import { replyIn } from "../session/Messages.ts";
import { isUnpriced, keyOf } from "../session/Models.ts";
import * as Stored from "../session/Stored.ts";
import { failedAttemptIn } from "../session/Stored.ts";
import * as Usage from "../session/Usage.ts";
import type * as Config from "../settings/Config.ts";
import * as Project from "../settings/Project.ts";
import * as Forgotten from "../visibility/Forgotten.ts";
import * as Reasons from "./Reasons.ts";
import * as Savings from "./Savings.ts";
import type { Totals } from "./Savings.ts";
import * as WallView from "./WallView.ts";

export interface Status extends Observation, Payback.Facts {
  readonly limits: Limits;
  readonly mayBeEarly: boolean;
  readonly totals: Totals;
  readonly settings: Project.Sourced & { readonly error?: string | undefined };
  /** The settings without any file. */
  readonly defaults: Config.Config;
  readonly now: number;
}

type Lines = ReadonlyArray<string | false | undefined>;

const WIDTH = 48;
const LEVELS = " ▁▂▃▄▅▆▇█";
const CHART_ROWS = 3;

const gauge = (used: number, window: number): string =>
  `[${"█".repeat(Math.min(WIDTH, Math.round((used / window) * WIDTH))).padEnd(WIDTH, "░")}] ${Math.round((used / window) * 100)}%`;

/** A column for each stretch of requests, as high as the largest of them. */
const chart = (sizes: ReadonlyArray<number>): ReadonlyArray<string> => {
  if (sizes.length < 2) return [];
  const columns = Array.from({ length: Math.min(WIDTH, sizes.length) }, () => 0);
  sizes.forEach((size, at) => {
    const column = Math.floor((at * columns.length) / sizes.length);
    columns[column] = Math.max(size, columns[column] ?? 0);
  });
  const peak = Math.max(...columns);
  const rows = Array.from({ length: CHART_ROWS }, (_, row) =>
    columns
      .map(
        (size) =>
          LEVELS[Math.min(8, Math.max(0, Math.ceil((size / peak) * CHART_ROWS * 8) - (CHART_ROWS - 1 - row) * 8))],
      )
      .join(""),
  );
  return [`Over ${sizes.length} requests, up to ${Format.tokens(peak)}:`, ...rows.map((row) => `│${row.trimEnd()}`)];
};

const JOBS: Readonly<Record<Exclude<JobStage, "none">, string>> = {
  drafting: "Now: writing a summary, while the agent works",
  verifying: "Now: checking the summary, while the agent works",
  awaited: "Now: writing a summary, while the agent waits",
  ready: "Now: a summary is ready, and is used at your next prompt at the latest",
  delegated: "Now: waiting for Pi's compaction",
};

const BEGINS = {
  background: "a summary is begun in the background",
  blocking: "the agent waits for a summary",
  "model-led": "the model is asked to compact",
};

const canBeEarly = (status: Status): boolean =>
  status.mayBeEarly && !Payback.obstacle(status) && EARLIEST.finished < status.budget.startAt;

/** Says how far off an early compaction is. `left` is the number of tokens until an ordinary compaction is due. */
const nextIfEarly = (status: Status, left: string): string => {
  if (Payback.pays(status, "working")) return "Next: a compaction as soon as the agent goes on";
  if (Payback.pays(status, "finished")) return "Next: a compaction when the agent has finished a request";
  const toEarliest = EARLIEST.finished - ContextSize.shown(status.size);
  if (toEarliest > 0) return `Next: in ${left} tokens, or in ${Format.tokens(toEarliest)} if that saves money`;
  const { carrying, price } = Payback.of(status);
  const [spent, due] = [carrying, price * Payback.TIMES.finished].map((each) =>
    Prices.format(status.snapshot.model, each),
  );
  return carrying < price * Payback.TIMES.finished
    ? `Next: in ${left} tokens, or once carrying has cost ${due} (${spent} so far)`
    : `Next: in ${left} tokens, or sooner if that saves money`;
};

const next = (status: Status): string => {
  const { config, mode, budget, job, snapshot, size } = status;
  const until = (limit: number): string => Format.tokens(Math.max(0, limit - ContextSize.shown(size)));
  if (!config.enabled) return "Compaction is left to Pi. /compaction on takes it over.";
  if (job !== "none") return JOBS[job];
  if (!snapshot.canCommit && config.summarizer !== "pi")
    return "This Pi lets no extension start a compaction,\nso the extension only answers Pi's own compactions.";
  // Until a reply has reported its size, the worst case is only a guess, and the next request corrects it.
  if (status.pressure === "limit" && (size.reported > 0 || size.used >= budget.blockAt))
    return "Next: a compaction before the next request";
  if (budget.startAt === Infinity)
    return snapshot.pi.autoCompact
      ? `Next: in about ${until(budget.hardLimit)} tokens, when Pi asks`
      : "Next: only when you run /compaction now";
  const held = heldBy(status);
  if (held) return `Next: none until the context grows, because of the ${held}`;
  if (size.used >= budget.startAt) return `Next: as soon as the agent goes on, ${BEGINS[mode]}`;
  return canBeEarly(status)
    ? nextIfEarly(status, until(budget.startAt))
    : `Next: in ${until(budget.startAt)} tokens, at ${Format.tokens(budget.startAt)}, ${BEGINS[mode]}`;
};

const soFar = ({ totals: { compactions, undone, saved, recalls } }: Status): string => {
  const parts = [
    `${compactions === 0 ? "no compaction by this extension" : Format.counted(compactions, "compaction")}${undone > 0 ? `, ${Format.counted(undone, "undo")}` : ""}`,
    Savings.describe(saved),
    (compactions > 0 || recalls > 0) && Format.counted(recalls, "lookup"),
  ];
  return `So far: ${parts.filter(Boolean).join(" · ")}`;
};

const early = (status: Status): Lines => {
  const { carrying, price } = Payback.of(status);
  const amount = (each: number): string => Prices.format(status.snapshot.model, each);
  const rule = (moment: keyof typeof EARLIEST): string =>
    `from ${Format.tokens(EARLIEST[moment])}, once it has cost ${amount(price * Payback.TIMES[moment])}`;
  return [
    `Carrying old context has cost ${amount(carrying)}. It is compacted`,
    `  when the agent stops: ${rule("finished")}`,
    EARLIEST.working < status.budget.startAt && `  while it works: ${rule("working")}`,
    `  and only if the bill so far has reached ${amount(price / Payback.MAX_SHARE_OF_BILL)}`,
  ];
};

const thresholds = (status: Status): Lines => {
  const { config, mode, budget, snapshot } = status;
  const obstacle =
    config.compactAt === "auto" &&
    (snapshot.isRedacted ? "another extension redacts the agent's requests" : Payback.obstacle(status));
  return [
    `Mode: ${mode} · Summarizer: ${config.summarizer}`,
    Reasons.forMode(config, mode, snapshot.model),
    ...(canBeEarly(status) ? early(status) : []),
    obstacle && `It is never early, because ${obstacle}.`,
    budget.startAt < budget.hardLimit && `At ${Format.tokens(budget.startAt)} ${BEGINS[mode]}.`,
    budget.blockAt < Infinity && `At ${Format.tokens(budget.blockAt)} it compacts even if the agent must wait.`,
  ];
};

const costs = ({ totals, snapshot }: Status): Lines => {
  const { compactions, freedTokens, waitedMs, summaryCostUsd, unusedCostUsd, rereads, saved } = totals;
  return [
    compactions > 0 &&
      `Freed: ${Format.tokens(freedTokens)} · Waited: ${Format.seconds(waitedMs)} · Files read again: ${rereads}`,
    summaryCostUsd > 0 &&
      `Cost of summaries: ${Format.dollars(summaryCostUsd)}${unusedCostUsd > 0 ? ` (${Format.dollars(unusedCostUsd)} unused)` : ""}`,
    Savings.describe(saved) && "The saving is against Pi alone, less summaries and rereads.",
    isUnpriced(snapshot.model) &&
      "This model lists no prices, so costs are in input tokens:\na cached token counts as 0.1, and one of output as 5.",
  ];
};

const pinsOn = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<string> =>
  Forgotten.filterOn(branch)(Stored.pinsOn(branch));

/** The newest failed attempt, unless a compaction has succeeded since. */
const lastFailure = ({ snapshot, now }: Status): string | undefined => {
  const entry = snapshot.branch().findLast((each) => each.type === "compaction" || failedAttemptIn(each));
  const attempt = entry && failedAttemptIn(entry);
  return attempt && `${Format.ago(now - Date.parse(entry.timestamp))}: ${Reasons.forFailure(attempt)}`;
};

/** One line for each value that differs from `usual`, with a dotted key for one inside a group such as `retry`. */
const differences = (key: string, value: unknown, usual: unknown): ReadonlyArray<string> => {
  if (JSON.stringify(value) === JSON.stringify(usual)) return [];
  return Predicate.isObject(value) && Predicate.isObject(usual)
    ? Object.keys(value).flatMap((inner) => differences(`${key}.${inner}`, value[inner], usual[inner]))
    : [`  ${key}: ${Format.brief(String(JSON.stringify(value)), 120)}`];
};

const changedSettings = ({ settings, snapshot, config, defaults }: Status): ReadonlyArray<string> => {
  const changed = Object.entries(config).flatMap(([key, value]) =>
    differences(key, value, defaults[key as keyof Config.Config]).map((line) => [key, line] as const),
  );
  const bySource = Map.groupBy(
    changed,
    ([key]) => Project.sourceOf(settings, keyOf(snapshot.model), key as keyof Config.Overrides) ?? "a layer",
  );
  return [...bySource].flatMap(([source, entries]) => [`Settings from ${source}:`, ...entries.map(([, line]) => line)]);
};

/** How full the context is, what happens next and what has been done. With `all`, the thresholds and costs too. */
export const text = (status: Status, all: boolean): string => {
  const { snapshot, size, settings, config, budget } = status;
  if (settings.error) return `Compaction is left to Pi until this is fixed: ${settings.error}`;
  const used = ContextSize.shown(size);
  const isEstimate = used !== size.byPi || size.reported === 0;
  const sizes = snapshot.branch().flatMap((entry) => Usage.prompt(replyIn(entry)?.usage) || []);
  const more = ["", ...chart(sizes), ...(config.enabled ? thresholds(status) : []), ...costs(status)];
  return [
    `Context: ${isEstimate ? "about " : ""}${Format.tokens(used)} of ${Format.tokens(budget.window)}`,
    gauge(used, budget.window),
    ...WallView.inForce(status.limits, snapshot.model).map((limit) => `Limit: ${limit}`),
    next(status),
    lastFailure(status),
    soFar(status),
    ...pinsOn(snapshot.branch()).map((pin, index) => `Pin ${index + 1}: ${Format.brief(pin, 50)}`),
    ...Format.present([Forgotten.on(snapshot.branch()).length, "text"]).map((texts) => `Forgotten: ${texts}`),
    ...changedSettings(status),
    ...(all ? more : ["More: /compaction context, /compaction status --all"]),
  ]
    .filter(Predicate.isString)
    .join("\n");
};

/** One object on one line, for scripts. */
export const json = ({
  snapshot,
  size,
  settings,
  config,
  mode,
  budget,
  job,
  totals: { saved, ...totals },
}: Status): string => {
  const isOn = config.enabled && !settings.error;
  const figures = {
    enabled: isOn,
    error: settings.error,
    model: keyOf(snapshot.model),
    mode,
    job,
    contextTokens: ContextSize.shown(size),
    windowTokens: budget.window,
    startTokens: isOn && budget.startAt < Infinity ? budget.startAt : undefined,
    limitTokens: budget.hardLimit,
    ...totals,
    savedUsd: saved.usd,
    savedTokens: saved.tokens,
    pins: pinsOn(snapshot.branch()),
    forgets: Forgotten.on(snapshot.branch()).length,
  };
  return JSON.stringify(figures, (key, value: unknown) =>
    Predicate.isNumber(value) ? Number(value.toFixed(key.endsWith("Usd") ? 6 : 0)) : value,
  );
};
