/**
 * What a whole session costs on each side, replayed at its own pace. Each model stands for its prices, its window and
 * its cache, which are taken from Pi's own list. The replies are those of the recording on every model.
 */
import { writeFileSync } from "node:fs";
import { builtinModels } from "@earendil-works/pi-ai/providers/all";
import type { Prices } from "../harness/prices.ts";
import { recordingOf, type Run } from "../harness/recording.ts";
import { CACHE_MS, dollarsOf, replay, type Replayed, type ReplayOptions, Stuck } from "../harness/replay.ts";
import { STOCK } from "../harness/sandbox.ts";
import * as Format from "../src/domain/Format.ts";
import { keyOf, type Model } from "../src/domain/session/Models.ts";
import { chart } from "./chart.ts";
import { REREADING, rereading } from "./rereading.ts";
import { printTable, ratio, type Row, type Sample } from "./table.ts";

/** A cache read costs from a fifth of plain input on GLM down to a fiftieth on DeepSeek. */
export const MODELS = [
  "anthropic/claude-sonnet-4-6",
  "anthropic/claude-opus-5-6",
  "openai/gpt-6.2-sol",
  "zai/glm-5.4",
  "deepseek/deepseek-flash",
];

/** The model that Pi lists as `key`, which is `provider/id`, if it has prices. */
export const listedModel = (key: string): Model | undefined => {
  const [provider = "", ...id] = key.split("/");
  const model = builtinModels().getModel(provider, id.join("/"));
  return model && model.cost.input > 0 ? model : undefined;
};

/** Taken for a model whose cache lifetime Pi does not list. OpenAI documents this much or more. */
const UNLISTED_CACHE_MS = 30 * 60_000;

/** None of these reaches the stock side. */
export const VARIANTS = {
  default: { title: "default settings" },
  unshared: { title: "summaries never hit the agent's cache", unshared: true },
  trimmed: { title: "with `trimOldResults: true`", config: { trimOldResults: true } },
} satisfies Record<string, Partial<ReplayOptions> & { readonly title: string }>;

export type Variant = keyof typeof VARIANTS;

export interface Bill extends Omit<Replayed, "context" | "session"> {
  readonly dollars: number;
  readonly reread: { readonly files: number; readonly dollars: number };
}

/** A side that could not finish the session has no bill, only the reason. */
export const billOf = async (runs: ReadonlyArray<Run>, options: ReplayOptions): Promise<Bill | Stuck> => {
  const { see, total } = rereading(options.prices);
  try {
    const { charges, stops, compactions, notices } = await replay(runs, { ...options, onStep: see });
    return { charges, stops, compactions, notices, dollars: dollarsOf(charges), reread: total() };
  } catch (error) {
    if (error instanceof Stuck) return error;
    throw error;
  }
};

/** The highest ratio of our cost so far to stock's, over every point at which the session could have ended. */
export const worstStop = (stock: Pick<Bill, "stops">, ours: Pick<Bill, "stops">): number =>
  ours.stops.reduce((worst, spent, run) => Math.max(worst, spent / (stock.stops[run] ?? spent)), 0);

export const meanContext = (bills: ReadonlyArray<Bill>): number => {
  const turns = bills.flatMap(({ charges }) => charges).filter(({ role }) => role === "agent");
  return turns.reduce((total, { prompt }) => total + prompt, 0) / turns.length;
};

const rate = (dollars: number): string => `$${Number(dollars.toPrecision(6))}`.replace(/\.\d$/, "$&0");

export const describePrices = ({ input, output, cacheRead, cacheWrite, tiers }: Prices): string =>
  `${rate(input)} input, ${rate(output)} output, ${rate(cacheRead)} cache read${cacheWrite > 0 ? ` and ${rate(cacheWrite)} cache write` : ""} for a million tokens${tiers?.length ? ", more in a long context" : ""}`;

export const METHOD = `The recording's pauses pass on a virtual clock. The cache lasts ${CACHE_MS / 60_000} minutes and Pi warms it as it does by default, except where another lifetime is named. A summary is about 2,000 tokens and takes one turn; the verifier looks twice, then submits.`;

type Pair = readonly [stock: Bill | Stuck, ours: Bill | Stuck];
const isBilled = (pair: Pair): pair is readonly [Bill, Bill] => pair.every((side) => !(side instanceof Stuck));

const FIGURES = ["Stock", "Ours", "Ratio", "With rereading", "Worst stop", "Compactions", "Mean context", "Warming"];

const sumOf = (bills: ReadonlyArray<Bill>, of: (each: Bill) => number): number =>
  bills.reduce((total, each) => total + of(each), 0);

const plain = ({ dollars }: Bill): number => dollars;
const withRereading = ({ dollars, reread }: Bill): number => dollars + reread.dollars;
const warming = ({ charges }: Bill): number => dollarsOf(charges.filter(({ role }) => role === "warming"));

const sidesOf = <A>(pairs: ReadonlyArray<readonly [A, A]>): readonly [stock: Array<A>, ours: Array<A>] => [
  pairs.map(([stock]) => stock),
  pairs.map(([, ours]) => ours),
];

const ratioOf = (pairs: ReadonlyArray<readonly [Bill, Bill]>, of: (each: Bill) => number): number => {
  const [stock, ours] = sidesOf(pairs);
  return sumOf(ours, of) / sumOf(stock, of);
};

/** The cells for one session, or for the sum of several. */
const cells = (pairs: ReadonlyArray<Pair>): Row => {
  if (!pairs.every(isBilled)) {
    const cell = (bills: ReadonlyArray<Bill | Stuck>): string =>
      bills.find((each) => each instanceof Stuck)?.message ??
      Format.dollars(bills.reduce((total, each) => total + (each instanceof Stuck ? 0 : each.dollars), 0));
    return [...sidesOf(pairs).map(cell), ...FIGURES.slice(2).map(() => "")];
  }
  const sides = sidesOf(pairs);
  const sums = (of: (each: Bill) => number): ReadonlyArray<number> => sides.map((bills) => sumOf(bills, of));
  return [
    ...sums(plain).map(Format.dollars),
    ratio(ratioOf(pairs, plain), 1),
    ratio(ratioOf(pairs, withRereading), 1),
    ratio(Math.max(...pairs.map((pair) => worstStop(...pair))), 1),
    sums(({ compactions }) => compactions.length).join(" / "),
    sides.map((bills) => Format.tokens(meanContext(bills))).join(" / "),
    sums(warming).map(Format.dollars).join(" / "),
  ];
};

/** The bills of every session, on one model and window. */
interface Result {
  readonly model: Model;
  readonly window: number;
  readonly pairs: ReadonlyArray<Pair>;
}

/** The lowest and the highest ratio over all sessions together, and where each was found. */
const range = (results: ReadonlyArray<Result>, of: (each: Bill) => number): string => {
  const ratios = results
    .flatMap(({ model, window, pairs }) =>
      pairs.every(isBilled) ? { value: ratioOf(pairs, of), where: `${model.id} on ${Format.tokens(window)}` } : [],
    )
    .toSorted((a, b) => a.value - b.value)
    .map(({ value, where }) => `${ratio(value, 1)} (${where})`);
  return ratios.length > 1 ? `from ${ratios[0]} to ${ratios.at(-1)}` : (ratios[0] ?? "unknown");
};

const printResults = (title: string, names: ReadonlyArray<string>, results: ReadonlyArray<Result>): void => {
  const start = ({ model, window }: Result): Row => [model.id, Format.tokens(window)];
  printTable(
    `Whole session: ${title}`,
    ["Model", "Window", ...FIGURES],
    results.map((result) => [...start(result), ...cells(result.pairs)]),
  );
  console.log(`\nRange: ${range(results, plain)}. With rereading: ${range(results, withRereading)}.`);
  if (names.length < 2) return;
  printTable(
    `Each session: ${title}`,
    ["Session", "Model", "Window", ...FIGURES],
    names.flatMap((name, at) =>
      results.map((result) => [name, ...start(result), ...cells(result.pairs.slice(at, at + 1))]),
    ),
  );
};

const printModels = (models: ReadonlyArray<Model>): void =>
  printTable(
    "Prices for a million tokens, from Pi's list",
    ["Model", "Input", "Output", "Cache read", "Cache write", "Cache"],
    models.map((model) => {
      const { input, output, cacheRead, cacheWrite } = model.cost;
      return [
        keyOf(model),
        ...[input, output, cacheRead || input, cacheWrite || input].map(rate),
        model.promptCache ? `${CACHE_MS / 60_000} minutes, warmed` : `${UNLISTED_CACHE_MS / 60_000} minutes, assumed`,
      ];
    }),
  );

export interface BillOptions {
  readonly models: ReadonlyArray<Model>;
  /** "own" is the window that Pi lists for each model. */
  readonly windows: ReadonlyArray<number | "own">;
  readonly variants: ReadonlyArray<Variant>;
  /** Where to draw the first session, on the first model, window and variant. */
  readonly svg: string | undefined;
}

const draw = (svg: string, { model, window, pairs: [pair] }: Result): void => {
  if (pair && isBilled(pair))
    writeFileSync(
      svg,
      chart(`One session at the prices of ${model.name}, on a ${Format.tokens(window)} window`, ...pair),
    );
  else console.error(`${svg} was not drawn: one side could not finish the session.`);
};

export const bill = async (samples: ReadonlyArray<Sample>, options: BillOptions): Promise<void> => {
  const { models, windows, variants, svg } = options;
  const sessions = samples.map(([, file]) => recordingOf(file).runs);
  const stockBills = new Map<string, Promise<Bill | Stuck>>();
  const notices = new Set<string>();

  const resultOf = async (model: Model, window: number, variant: Partial<ReplayOptions>): Promise<Result> => {
    const terms = { window, prices: model.cost, ...(!model.promptCache && { unlistedCacheMs: UNLISTED_CACHE_MS }) };
    const pairs: Array<Pair> = [];
    for (const [index, runs] of sessions.entries()) {
      const key = `${keyOf(model)} ${window} ${index}`;
      const stock = stockBills.get(key) ?? billOf(runs, { ...STOCK, ...terms });
      stockBills.set(key, stock);
      const pair = await Promise.all([stock, billOf(runs, { ...variant, ...terms })]);
      for (const notice of pair[1] instanceof Stuck ? [] : pair[1].notices) notices.add(Format.brief(notice, 200));
      pairs.push(pair);
    }
    return { model, window, pairs };
  };

  for (const name of variants) {
    const { title, ...variant } = VARIANTS[name];
    const results: Array<Result> = [];
    for (const model of models)
      for (const window of new Set(windows.map((each) => (each === "own" ? model.contextWindow : each))))
        results.push(await resultOf(model, window, variant));
    printResults(
      title,
      samples.map(([session]) => session),
      results,
    );
    if (svg !== undefined && name === variants[0] && results[0]) draw(svg, results[0]);
  }
  printModels(models);
  console.log(
    `\nPairs are stock / ours. "Worst stop" is the highest ratio of the cost so far at the end of any run, with summaries that were not yet used. "Warming" is the part of the bill that Pi spent on keeping the cache. ${METHOD}\n\n${REREADING}`,
  );
  for (const notice of notices) console.error(`Pi said: ${notice}`);
};
