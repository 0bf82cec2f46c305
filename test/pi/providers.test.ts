// Providers' own rules, transports, caches and bills.
import { expect, it } from "vitest";
import { FINAL, history, reading, text } from "../../harness/content.ts";
import { notes, submit } from "../../harness/provider.ts";
import { startPi } from "../../harness/rpc.ts";
import { startBehindGateway } from "../support/gateway.ts";
import { otherExtension, quickRetry } from "../support/pi.ts";

const session = history(45_000);
const VERIFIED = [{ summary: expect.stringContaining("scripted verified") }];

it("marks none of its requests to Copilot as the user's", async () => {
  await using pi = await startBehindGateway({ session }, { name: "github-copilot" });
  await pi.prompt("Where are we?");
  await pi.send("compact");
  expect(pi.compactions()).toMatchObject(VERIFIED);
  expect(pi.gateway.headers.map((headers) => headers["x-initiator"])).toEqual(["user", "agent", "agent"]);
});

it("opens no WebSocket to Codex, and leaves the agent to try its own", async () => {
  const claims = { "https://api.openai.com/auth": { chatgpt_account_id: "nobody" } };
  await using pi = await startBehindGateway(
    { session, api: "openai-responses" },
    { declared: { api: "openai-codex-responses", apiKey: `x.${btoa(JSON.stringify(claims))}.x` } },
  );
  await pi.send("compact");
  expect([pi.compactions(), pi.gateway.sockets]).toMatchObject([VERIFIED, 0]);
  await pi.prompt("Where are we?");
  expect(pi.gateway.sockets).toBeGreaterThan(0);
  expect(await pi.quit()).toBe(0);
});

it("meets one refusal at most from a template that names no role, in its own requests and the agent's", async () => {
  const strict = (script) => (exchange, n) =>
    exchange.turns.some(({ role }, at) => role === "user" && ["user", "tool"].includes(exchange.turns[at - 1]?.role))
      ? { error: [400, "Unable to apply the prompt format to these messages."] }
      : script(exchange, n);
  const { files, agent } = reading(14, { chars: 9000 });
  await using pi = await startPi({
    session,
    files,
    window: 64_000,
    config: { ...quickRetry, mode: "blocking", compactAt: "40%", maxTurns: 3 },
    agent: strict(agent),
    summarizer: strict(() => ({ text: notes("draft") })),
    verifier: strict(({ turns }) => (turns.length < 6 ? { calls: [["ls", {}]] } : submit("checked"))),
  });
  await pi.prompt("Read on.");
  expect(await pi.answer()).toBe(FINAL);
  // The checkpoint is a user message, and so is the first one that this compaction keeps.
  await pi.prompt(text("prose", 60_000));
  await pi.send("compact");
  await pi.prompt("Once more.");
  expect(await pi.answer()).toBe(FINAL);
  expect(pi.compactions().length).toBeGreaterThan(1);
  expect(pi.compactions().at(-1).summary).toContain("checked");
  expect(pi.provider.exchanges.filter(({ outcome }) => outcome === "failed").length).toBeLessThanOrEqual(1);
});

it("leaves room for long thinking, at the level that the cache holds, and shows it to no verifier", async () => {
  const thinking = `MUSING ${text("prose", 140_000)}`;
  await using pi = await startPi({
    session,
    window: 200_000,
    model: { reasoning: true, maxTokens: 50_000 },
    agent: () => ({ thinking: "MUSING", text: FINAL }),
    summarizer: () => ({ thinking, text: notes("draft") }),
    verifier: () => ({ thinking, ...submit("scripted verified") }),
  });
  await pi.send("set_thinking_level", { level: "medium" });
  await pi.prompt("Where are we?");
  await pi.send("set_thinking_level", { level: "minimal" });
  await pi.send("compact");
  expect(pi.compactions()).toMatchObject(VERIFIED);
  expect(pi.provider.by("summarizer")).toMatchObject([{ outcome: "answered", body: { reasoning_effort: "medium" } }]);
  expect(pi.provider.by("verifier")[0].text).not.toContain("MUSING");
});

it("gives up on a silent stream after Pi's httpIdleTimeoutMs", async () => {
  // Comments keep the connection busy, so only our own timeout can end it. With the default, `send` would give up first.
  await using pi = await startPi({
    session,
    config: quickRetry,
    piSettings: { httpIdleTimeoutMs: 2000 },
    summarizer: (_, n) => (n === 0 ? { fault: "keep-alive" } : { text: notes("draft") }),
  });
  await pi.send("compact");
  expect([pi.compactions(), pi.provider.by("summarizer").length]).toMatchObject([VERIFIED, 2]);
});

it("stops sharing a cache that missed twice, and says so", async () => {
  await using pi = await startPi({
    window: 64_000,
    cache: { unshared: true },
    config: { mode: "blocking", compactAt: "40%", summarizer: "one-pass" },
    ...reading(40, { chars: 9000 }),
  });
  await pi.prompt("Read on.");
  const shared = pi.provider.by("summarizer").map(({ tools }) => tools.length > 0);
  expect([shared.slice(0, 3), shared.lastIndexOf(true)]).toEqual([[true, true, false], 1]);
  expect(pi.notices().join()).toContain("Summaries will now use a shorter transcript");
});

it("books an interrupted request to the model that served it", async () => {
  await using pi = await startBehindGateway(
    {
      session,
      api: "anthropic-messages",
      otherModels: { small: 100_000 },
      config: { summaryModels: ["loopback/small"] },
    },
    { stalls: ({ role }) => role === "verifier" },
  );
  const compaction = pi.send("compact");
  await pi.until(() => pi.gateway.stalled > 0);
  // Pi reads the stream's first events before it answers two commands that are sent after them.
  await pi.send("get_state");
  await pi.send("get_state");
  await Promise.all([pi.send("abort"), compaction]);
  const booked = () => pi.entries().filter(({ type }) => type === "usage");
  await pi.until(() => booked().length > 0);
  const total = (list, each) => list.reduce((sum, item) => sum + each(item), 0);
  expect(new Set(booked().map(({ model }) => model))).toEqual(new Set(["small"]));
  expect(total(booked(), ({ usage }) => usage.input + usage.cacheRead)).toBe(
    total(pi.provider.exchanges, ({ prompt }) => prompt),
  );
});

it("shrinks the agent's request under a limit on tokens a minute, and keeps the window after one on images", async () => {
  const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  const camera = `pi.registerTool({ name: "snap", label: "Snap", description: "Takes a picture.", parameters: { type: "object", properties: {} }, execute: async () => ({ content: [{ type: "image", mimeType: "image/png", data: "${pixel}" }] }) });`;
  let isMetered = false;
  await using pi = await startPi({
    session,
    cache: { lifetimeMs: 0 },
    agentFiles: otherExtension(camera),
    agent: ({ turns, prompt }, n) => {
      if (turns.reduce((images, turn) => images + turn.images, 0) > 1)
        return { error: [400, "At most 1 image(s) may be provided in one prompt."] };
      if (isMetered && prompt > 40_000)
        return {
          error: [429, "This request would exceed your organization's rate limit of 40,000 input tokens per minute."],
        };
      return n === 0 ? { calls: Array.from({ length: 12 }, () => ["snap", {}]) } : { text: FINAL };
    },
  });
  await pi.prompt("Take pictures.");
  await pi.prompt("/compaction");
  expect([await pi.answer(), pi.compactions(), pi.notices().at(-1)]).toEqual([
    FINAL,
    [],
    expect.stringContaining("of 128k\n"),
  ]);
  // More than this limit has been served, so it is tried before it is believed.
  isMetered = true;
  const before = pi.provider.by("agent").length;
  await pi.prompt("Go on.");
  // The request, the control, the least, the whole again, the size that the error allows, and the compacted request.
  expect(
    pi.provider
      .by("agent")
      .slice(before)
      .map(({ outcome }) => outcome),
  ).toEqual(["failed", "failed", "answered", "failed", "answered", "answered"]);
});
