// Whatever the newest exchange holds, some step makes the request smaller.
import { expect, it } from "vitest";
import { FINAL, reading, text } from "../../harness/content.ts";
import { startPi } from "../../harness/rpc.ts";
import { gate, otherExtension, runWithQueued } from "../support/pi.ts";

const RULE = "Leave the lockfile alone.";
const range = (length, each) => Array.from({ length }, (_, n) => each(n));
const once = (reply) => (_, n) => (n === 0 ? reply : { text: FINAL });

const expectNoResend = (pi) => {
  const requests = pi.provider.by("agent");
  const resent = requests.filter((request, n) =>
    requests.slice(0, n).some((earlier) => earlier.outcome === "too large" && earlier.text === request.text),
  );
  expect(resent.map(({ prompt }) => prompt)).toEqual([]);
};

/** The server ignores the first output limit, so that the reply can be larger than the window that Pi knows. */
const outsized = (reply) => ({
  window: 24_000,
  realWindow: 200_000,
  agent: (exchange, n) => {
    if (n === 0) Object.assign(exchange, { maxOutput: 100_000 });
    return once(reply)(exchange, n);
  },
});

it.each([
  [
    "300 calls with tiny results",
    {
      files: { "a.txt": text("log", 200) },
      ...outsized({ calls: range(300, (n) => ["read", { path: "a.txt", limit: n + 9 }]) }),
    },
  ],
  [
    "one call with 4,000 small arguments",
    outsized({ calls: [["read", { path: "a.txt", rows: range(4000, (n) => ({ id: n, tag: `t${n}` })) }]] }),
  ],
  [
    "a call with one long text and 4,000 numbers",
    outsized({ calls: [["read", { path: "a.txt", note: text("prose", 60_000), ids: range(4000, (n) => n * 1e7) }]] }),
  ],
  ["a giant thinking block", outsized({ thinking: text("prose", 160_000), calls: [["read", { path: "a.txt" }]] })],
])("goes on within the window after %s", async (_, options) => {
  await using pi = await startPi(options);
  await pi.prompt(RULE);
  expect(await pi.answer()).toBe(FINAL);
  const requests = pi.provider.by("agent");
  expect(requests.map(({ outcome, prompt }) => [outcome, prompt < 24_000])).toEqual(range(2, () => ["answered", true]));
  expect(requests[1].text).toContain(RULE);
});

it("goes on after more queued messages than the window holds, and keeps the newest", async () => {
  const { script: agent, release } = gate(once({ calls: [["read", { path: "a.txt" }]] }));
  // On a fast machine many of them share a timestamp. Here all do.
  const agentFiles = otherExtension(`
    const { now } = Date;
    let stopped;
    pi.on("input", ({ streamingBehavior }) => void (streamingBehavior && (stopped ??= now())));
    pi.on("turn_end", () => void (stopped = undefined));
    Date.now = () => stopped ?? now();`);
  await using pi = await startPi({ window: 16_384, agent, agentFiles, piSettings: { steeringMode: "all" } });
  const remarks = range(200, (n) => `Remark ${n}: ${text("log", 150, n)}`);
  await runWithQueued(pi, release, RULE, "steer", remarks);
  expect(await pi.answer()).toBe(FINAL);
  const kept = [
    ...pi.provider
      .by("agent")
      .at(-1)
      .text.matchAll(/Remark (\d+):/g),
  ].map(([, n]) => Number(n));
  expect(kept.length).toBeGreaterThan(1);
  expect(kept).toEqual(range(200, (n) => n).slice(-kept.length));
  expect(pi.provider.by("agent").at(-1).text).toContain(RULE);
  expectNoResend(pi);
});

it.each([
  ["/compact", (pi) => pi.send("compact")],
  ["/compaction now", (pi) => pi.prompt("/compaction now")],
])("frees a full context by %s when nothing compacts by itself", async (_, compact) => {
  await using pi = await startPi({
    window: 20_000,
    config: { compactAt: false },
    piSettings: { compaction: { enabled: false } },
    ...reading(12, { kind: "log", chars: 2500 }),
  });
  await pi.prompt(RULE);
  expect([await pi.answer(), pi.compactions()]).toEqual([undefined, []]);
  expect(pi.notices().join()).toContain("automatic compaction is off");
  await compact(pi);
  await pi.prompt("Finish.");
  expect([await pi.answer(), pi.compactions().length]).toEqual([FINAL, 1]);
  expect(pi.provider.by("agent").at(-1).text).toContain(RULE);
});

it("never repeats a refused request to a server that finds every one too large", async () => {
  const { files, agent } = reading(8, { chars: 12_000 });
  await using pi = await startPi({
    files,
    agent: (exchange, n) => (n < 8 ? agent(exchange, n) : { error: [400, "Your input exceeds the context window."] }),
  });
  await pi.prompt(RULE);
  const sent = pi.provider.by("agent").flatMap((request) => (request.outcome === "failed" ? request.text : []));
  expect(sent.length).toBeGreaterThan(1);
  expect(new Set(sent).size).toBe(sent.length);
  expect(pi.notices().at(-1)).toContain("The task has stopped");
});

it("names a large tool list and its size once, and works on beside it", async () => {
  const tools = `for (let n = 0; n < 150; n++) pi.registerTool({ name: "crm_" + n, label: "CRM", description: ${JSON.stringify(text("prose", 800))}, parameters: { type: "object", properties: {} }, execute: async () => ({ content: [] }) });`;
  await using pi = await startPi({
    window: 48_000,
    agentFiles: otherExtension(tools),
    ...reading(14),
  });
  await pi.prompt(RULE);
  expect(await pi.answer()).toBe(FINAL);
  expect(pi.notices().filter((notice) => /tools alone take about \d\d(\.\d)?k tokens/.test(notice))).toHaveLength(1);
  expectNoResend(pi);
});
