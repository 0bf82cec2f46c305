import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { text } from "../../harness/content.ts";
import { FREE_WRITES, PAID_WRITES } from "../../harness/prices.ts";
import { answerStep } from "../../harness/recording.ts";
import { dollarsOf, replay, Stuck } from "../../harness/replay.ts";
import { STOCK } from "../../harness/sandbox.ts";

const MINUTE = 60_000;
const folder = mkdtempSync(join(tmpdir(), "replay-test-"));
afterAll(() => rmSync(folder, { recursive: true }));

let ids = 0;
const toolStep = (name, args, result, afterMs = 0) => ({
  ...answerStep(""),
  afterMs,
  calls: [{ id: `recorded_${ids++}`, name, args, result, isError: false }],
});
/** Each run reads about 4,000 tokens. */
const readingRuns = (count, pauseMs = 0) =>
  Array.from({ length: count }, (_, n) => ({
    prompt: `Read part ${n}.`,
    steps: [toolStep("read", { path: `${n}.txt` }, text("prose", 24_000, n), pauseMs), answerStep("Read.")],
  }));
const messagesOf = ({ session }) =>
  session
    .trim()
    .split("\n")
    .flatMap((line) => JSON.parse(line).message ?? []);

it.each([
  [
    "with a write price and a tier",
    { ...PAID_WRITES, tiers: [{ ...PAID_WRITES, cacheWrite: 9, inputTokensAbove: 6000 }] },
  ],
  ["with none", FREE_WRITES],
])("lets the cache expire in pauses and slow tools, and bills what Pi itself counts, %s", async (_, prices) => {
  const [first, second, third] = readingRuns(3);
  second.steps[0].afterMs = 4 * MINUTE;
  second.steps[1].afterMs = 6 * MINUTE;
  third.steps[0].afterMs = 60 * MINUTE;
  const replayed = await replay([first, second, third], { ...STOCK, window: 200_000, prices });

  expect(replayed.charges.map(({ cached }) => cached > 0)).toEqual([false, true, true, false, false, true]);
  expect(replayed.charges.map(({ atMs }) => atMs / MINUTE)).toEqual([0, 0, 4, 9, 14, 14]);
  const replies = messagesOf(replayed).filter(({ role }) => role === "assistant");
  expect(Math.floor((replies.at(-1).timestamp - replies[0].timestamp) / (10 * MINUTE))).toBe(7);
  for (const [at, { usage }] of replies.entries())
    expect(replayed.charges[at].dollars).toBeCloseTo(usage.cost.total, 9);
  expect(replayed.stops).toEqual([2, 4, 6].map((count) => dollarsOf(replayed.charges.slice(0, count))));
});

it.each([
  ["warms the cache in a pause and in a slow tool, as Pi does by default", {}, 3],
  ["leaves a cache alone whose lifetime Pi does not know", { unlistedCacheMs: 30 * MINUTE }, 0],
])("%s", async (_, cache, warmings) => {
  const [first, second] = readingRuns(2);
  first.steps[0].calls[0].result = text("prose", 1_800_000);
  second.steps[0].afterMs = 11 * MINUTE;
  second.steps[1].afterMs = 6 * MINUTE;
  const { charges } = await replay([first, second], { ...STOCK, ...cache, window: 1_000_000, prices: PAID_WRITES });
  expect(charges.filter(({ role }) => role === "warming")).toHaveLength(warmings);
  expect(charges.slice(2).map(({ cached }) => cached > 100_000)).not.toContain(false);
});

it("runs no recorded command or slash command, and keeps thinking and errors", async () => {
  const mark = join(folder, "ran");
  const step = { ...toolStep("bash", { command: `touch ${mark}` }, "exit 1"), thinking: "Let me try." };
  step.calls[0].isError = true;
  const runs = [{ prompt: "/compaction status", steps: [step, answerStep("Failed.")] }];
  const replayed = await replay(runs, { window: 200_000, prices: PAID_WRITES });
  expect(existsSync(mark)).toBe(false);
  expect(replayed.context.slice(1).map((turn) => turn.text.trim())).toEqual([
    "/compaction status",
    "Let me try.",
    "exit 1",
  ]);
  expect(messagesOf(replayed).find(({ role }) => role === "toolResult").isError).toBe(true);
});

it("fires a timer at its time in a pause, and waits for the compaction that it starts", async () => {
  const extension = join(folder, "idle.ts");
  writeFileSync(
    extension,
    `export default (pi) => {
      let timer;
      pi.on("agent_start", () => clearTimeout(timer));
      pi.on("agent_settled", (_, ctx) => { timer = setTimeout(() => ctx.compact(), ${3 * MINUTE}).unref(); });
    };`,
  );
  const runs = readingRuns(9, MINUTE);
  runs[8].steps[0].afterMs = 30 * MINUTE;
  const replayed = await replay(runs, { extensions: [extension], window: 200_000, prices: PAID_WRITES });

  expect(replayed.compactions).toHaveLength(1);
  const lastBefore = messagesOf(replayed).filter(({ role }) => role === "assistant")[15];
  expect(Math.round((Date.parse(replayed.compactions[0].timestamp) - lastBefore.timestamp) / MINUTE)).toBe(3);
  // Pi's own summary does not ask for the cache, so it pays for no write. It counts towards the run before it.
  expect(replayed.charges[16]).toMatchObject({ role: "summarizer", written: 0, cached: 0 });
  expect(replayed.stops[7]).toBe(dollarsOf(replayed.charges.slice(0, -2)));
});

it.each([false, true])(
  "verifies in three turns, and a summary misses the cache if unshared is %s",
  async (unshared) => {
    // Under "auto", a bill this small would send the short transcript, which does not ask for the agent's cache.
    const options = { window: 64_000, prices: PAID_WRITES, config: { compactAt: "60%" }, unshared };
    const { charges, compactions } = await replay(readingRuns(14), options);
    const summaries = charges.filter(({ role }) => role === "summarizer");
    const [summary] = summaries;
    expect(compactions.length).toBeGreaterThan(0);
    expect(charges.filter(({ role }) => role === "verifier")).toHaveLength(3 * summaries.length);
    expect(summary.cached > 0).toBe(!unshared);
    expect(Math.round(summary.output / 1000)).toBe(2);
  },
);

it("says where a side got stuck", async () => {
  const runs = [...readingRuns(1), { prompt: text("prose", 300_000), steps: [answerStep("Read.")] }];
  const piSettings = { compaction: { enabled: false } };
  await expect(replay(runs, { ...STOCK, piSettings, window: 32_768, prices: PAID_WRITES })).rejects.toEqual(
    new Stuck("stuck in run 2 of 2"),
  );
});
