/** Seeded text, tasks and sessions. */
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { type MemorySession, memorySession, testModel } from "../src/layers/testing/memorySession.ts";
import { type Script, tokensIn } from "./provider.ts";

export interface Dice {
  /** From 0 up to, but not including, `below`. */
  readonly int: (below: number) => number;
  readonly chance: (probability: number) => boolean;
  readonly pick: <A>(choices: ReadonlyArray<A>) => A;
}

/** A xorshift generator, stirred so that neighbouring seeds differ from the first draw. */
export const dice = (seed: number): Dice => {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  const next = (): number => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (Math.imul(state, 0x2545f491) >>> 0) / 2 ** 32;
  };
  const int = (below: number): number => Math.floor(next() * below);
  return {
    int,
    chance: (probability) => next() < probability,
    pick: <A>(choices: ReadonlyArray<A>) => choices[int(choices.length)] as A,
  };
};

const WORDS =
  "every invoice moves through review before payment unless its supplier has changed bank details within the last month and nobody confirmed them".split(
    " ",
  );
const IDEOGRAPHS = [..."发票审核付款供应商银行账户变更确认订单库存仓库运输延迟客户退货"];

const LINES = {
  prose: (d: Dice): string => `${Array.from({ length: 12 }, () => d.pick(WORDS)).join(" ")}.`,
  log: (d: Dice): string =>
    `2026-04-${10 + d.int(18)}T${10 + d.int(13)}:${10 + d.int(49)}Z WARN req=${d.int(2 ** 31).toString(16)} 10.${d.int(255)}.${d.int(255)}.7 ${d.int(9999)}ms`,
  json: (d: Dice): string =>
    JSON.stringify({ sku: d.int(1e9).toString(36), qty: d.int(500), at: [d.int(9e4) / 1e3, d.int(9e4) / 1e3] }),
  cjk: (d: Dice): string => `${Array.from({ length: 30 }, () => d.pick(IDEOGRAPHS)).join("")}。`,
  code: (d: Dice): string =>
    `  const ${d.pick(WORDS)}Total = await load(${d.pick(WORDS)}.id, { limit: ${d.int(99)} });`,
};

export type Kind = keyof typeof LINES;
export const KINDS = Object.keys(LINES) as ReadonlyArray<Kind>;

export const text = (kind: Kind, chars: number, seed: number = 0): string => {
  const d = dice(seed);
  const lines: Array<string> = [];
  for (let length = 0; length < chars; length += (lines.at(-1)?.length ?? 0) + 1) lines.push(LINES[kind](d));
  return lines.join("\n");
};

export const emptySession = (): MemorySession =>
  memorySession({ model: testModel({ provider: "loopback" }), manager: SessionManager.inMemory("/") });

/** Adds user turns of six reads each, until about `tokens` more are in context. Replies report their true usage. */
export const work = (session: MemorySession, tokens: number, kind: Kind = "prose"): MemorySession => {
  let used = session.manager
    .buildSessionProjection()
    .messages.reduce(
      (total, message) => total + tokensIn(JSON.stringify("content" in message ? message.content : "")),
      1400,
    );
  const first = session.manager.getEntries().length;
  const end = used + tokens;
  for (let step = first; used < end; step++) {
    if ((step - first) % 6 === 0) session.user(`Review module ${step} of the billing service.`);
    const output = text(kind, 4000, step);
    session.tool("read", { path: `src/billing/module${step}.ts` }, output);
    used += tokensIn(output) + 25;
    if ((step - first) % 6 === 5 || used >= end)
      session.assistant({ text: `Module ${step} is reviewed.`, usage: { input: used, output: 6 } });
  }
  return session;
};

export const asFile = ({ manager }: MemorySession): string =>
  [manager.getHeader(), ...manager.getEntries()].map((entry) => JSON.stringify(entry)).join("\n");

/** A session file with about `tokens` in context. */
export const history = (tokens: number, kind?: Kind): string => asFile(work(emptySession(), tokens, kind));

export const FINAL = "Every file is read.";

/** Files to read, and an agent that reads them one a turn. A turn that was refused or starved is asked for again. */
export const reading = (
  steps: number,
  { kind = "prose", chars = 4000, delayMs = 0 }: { kind?: Kind; chars?: number; delayMs?: number } = {},
): { files: Record<string, string>; agent: Script } => {
  let step = 0;
  return {
    files: Object.fromEntries(Array.from({ length: steps }, (_, n) => [`page${n}.txt`, text(kind, chars, 5000 + n)])),
    agent: ({ maxOutput }) => {
      if (step >= steps) return { text: FINAL, delayMs };
      return { calls: [["read", { path: `page${maxOutput < 20 ? step : step++}.txt` }]], delayMs };
    },
  };
};
