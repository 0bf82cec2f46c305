// Compactions that Pi or the user starts.
import { expect, it } from "vitest";
import { asFile, emptySession, FINAL, history, reading, text, work } from "../../harness/content.ts";
import { notes, submit } from "../../harness/provider.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { sandbox } from "../../harness/sandbox.ts";
import { entriesOf, occurrences, quickRetry } from "../support/pi.ts";

it("saves a verified checkpoint with its details and the usage of every request, which stock Pi can go on from", async () => {
  const session = emptySession();
  session.user("Why does it fail?");
  session.tool("bash", { command: "./load" }, `${text("log", 8000)}\nCAUSE: disk full\n${text("log", 8000, 1)}`);
  await using pi = await startPi({
    session: asFile(work(session, 60_000)),
    files: { "AGENTS.md": "HOUSE-RULES" },
    verifier: (_, turn) => (turn === 0 ? { calls: [["grep", { pattern: "CAUSE" }]] } : submit("checked")),
  });
  expect((await pi.send("compact", { customInstructions: "MIND-THE-DISK" })).success).toBe(true);

  const [{ summary, details, usage }] = pi.compactions();
  expect(summary).toMatch(/^# The latest request[^]*## Goal/);
  expect(details).toMatchObject({
    version: 2,
    readFiles: expect.arrayContaining(["src/billing/module3.ts"]),
    receipt: { rung: "verified", requests: 3 },
  });
  expect(pi.provider.by("verifier")[1].last).toContain("CAUSE: disk full");
  expect(usage.output).toBe(pi.provider.exchanges.reduce((total, { output }) => total + output, 0));
  expect(
    pi.provider.exchanges.filter(({ text: sent }) => sent.includes("HOUSE-RULES") || !sent.includes("MIND-THE-DISK")),
  ).toEqual([]);
  expect(pi.litter()).toEqual([]);
  expect(pi.count("agent_start")).toBe(0);
  await pi.quit();

  const stock = await connect({ ...pi, launch: pi.launchStock });
  await stock.prompt("Go on.");
  expect(await stock.answer()).toBe("All done.");
});

it("declines to Pi's own summary when the provider refuses ours, and says why", async () => {
  await using pi = await startPi({
    session: history(60_000),
    summarizer: ({ text: sent }) =>
      sent.includes("handover notes") ? { error: [400, "Unsupported field"] } : { text: notes("by Pi") },
  });
  await pi.send("compact");
  expect(pi.compactions()).toMatchObject([{ fromHook: false }]);
  expect(pi.notices().at(-1)).toMatch(/Falling back to Pi.*Unsupported field/);
  expect(entriesOf(pi, "receipt")).toMatchObject([{ rung: "pi" }]);
});

it.each([{ text: "I cannot do that." }, { fault: "keep-alive" }])(
  "leaves the session as it is after %j",
  async (reply) => {
    await using pi = await startPi({
      session: history(60_000),
      config: { ...quickRetry, stallTimeoutMs: 200 },
      summarizer: () => reply,
    });
    expect((await pi.send("compact")).success).toBe(false);
    expect(pi.compactions()).toEqual([]);
    expect(pi.notices()).toEqual([expect.stringContaining("No summary was saved")]);
    await pi.until(() => pi.provider.open() === 0);
  },
);

it("retries a cut stream and a rate limit, but not a rate limit that asks for an hour", async () => {
  const replies = [
    { text: "## Go", fault: "cut" },
    { error: [429, "Slow down", { "retry-after": "0" }] },
    { error: [429, "Slow down", { "retry-after": "3600" }] },
  ];
  await using pi = await startPi({
    session: history(60_000),
    config: { retry: { maxRetries: 9, baseDelayMs: 5 } },
    summarizer: (_, n) => replies[n] ?? { text: notes("by Pi") },
  });
  await pi.send("compact");
  expect(pi.provider.by("summarizer").filter(({ text: sent }) => sent.includes("handover notes"))).toHaveLength(3);
});

it("stops on abort, with no entry, request or file left", async () => {
  await using pi = await startPi({ session: history(60_000), verifier: () => ({ fault: "hang" }) });
  const compaction = pi.send("compact");
  await pi.until(() => pi.provider.by("verifier").length > 0);
  expect(pi.litter()).toEqual([]);
  await pi.send("abort");
  expect((await compaction).success).toBe(false);
  expect([pi.compactions(), pi.litter()]).toEqual([[], []]);
  await pi.until(() => pi.provider.open() === 0);
});

it("writes the summary when the timing is Pi's", async () => {
  await using pi = await startPi({ session: history(108_000), config: { compactAt: false }, ...reading(8) });
  await pi.prompt("Read on.");
  expect([await pi.answer(), pi.count("compaction_end"), pi.count("agent_start")]).toEqual([FINAL, 1, 1]);
  expect(pi.compactions()[0].details.receipt.rung).toBe("verified");
});

it("reports a bad settings file once, and leaves compaction to Pi", async () => {
  await using pi = await startPi({ session: history(60_000), config: '{"maxTurns": "many"}' });
  await pi.prompt("Hello.");
  await pi.send("compact");
  expect(pi.compactions()).toMatchObject([{ fromHook: false }]);
  expect(pi.notices()).toEqual([expect.stringMatching(/pi-effect-compact\.json: "maxTurns": expected a whole number/)]);
});

it("continues after an output cap, and gives up after maxConsecutive", async () => {
  await using pi = await startPi({ config: { maxConsecutive: 2 }, agent: () => ({ text: "And then", capped: true }) });
  await pi.prompt("Write.");
  expect(pi.provider.by("agent").map(({ last }) => last.includes("output limit"))).toEqual([false, true, true]);
  expect(pi.notices()).toEqual([expect.stringContaining("The task has stopped")]);
});

it("brings back a cut-off reply that Pi hid as an overflow, and continues it without compacting", async () => {
  await using pi = await startPi({
    session: history(50_000),
    hideUsage: true,
    agent: (_, n) => (n === 0 ? { text: "FIRST-HALF", capped: true } : { text: "The rest." }),
  });
  await pi.prompt("Write.");
  expect(pi.provider.by("agent")[1].text).toContain("FIRST-HALF");
  expect([await pi.answer(), pi.compactions()]).toEqual(["The rest.", []]);
});

it.each([
  ["interrupted", 0],
  ["always", 1],
])(
  "with resume %s, follows a compaction after a finished answer with %i continuations",
  async (resume, continuations) => {
    await using pi = await startPi({
      session: history(112_000),
      piSettings: { compaction: { reserveTokens: 14_000 } },
      config: { resume, resumeMessage: "ONWARD" },
    });
    await pi.prompt(text("prose", 15_000));
    expect(pi.compactions()).toHaveLength(1);
    expect(occurrences(pi.provider.by("agent").at(-1).text, "ONWARD")).toBe(continuations);
  },
);

it("lets Pi try during a run before it goes offline, when the provider refuses only our request", async () => {
  await using pi = await startPi({
    session: history(104_000),
    ...reading(16),
    summarizer: ({ text: sent }) =>
      sent.includes("six Markdown headings") ? { error: [400, "No"] } : { text: notes("by Pi") },
  });
  await pi.prompt("Read on.");
  expect([await pi.answer(), pi.compactions()]).toMatchObject([FINAL, [{ fromHook: false }]]);
});

it("continues after an output cap in a print run that started without loading the runtime", async () => {
  await using box = await sandbox({
    agent: (_, n) => (n === 0 ? { text: "Half", capped: true } : { text: ", and the rest." }),
  });
  expect(await box.run("-p", "Write.")).toEqual({ code: 0, stdout: "Half, and the rest.\n", stderr: "" });
});

it("wakes in time in a print run that grows from nothing", async () => {
  await using box = await sandbox({ window: 64_000, ...reading(20, { kind: "cjk", chars: 4000, delayMs: 20 }) });
  expect((await box.run("-p", "Read on.")).stdout).toBe(`${FINAL}\n`);
  expect(box.compactions()[0].fromHook).toBe(true);
  expect(box.provider.exchanges.filter(({ outcome }) => outcome === "too large")).toEqual([]);
});
