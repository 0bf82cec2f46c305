/**
 * `/compaction context`: what fills the window, by part and by item.
 *
 * A provider counts only whole requests, so each figure here is an estimate. All are scaled by one factor, so that they
 * add up to the size of the context.
 */
import { basename } from "node:path";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Tool } from "@earendil-works/pi-ai";
import type { SourceInfo } from "@earendil-works/pi-coding-agent";
import * as ContextSize from "../context/ContextSize.ts";
import * as Format from "../Format.ts";
import * as Prices from "../provider/Prices.ts";
import * as Labels from "../search/Labels.ts";
import * as Messages from "../session/Messages.ts";
import { blocksOf, replyIn, textOf } from "../session/Messages.ts";
import { isFree } from "../session/Models.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import * as Usage from "../session/Usage.ts";
import { paragraphs } from "../Text.ts";
import { estimate, sum } from "../Tokens.ts";
import * as Forgotten from "../visibility/Forgotten.ts";
import type { Chart, Page } from "./Page.ts";

/** A tool that the next request declares, and where Pi loaded it from. */
export interface ActiveTool extends Pick<Tool, "name" | "description" | "parameters"> {
  readonly source: SourceInfo;
}

interface Item {
  /** The id of a message's entry, or a tool's name after `TOOL_PREFIX`. */
  readonly id: string;
  readonly label: string;
  readonly tokens: number;
  readonly text: () => string;
}

export interface Contents {
  readonly totalTokens: number;
  readonly windowTokens: number;
  readonly parts: ReadonlyArray<{ readonly name: string; readonly tokens: number }>;
  /** Largest first. */
  readonly largest: ReadonlyArray<Item>;
  /** What one request pays for each token that it carries, in dollars. Undefined if the model lists no prices. */
  readonly price: number | undefined;
}

export const TOOL_PREFIX = "tool:";
const MAX_ITEMS = 50;
/** With the chart, this many items fit above Pi's editor in 24 rows. */
const ITEMS_IN_TEXT = 8;
const WIDTH = 78;
const BAR = 40;

const priceOf = ({ model, context }: Snapshot, tokens: number): number | undefined => {
  if (isFree(model)) return undefined;
  // One request can miss the cache by chance, so any use of the cache shows that this provider has one.
  const usages = context.map(({ sourceEntry }) => replyIn(sourceEntry)?.usage).filter((each) => Usage.prompt(each) > 0);
  const isCached = usages.length < 2 || usages.some((usage) => usage && Prices.wasWarm(usage));
  return Prices.at(model, tokens)[isCached ? "read" : "input"];
};

const thinkingOf = (message: AgentMessage): string =>
  paragraphs(...blocksOf(message).map((block) => block.type === "thinking" && block.thinking));

const messageItems = ({ branch }: Snapshot, { items }: ContextSize.ContextSize): ReadonlyArray<Item> => {
  const lines = Forgotten.filterOn(branch())(items);
  const subjects = Labels.subjectsOf(lines);
  return lines.map(({ id, message, tokens }, at) => ({
    id,
    label: Labels.of(message, subjects[at] ?? "", textOf(message)),
    tokens,
    text: () => paragraphs(thinkingOf(message), Messages.body(message)),
  }));
};

/** The name under which the user would remove whatever brings a tool. */
const packageOf = ({ source, path }: SourceInfo): string => {
  if (source === "builtin") return "Pi";
  if (/^(?:npm|git|https?|ssh):/.test(source)) return source;
  // A package's entry has a name such as src/index.ts, and then its folder says more.
  return basename(path.replace(/(?:[\\/](?:src|dist|lib))?[\\/](?:index|extension)\.[cm]?[jt]s$/, ""));
};

const toolItem = ({ name, description, parameters }: Omit<ActiveTool, "source">, source: SourceInfo): Item => ({
  id: `${TOOL_PREFIX}${name}`,
  label: Format.brief(`tool definition: ${name} (${packageOf(source)})`, 200),
  tokens: estimate(JSON.stringify({ name, description, parameters })),
  text: () => paragraphs(description, JSON.stringify(parameters, undefined, 2)),
});

export const of = (
  snapshot: Snapshot,
  size: ContextSize.ContextSize,
  windowTokens: number,
  active: ReadonlyArray<ActiveTool>,
): Contents => {
  // A session records the tools as they were sent, but only from its first request on.
  const system = snapshot.context.flatMap(({ messages }) => messages).filter((message) => message.role === "system");
  const declared = new Map(system.flatMap(({ toolsAdded = [] }) => toolsAdded.map((tool) => [tool.name, tool])));
  const tools = active.map((tool) => toolItem(declared.get(tool.name) ?? tool, tool.source));
  const undeclared = sum(
    tools.filter(({ id }) => !declared.has(id.slice(TOOL_PREFIX.length))),
    ({ tokens }) => tokens,
  );
  const totalTokens = ContextSize.shown(size) + (size.reported > 0 ? 0 : undeclared);

  const tokensOf = (...roles: ReadonlyArray<AgentMessage["role"]>): number =>
    ContextSize.tokensOf(size.items.filter(({ message }) => roles.includes(message.role)));
  const reasoning = sum(size.items, (item) => item.reasoning);
  const estimates = Object.entries({
    "system prompt": estimate(snapshot.systemPrompt) * size.scale,
    "tool definitions": sum(tools, ({ tokens }) => tokens) * size.scale,
    checkpoint: size.checkpoint + tokensOf("branchSummary"),
    prompts: tokensOf("user", "custom"),
    replies: Math.max(0, tokensOf("assistant") - reasoning),
    reasoning,
    "tool output": tokensOf("toolResult", "bashExecution"),
  });
  const factor = totalTokens / (sum(estimates, ([, tokens]) => tokens) || 1);
  const largest = [
    ...messageItems(snapshot, size),
    ...tools.map((tool) => ({ ...tool, tokens: tool.tokens * size.scale })),
  ]
    .toSorted((a, b) => b.tokens - a.tokens)
    .slice(0, MAX_ITEMS);
  return {
    totalTokens,
    windowTokens,
    parts: estimates.map(([name, tokens]) => ({ name, tokens: Math.round(tokens * factor) })),
    largest: largest.map((item) => ({ ...item, tokens: Math.round(item.tokens * factor) })),
    price: priceOf(snapshot, totalTokens),
  };
};

/** One item costs a fraction of a cent, so these amounts have more digits than others. */
const dollars = (usd: number): string => (usd > 0 && usd < 0.000_05 ? "<$0.0001" : `$${usd.toFixed(4)}`);

/** An item's figures and label, in `width` columns. */
const rowOf = ({ price }: Contents, { tokens, label }: Item, width: number): string => {
  const figures = Format.tokens(tokens).padStart(6) + (price === undefined ? "" : dollars(tokens * price).padStart(11));
  return `${figures}  ${Labels.fit(label, width - figures.length - 2)}`;
};

const pageOf = ({ id, label, tokens, text }: Item): Page => ({
  title: `${id} · ${Format.tokens(tokens)} tokens · ${label}`,
  text: text(),
});

export const chart = (contents: Contents): Chart => {
  const { totalTokens, windowTokens, parts, largest, price } = contents;
  const cost = price === undefined ? "" : ` · ${dollars(totalTokens * price)} a request`;
  const share = (tokens: number): number => tokens / Math.max(1, totalTokens);
  return {
    title: `Context: about ${Format.tokens(totalTokens)} of ${Format.tokens(windowTokens)} tokens${cost}`,
    bars: parts.map(({ name, tokens }) => ({
      label: `${name.padEnd(16)} ${Format.tokens(tokens).padStart(6)} ${`${Math.round(share(tokens) * 100)}%`.padStart(4)}`,
      bar: "█".repeat(Math.round(share(tokens) * BAR)) || (tokens > 0 ? "▏" : ""),
    })),
    heading: `tokens${price === undefined ? "" : "  a request"}  the largest items`,
    rows: largest.map((item) => ({
      label: rowOf(contents, item, WIDTH - 2),
      page: () => pageOf(item),
    })),
  };
};

/** The chart for clients that have no screen of ours, with the ids that other commands take. */
export const text = (contents: Contents): string => {
  const { title, bars, heading } = chart(contents);
  const items = contents.largest
    .slice(0, ITEMS_IN_TEXT)
    .map((item) => `${(item.id.startsWith(TOOL_PREFIX) ? "" : item.id).padEnd(8)} ${rowOf(contents, item, WIDTH - 9)}`);
  return [
    title,
    ...bars.map(({ label, bar }) => `${label} ${bar}`.trimEnd()),
    `${"id".padEnd(8)} ${heading}`,
    ...items,
    "/compaction open <id> shows a message, and /compaction drop <id> takes it out.",
  ].join("\n");
};

/** One object on one line, for scripts. */
export const json = ({ totalTokens, parts, largest }: Contents): string =>
  JSON.stringify({ totalTokens, parts, largest: largest.map(({ id, label, tokens }) => ({ id, label, tokens })) });
