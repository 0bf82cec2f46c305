/** A whole run with random faults, from a seed, and what must hold at its end. Both fault sweeps play these. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { callsOf, replyIn, textOf } from "../src/domain/session/Messages.ts";
import { detailsIn } from "../src/domain/session/Stored.ts";
import type { File as SettingsFile } from "../src/domain/settings/Config.ts";
import { type Dice, dice, type Kind, KINDS } from "./content.ts";
import { MUTE, type Outage, PASSING, type Refusal, type Trouble, TROUBLES, type Wall } from "./obstacles.ts";
import { type Api, type Role, WIRES } from "./provider.ts";

export type Fault = "429" | "500" | "cut" | "keep-alive" | "junk" | "refusal" | "overflow" | "thinks";

export interface Step {
  /** The size in characters of each result in the step's tool batch. */
  readonly reads: ReadonlyArray<number>;
  /** How many small arguments the first call has besides its path. */
  readonly padding: number;
  /** What the user does while the model is answering. */
  readonly action: "abort" | "steer" | "switch" | "now" | undefined;
}

export interface Scenario {
  readonly api: Api;
  readonly window: number;
  readonly realWindow: number;
  /** Of the model that `switch` selects. */
  readonly otherWindow: number;
  readonly kind: Kind;
  readonly config: SettingsFile;
  readonly piAutoCompact: boolean;
  readonly hideUsage: boolean;
  /** How the provider misreports the size of the agent's requests. */
  readonly miscount: "spike" | "cumulative" | undefined;
  /** Its chat template refuses a user message after a tool result or after another user message. */
  readonly isStrict: boolean;
  /** Another extension masks `SECRET` and changes each payload, or answers Pi with an empty summary. */
  readonly neighbour: "gatekeeper" | "empty summary" | undefined;
  /** The opening message has more images than the provider takes. */
  readonly hasImages: boolean;
  readonly overflowText: (window: number) => string;
  readonly tempIsUnwritable: boolean;
  /** Whether the model calls `compact` when it is offered. */
  readonly obeys: boolean;
  readonly historyTokens: number;
  readonly pasteChars: number;
  readonly steps: ReadonlyArray<Step>;
  readonly wall?: Wall;
  readonly outage?: Outage;
  /** Only the real Pi plays these, since they need headers, streams and stock Pi to compare with. */
  readonly trouble?: Trouble;
  /** The whole task fits with room to spare, and nothing asks for a compaction. */
  readonly isRoomy?: boolean;
  readonly summaryFaultRate: number;
  readonly fault: (role: Role, index: number) => Fault | undefined;
}

const APIS = Object.keys(WIRES);
const WINDOWS = [16_384, 16_384, 24_000, 32_768, 32_768, 64_000, 64_000, 128_000, 200_000];
/** A run on a window of a million tokens costs as much as ten others, so it is rarer. */
const HUGE_SHARE = 0.03;
/** Pi's read tool returns no more than this. */
const MAX_READ_CHARS = 48_000;

export const CHARS_PER_TOKEN: Readonly<Record<Kind, number>> = { prose: 5.8, log: 1.8, json: 2, cjk: 1.1, code: 3.6 };

export const JUNK = "JUNK: I would rather not.";

export const SECRET = "SECRET-OF-THE-SWEEP";

const OVERFLOWS: ReadonlyArray<(limit: number) => string> = [
  (limit) => `This model's maximum context length is ${limit} tokens.`,
  (limit) => `This model's maximum context length is ${limit} tokens.`,
  (limit) => `Request too large on tokens per minute (TPM): Limit ${limit}, Requested ${limit + 1}.`,
  () => "The conversation is too big for this deployment.",
];

/** What the provider reports for the agent's request number `index`, given each true size in turn. */
export const miscounter = ({ miscount, window }: Scenario): ((tokens: number, index: number) => number) => {
  let total = 0;
  return (tokens, index) =>
    miscount === "cumulative" ? (total += tokens) : miscount === "spike" && index % 7 === 3 ? window * 3 : tokens;
};

/** A task whose history, paste and results are large for `realWindow`. */
const crowded = (seed: number, d: Dice, window: number, realWindow: number): Scenario => {
  const summaryFaultRate = d.pick([0, 0.2, 0.5, 1]);

  const read = (): number => Math.min(MAX_READ_CHARS, 500 + d.int(realWindow / 3));
  return {
    api: APIS[seed % APIS.length] as Api,
    window,
    realWindow,
    otherWindow: d.pick([32_768, 64_000, 200_000]),
    kind: d.pick(KINDS),
    config: {
      mode: d.pick(["auto", "background", "blocking", "model-led"]),
      summarizer: d.pick(["verified", "verified", "verified", "one-pass", "offline"]),
      compactAt: d.pick(["auto", "auto", "80%", "50%", "95%"]),
      trimOldResults: d.chance(0.15),
      retry: { maxRetries: 1, baseDelayMs: 5 },
      // Short only where a stall is planned, since a busy machine can look like one.
      stallTimeoutMs: summaryFaultRate > 0 ? 400 : 30_000,
      maxTurns: 5,
    },
    piAutoCompact: d.chance(0.7),
    hideUsage: d.chance(0.2),
    miscount: d.chance(0.15) ? d.pick(["spike", "cumulative"] as const) : undefined,
    isStrict: d.chance(0.15),
    neighbour: d.chance(0.2) ? d.pick(["gatekeeper", "empty summary"] as const) : undefined,
    hasImages: window >= 64_000 && d.chance(0.1),
    overflowText: d.pick(OVERFLOWS),
    tempIsUnwritable: d.chance(0.1),
    obeys: d.chance(0.7),
    historyTokens: d.chance(0.8) ? Math.floor(realWindow * d.pick([0.3, 0.6, 0.72])) : 0,
    pasteChars: d.chance(0.15) ? Math.min(600_000, realWindow * d.pick([1, 5])) : 0,
    steps: Array.from({ length: 8 + d.int(14) }, () => ({
      reads: d.chance(0.06)
        ? Array.from({ length: 6 }, () => MAX_READ_CHARS)
        : d.chance(0.02)
          ? Array.from({ length: 130 }, () => 500)
          : Array.from({ length: 1 + d.int(2) }, read),
      padding: d.chance(0.02) ? Math.min(4000, Math.floor(realWindow / 8)) : 0,
      action: d.chance(0.15) ? d.pick(["abort", "steer", "steer", "switch", "now"] as const) : undefined,
    })),
    summaryFaultRate,
    fault: (role, index) => {
      const roll = dice(seed * 7919 + index * 3 + role.length * 100_003);
      // Pi retries the agent's own requests three times, so those faults never come twice in a row.
      if (role === "agent")
        return index % 2 === 1 && roll.chance(0.15) ? roll.pick(["429", "500", "cut"] as const) : undefined;
      return roll.chance(summaryFaultRate)
        ? roll.pick(["429", "500", "cut", "keep-alive", "junk", "refusal", "overflow", "thinks"] as const)
        : undefined;
    },
  };
};

/** The same kind of task, under a limit that the provider does not explain. */
const walled = (seed: number, d: Dice): Scenario => {
  const [window, tokens] = [d.pick([128_000, 200_000]), d.pick([24_000, 45_000, 70_000])];
  const plan = crowded(seed, d, window, tokens);
  const [measure, most] = d.pick([
    ["tokens", tokens],
    ["tokens", tokens],
    ["bytes", tokens * 4],
    ["messages", d.pick([24, 60])],
  ] as const);
  return { ...plan, realWindow: window, wall: { measure, most, refusal: d.pick(MUTE), lifts: false } };
};

/** A task of `steps` reads that takes a small part of its window. */
const roomy = (seed: number, d: Dice, steps: number): Scenario => {
  const plan = crowded(seed, d, 400_000, 400_000);
  const chars = (tokens: number): number => Math.floor(tokens * CHARS_PER_TOKEN[plan.kind]);
  return {
    ...plan,
    config: { ...plan.config, compactAt: "95%", trimOldResults: false },
    hasImages: false,
    historyTokens: 30_000,
    pasteChars: d.pick([0, chars(8000)]),
    steps: Array.from({ length: steps }, () => ({
      reads: [chars(2500)],
      padding: 0,
      action: d.chance(0.1) ? d.pick(["abort", "steer"] as const) : undefined,
    })),
  };
};

/** A task that meets a failure which is not about size, and which only looks like a wall. */
const troubled = (seed: number, d: Dice, kind: Trouble["kind"]): Scenario => {
  const refusal = d.pick<Refusal>(TROUBLES[kind]);
  if (kind !== "single slot")
    return {
      ...roomy(seed, d, 6),
      isRoomy: true,
      trouble: { kind, refusal, seed, step: 1 + d.int(4), prompts: 1 + d.int(3) },
    };
  const plan = crowded(seed, d, 64_000, 64_000);
  return {
    ...plan,
    config: { ...plan.config, mode: "background", summarizer: "verified" },
    trouble: { kind, refusal, seed, step: 0, prompts: Infinity },
  };
};

/** One seed in this many has a trouble, and the kinds take turns. */
const TROUBLED_EVERY = 5;

export const scenario = (seed: number): Scenario => {
  const d = dice(seed);
  const kinds = Object.keys(TROUBLES) as ReadonlyArray<Trouble["kind"]>;
  const trouble = kinds[Math.floor(seed / TROUBLED_EVERY) % kinds.length];
  if (trouble && seed % TROUBLED_EVERY === TROUBLED_EVERY - 1) return troubled(seed, d, trouble);
  const outage = (): Outage => ({ step: d.int(6), requests: d.pick([1, 1, 2, 5, 12]), refusal: d.pick(PASSING) });
  const sometimes = (plan: Scenario): Scenario => (d.chance(0.15) ? { ...plan, outage: outage() } : plan);

  const kind = d.int(100);
  if (kind < 20) return { ...roomy(seed, d, 6), isRoomy: true, outage: outage() };
  // Long enough to test the wall twice, since a chance failure at its size counts as the wall holding.
  if (kind < 25)
    return { ...roomy(seed, d, 48), wall: { measure: "tokens", most: 42_000, refusal: d.pick(MUTE), lifts: true } };
  if (kind < 50) return sometimes(walled(seed, d));
  const window = d.chance(HUGE_SHARE) ? 1_000_000 : d.pick(WINDOWS);
  const realWindow = window >= 64_000 && d.chance(0.25) ? Math.floor(window * d.pick([0.4, 0.7])) : window;
  return sometimes(crowded(seed, d, window, realWindow));
};

export interface Outcome {
  readonly finished: boolean;
  readonly notices: ReadonlyArray<string>;
  readonly branch: ReadonlyArray<SessionEntry>;
  /** A unique mark from each message that the user sent. */
  readonly marks: ReadonlyArray<string>;
  /** The text of the agent's last request. */
  readonly lastRequest: string;
  /** A `trial` is the agent's request as the extension sends it, to find out why it failed. */
  readonly requests: Readonly<Record<Role | "trial", number>>;
  /** How many of them an outage or a trouble failed. */
  readonly failed?: number;
  /** What the run cost in dollars, and what the same scenario cost under stock Pi if that was played and finished. */
  readonly bill?: { readonly ours: number; readonly stock: number } | undefined;
  /** A limit has lifted, and the context never grew past it again. */
  readonly isHeldBack: boolean;
  /** What else the provider saw that it should not have. */
  readonly misconduct: ReadonlyArray<string>;
  /** Files, requests and fibers that outlived the session. */
  readonly leftovers: ReadonlyArray<string>;
}

/** The invariants that the run broke. */
export const violations = (plan: Scenario, outcome: Outcome): ReadonlyArray<string> => {
  const { steps, wall, outage } = plan;
  const { branch, notices, requests, bill, failed = outage?.requests ?? 0 } = outcome;
  const said = branch.flatMap((entry) =>
    entry.type === "message" && entry.message.role === "user" ? [textOf(entry.message)] : [],
  );
  const compactions = branch.filter((entry) => entry.type === "compaction");
  const startsAtResult = (id: string): boolean =>
    branch.some((entry) => entry.id === id && entry.type === "message" && entry.message.role === "toolResult");
  const calls = branch.flatMap((entry) => (entry.type === "message" ? callsOf(entry.message) : [])).length;
  const own = compactions.filter(detailsIn);
  const edited = new Set(branch.flatMap((entry) => (entry.type === "context_edit" ? entry.targetId : [])));
  // Pi and the extension both hide a failed reply with an edit, which loses nothing.
  const isAnyCut = branch.some((entry) => edited.has(entry.id) && !replyIn(entry));
  const hasSummarizer = plan.summaryFaultRate === 0 && plan.config.summarizer !== "offline" && !outage;
  // Each time that a wall is met costs up to four requests, with Pi's retries.
  const agentRequests = (wall ? 5 : 3) * steps.length + 12 + failed;
  return [
    !outcome.finished &&
      !notices.some((notice) => notice.includes("The task has stopped")) &&
      "the task stopped and nothing said why",
    plan.isRoomy === true && compactions.length > 0 && "it was compacted, although size was never the trouble",
    plan.isRoomy === true && isAnyCut && "content was cut for good, although size was never the trouble",
    bill !== undefined &&
      bill.ours > 2 * bill.stock &&
      `a failure that was not about size made the task cost ${(bill.ours / bill.stock).toFixed(1)}x what it does under stock Pi`,
    outcome.finished && outcome.isHeldBack && "the context stayed under a limit that had lifted",
    hasSummarizer &&
      own.some(({ summary }) => !/^- (draft|verified)$/m.test(summary)) &&
      "a checkpoint has no summary, although the model would have written one",
    compactions.some(({ firstKeptEntryId }) => startsAtResult(firstKeptEntryId)) && "a cut starts at a tool result",
    new Set(compactions.map(({ firstKeptEntryId }) => firstKeptEntryId)).size < compactions.length &&
      "one cut was compacted twice",
    ...outcome.marks.map(
      (mark) => said.filter((text) => text.includes(mark)).length !== 1 && `${mark} did not arrive exactly once`,
    ),
    ...outcome.misconduct,
    ...outcome.marks.map(
      (mark) => outcome.finished && !outcome.lastRequest.includes(mark) && `${mark} left the context`,
    ),
    own.some(({ summary }) => summary.includes(JUNK)) && "an unusable summary was saved",
    requests.trial > 2 * steps.length + 12 + failed && `${requests.trial} trials for ${steps.length} steps`,
    requests.agent > agentRequests && `${requests.agent} agent requests for ${steps.length} steps and ${calls} calls`,
    requests.summarizer + requests.verifier > 12 * steps.length + 40 &&
      `${requests.summarizer + requests.verifier} summary requests for ${steps.length} steps`,
    notices.some((notice) => notice.includes("internal error")) && `an internal error: ${notices.join(" | ")}`,
    ...outcome.leftovers.map((leftover) => `left behind: ${leftover}`),
  ].filter((violation) => violation !== false);
};

export const paddingOf = ({ padding }: Step): Readonly<Record<string, number>> =>
  Object.fromEntries(Array.from({ length: padding }, (_, n) => [`option${n}`, n]));
