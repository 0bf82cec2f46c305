/** A scripted model behind a strict server on loopback: a real tokenizer, a hard window, its format's rules and a prompt cache. */
import { hash } from "node:crypto";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { anthropic } from "./formats/anthropic.ts";
import { completions } from "./formats/completions.ts";
import { google } from "./formats/google.ts";
import { responses } from "./formats/responses.ts";
import { asEvent, type Turn, type Wire } from "./wire.ts";

/** The wire formats, under Pi's names for them. */
export const WIRES = {
  "openai-completions": completions,
  "openai-responses": responses,
  "anthropic-messages": anthropic,
  "google-generative-ai": google,
};

export type Api = keyof typeof WIRES;

/** A request as it came, with the fields that every format has. */
interface Body {
  readonly model: string;
  readonly tools?: ReadonlyArray<Readonly<Record<string, unknown>>>;
}

export const tokensIn = (text: string): number => countTokens(text, { disallowedSpecial: new Set() });

/** Dollars for a million tokens. */
export const PRICES = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 0 } as const;

export type Role = "agent" | "summarizer" | "verifier";

export interface Reply {
  readonly text?: string;
  readonly thinking?: string;
  readonly calls?: ReadonlyArray<readonly [name: string, args: object, id?: string]>;
  /** Ends at the output limit. */
  readonly capped?: boolean;
  /** Has no output at all, and ends as a finished reply does or, if `starved`, as one at its output limit. */
  readonly nothing?: "empty" | "starved";
  /** Reports this prompt size in place of the true one. */
  readonly promptTokens?: number;
  readonly error?: readonly [status: number, message: string, headers?: Readonly<Record<string, string>>];
  /** `keep-alive` sends only comments, for ever. `cut` drops the connection after the first event, and `break` after the text. */
  readonly fault?: "hang" | "keep-alive" | "cut" | "break";
  readonly delayMs?: number;
}

export interface Exchange {
  readonly role: Role;
  readonly body: Body;
  readonly turns: ReadonlyArray<Turn>;
  readonly tools: ReadonlyArray<string>;
  /** The text of all turns, and of the last. */
  readonly text: string;
  readonly last: string;
  readonly prompt: number;
  readonly cached: number;
  /** The tokens that it pays to add to an `explicit` cache. */
  readonly written: number;
  readonly maxOutput: number;
  readonly bytes: number;
  /** How many other requests were open when it came. */
  readonly alongside: number;
  readonly startedAt: number;
  endedAt?: number;
  output: number;
  /** The rules of its format that it breaks, for which it is refused as `invalid`. */
  readonly broken: ReadonlyArray<string>;
  outcome: "open" | "answered" | "starved" | "too large" | "invalid" | "refused" | "failed";
}

/** `index` counts the earlier requests of that role which reached the script. */
export type Script = (exchange: Exchange, index: number) => Reply | Promise<Reply>;

export interface CacheOptions {
  /** How long a prefix lasts after its last use, by the clock `now`. For ever by default. */
  readonly lifetimeMs?: number;
  readonly now?: () => number;
  /** Caches only requests that ask with `cache_control`, and reports their new tokens as written. */
  readonly explicit?: boolean;
  /** Gives each role a cache of its own, so that a summary cannot read what the agent wrote. */
  readonly unshared?: boolean;
}

export interface ProviderOptions extends Partial<Record<Role, Script>> {
  readonly api?: Api;
  /** The real window of each model. */
  readonly windows: Readonly<Record<string, number>>;
  readonly overflowText?: (window: number, exchange: Exchange) => string;
  readonly maxBytes?: number;
  /** Sees every request first. An error that it returns is the reply. */
  readonly refuse?: (exchange: Exchange) => Reply["error"];
  readonly hideUsage?: boolean;
  readonly cache?: CacheOptions;
  /** Empties each exchange's `body` and `turns` once it is answered, so that thousands of them fit in memory. */
  readonly forgetful?: boolean;
}

export interface Provider {
  readonly url: string;
  readonly exchanges: ReadonlyArray<Exchange>;
  readonly by: (role: Role) => ReadonlyArray<Exchange>;
  readonly open: () => number;
  readonly close: () => void;
}

export const notes = (mark: string): string =>
  ["Goal", "Constraints & Preferences", "Progress", "Key Decisions", "Next Steps", "Critical Context"]
    .map((name) => `## ${name}\n- ${mark}`)
    .join("\n\n");

export const submit = (mark: string): Reply => ({ calls: [["write_summary", { summary: notes(mark) }]] });

export const dollars = (exchanges: ReadonlyArray<Exchange>): number =>
  exchanges
    .filter(({ outcome }) => outcome === "answered")
    .reduce(
      (total, { prompt, cached, output }) =>
        total + ((prompt - cached) * PRICES.input + cached * PRICES.cacheRead + output * PRICES.output) / 1e6,
      0,
    );

/** The output tokens that a reply needs. With less room than that, it is cut off. */
export const outputOf = ({ thinking = "", text = "", calls = [] }: Reply): number =>
  tokensIn(thinking + text + calls.map(([, args]) => JSON.stringify(args)).join("")) + 4;

const DEFAULTS: Readonly<Record<Role, Script>> = {
  agent: () => ({ text: "All done." }),
  summarizer: () => ({ text: notes("scripted draft") }),
  verifier: () => submit("scripted verified"),
};

const IMAGE_TOKENS = 1200;

const flat = ({ text, calls }: Turn): string => [text, ...calls.map(({ name, json }) => `${name}(${json})`)].join(" ");

/** Whether `text` is the instruction that is added to the agent's own request. */
export const asksForSummary = (text: string): boolean => text.startsWith("Pause the task.");

const roleOf = (tools: ReadonlyArray<string>, last: Turn | undefined): Role => {
  if (tools.includes("write_summary")) return "verifier";
  return tools.length === 0 || (last?.role === "user" && asksForSummary(last.text)) ? "summarizer" : "agent";
};

const isPaired = (turns: ReadonlyArray<Turn>): boolean => {
  let waiting: ReadonlyArray<string> = [];
  return (
    turns.every(({ role, calls, answers }) => {
      const isValid = answers === undefined ? waiting.length === 0 || role === "assistant" : waiting.includes(answers);
      waiting = [...waiting.filter((id) => id !== answers), ...calls.map(({ id }) => id)];
      return isValid;
    }) && waiting.length === 0
  );
};

const tooLong = (window: number, { prompt, maxOutput }: Exchange): string =>
  `This model's maximum context length is ${window} tokens, but the request needs ${prompt + maxOutput}.`;

export const startProvider = async (options: ProviderOptions): Promise<Provider> => {
  const { api = "openai-completions", windows, overflowText = tooLong, maxBytes = Infinity } = options;
  const wire = WIRES[api] as Wire<unknown>;
  const exchanges: Array<Exchange> = [];
  const reached: Record<Role, number> = { agent: 0, summarizer: 0, verifier: 0 };
  const sizes = new Map<string, number>();
  const { lifetimeMs = Infinity, now = Date.now, explicit = false, unshared = false } = options.cache ?? {};
  const cachedAt = new Map<string, number>();
  const open = (): number => exchanges.filter(({ endedAt }) => endedAt === undefined).length;

  const receive = (
    path: string,
    raw: string,
    startedAt: number,
    time: number,
  ): readonly [Exchange, prefixes: ReadonlyArray<string>] => {
    // Google names the model in the path.
    const body = { model: /models\/([^:]+)/.exec(path)?.[1], ...JSON.parse(raw) } as Body;
    const { turns, tools, maxOutput } = wire.read(body);
    const rules = { "Each call has its result, and each result its call.": isPaired(turns), ...wire.rules(body) };
    const role = roleOf(tools, turns.at(-1));
    const usesCache = !explicit || raw.includes('"cache_control":{');
    const prefixes: Array<string> = [];
    let [prompt, cached] = [0, 0];
    for (const [text, images] of [
      [body.model + JSON.stringify(body.tools ?? ""), 0] as const,
      ...turns.map((each) => [flat(each), each.images] as const),
    ]) {
      const digest = hash("md5", text);
      if (!sizes.has(digest)) sizes.set(digest, tokensIn(text) + 3);
      prompt += (sizes.get(digest) ?? 0) + images * IMAGE_TOKENS;
      if (usesCache) prefixes.push(hash("md5", `${prefixes.at(-1) ?? (unshared && role)}${digest}`));
      if (time - (cachedAt.get(prefixes.at(-1) ?? "") ?? -Infinity) < lifetimeMs) cached = prompt;
    }
    const exchange: Exchange = {
      role,
      body,
      turns,
      tools,
      get text() {
        return exchange.turns.map(flat).join("\n");
      },
      last: turns.slice(-1).map(flat).join(""),
      prompt,
      cached,
      written: explicit && usesCache ? prompt - cached : 0,
      maxOutput,
      broken: Object.entries(rules).flatMap(([rule, holds]) => (holds ? [] : rule)),
      bytes: Buffer.byteLength(raw),
      alongside: open(),
      startedAt,
      output: 0,
      outcome: "open",
    };
    return [exchange, prefixes];
  };

  const refusal = (exchange: Exchange): readonly [Exchange["outcome"], Reply] | undefined => {
    const window = windows[exchange.body.model] ?? 0;
    if (exchange.broken.length > 0) return ["invalid", { error: [400, `Broken rule: ${exchange.broken.join(" ")}`] }];
    const error = options.refuse?.(exchange);
    if (error) return ["refused", { error }];
    if (exchange.bytes > maxBytes) return ["too large", { error: [413, "Payload Too Large"] }];
    return exchange.prompt + exchange.maxOutput > window
      ? ["too large", { error: [400, overflowText(window, exchange)] }]
      : undefined;
  };

  const respond = (response: ServerResponse, exchange: Exchange, reply: Reply): Exchange["outcome"] => {
    if (reply.error) {
      const [status, message, headers] = reply.error;
      response
        .writeHead(status, { "content-type": "application/json", ...headers })
        .end(JSON.stringify({ error: { message } }));
    }
    if (reply.error || reply.fault === "hang") return "failed";
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (reply.fault === "keep-alive") {
      const timer = setInterval(() => response.write(": still here\n\n"), 20);
      response.on("close", () => clearInterval(timer));
      return "failed";
    }
    const replyId = `${exchanges.indexOf(exchange)}_${process.pid}`;
    const calls = (reply.calls ?? []).map(([name, args, id], at) => ({
      id: id ?? `call_${replyId}_${at}`,
      name,
      json: JSON.stringify(args),
    }));
    const { text = "", thinking, capped = false, promptTokens: prompt = exchange.prompt } = reply;
    const wanted = reply.nothing ? 0 : outputOf(reply);
    const isStarved = wanted > exchange.maxOutput;
    exchange.output = isStarved || capped ? exchange.maxOutput : wanted;
    const usage = options.hideUsage
      ? undefined
      : { prompt, cached: Math.min(prompt, exchange.cached), written: exchange.written, output: exchange.output };
    const answer = isStarved
      ? { text: `I${text.slice(0, exchange.maxOutput - 1)}`, calls: [] }
      : { text, thinking, calls };
    const isCut = isStarved || capped || reply.nothing === "starved";
    const events = wire.frames({ ...answer, id: replyId, isCut, usage }).map(asEvent);
    const written = reply.fault === "break" ? events.findIndex((event) => event.includes(text)) + 1 : 1;
    if (reply.fault) response.write(events.slice(0, written).join(""), () => response.destroy());
    else response.end(events.join(""));
    return reply.fault ? "failed" : isStarved ? "starved" : "answered";
  };

  const server = createServer(async (request, response) => {
    const startedAt = performance.now();
    const raw = await readText(request).catch(() => undefined);
    if (raw === undefined || response.destroyed) return;
    const time = now();
    const [exchange, prefixes] = receive(request.url ?? "", raw, startedAt, time);
    exchanges.push(exchange);
    response.on("close", () => (exchange.endedAt = performance.now()));
    const [refused, rejection] = refusal(exchange) ?? [];
    const reply =
      rejection ?? (await (options[exchange.role] ?? DEFAULTS[exchange.role])(exchange, reached[exchange.role]++));
    if (reply.delayMs) await delay(reply.delayMs);
    const outcome = response.destroyed ? "failed" : respond(response, exchange, reply);
    exchange.outcome = refused ?? outcome;
    if (outcome === "answered") for (const prefix of prefixes) cachedAt.set(prefix, time);
    if (options.forgetful) Object.assign(exchange, { body: { model: exchange.body.model }, turns: [] });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${api === "anthropic-messages" ? "" : "/v1"}`,
    exchanges,
    by: (role) => exchanges.filter((exchange) => exchange.role === role),
    open,
    close: () => server.close().closeAllConnections(),
  };
};
