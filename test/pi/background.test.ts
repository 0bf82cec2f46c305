// Compactions that the extension starts.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { FINAL, history, reading } from "../../harness/content.ts";
import { notes, submit } from "../../harness/provider.ts";
import { startPi } from "../../harness/rpc.ts";
import { sandbox } from "../../harness/sandbox.ts";
import { entriesOf, gate, occurrences, otherExtension } from "../support/pi.ts";

const due = { session: history(62_000), config: { compactAt: "50%" } };

/** Reads on, a file a turn, until `isDone`. */
const readsUntil = (isDone) => ({
  files: reading(1, { chars: 1500 }).files,
  agent: (exchange) => (isDone(exchange) ? { text: FINAL } : { calls: [["read", { path: "page0.txt" }]], delayMs: 30 }),
});
const isCompacted = ({ text }) => text.includes("# The latest request");

it.each([true, false])(
  "compacts inside one run while the agent works, with Pi's auto-compaction set to %s",
  async (enabled) => {
    const { script: verifier, release } = gate(() => submit("checked"));
    const listener = `for (const name of ["start", "end", "failure"]) pi.events.on("pi-effect-compact:" + name, (data) => require("node:fs").appendFileSync("events", name + " " + Object.keys(data) + "\\n"));`;
    await using pi = await startPi({
      ...due,
      ...readsUntil(isCompacted),
      verifier,
      piSettings: { compaction: { enabled } },
      agentFiles: otherExtension(listener),
    });
    const run = pi.prompt("Read on.");
    await pi.until(() => pi.provider.by("verifier").length > 0);
    await pi.send("steer", { message: "STEERED" });
    await pi.until(() => pi.provider.by("agent").at(-1).text.includes("STEERED"));
    release();
    await run;

    expect([await pi.answer(), pi.count("agent_start"), pi.count("compaction_start")]).toEqual([FINAL, 1, 0]);
    expect(pi.compactions()).toMatchObject([
      { summary: expect.stringMatching(/^[^<]*<user-message [^]*STEERED[^]*checked/) },
    ]);
    expect(
      pi.entries().filter(({ message }) => message?.role === "user" && JSON.stringify(message).includes("STEERED")),
    ).toHaveLength(1);
    expect(pi.lines.map(({ statusText }) => statusText).join()).toMatch(/compaction: verifying \d+s/);
    expect(readFileSync(join(pi.cwd, "events"), "utf8")).toBe("start trigger,tokens\nend entryId,receipt\n");
  },
);

it("serves /compact from the running job, although Pi aborts the run first", async () => {
  const { script: summarizer, release } = gate(() => ({ text: notes("draft") }));
  await using pi = await startPi({ ...due, ...readsUntil(() => false), summarizer });
  await pi.send("prompt", { message: "Read on." });
  await pi.until(() => pi.provider.by("summarizer").length > 0);
  const compaction = pi.send("compact");
  await pi.until(() => pi.count("compaction_start") > 0);
  release();
  expect((await compaction).success).toBe(true);
  expect(pi.provider.by("summarizer")).toHaveLength(1);
});

describe("leaves no commit, request, file or crash after", () => {
  const commands = otherExtension(`
    pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
    pi.registerCommand("back", { handler: (_, ctx) => ctx.navigateTree(ctx.sessionManager.getBranch().at(-4).id) });`);
  it.each([
    ["/new", (pi) => pi.send("new_session")],
    ["/resume", (pi) => pi.send("switch_session", { sessionPath: pi.sessionFile })],
    [
      "/fork",
      async (pi) => pi.send("fork", { entryId: (await pi.send("get_fork_messages")).data.messages[0].entryId }),
    ],
    ["/tree", (pi) => pi.prompt("/back")],
    ["/reload", (pi) => pi.prompt("/again")],
    ["a model switch", (pi) => pi.send("set_model", { provider: "loopback", modelId: "big" })],
    ["/compaction off", (pi) => pi.prompt("/compaction off")],
    ["exit", (pi) => pi.quit()],
  ])("%s", async (name, act) => {
    let isDone = false;
    await using pi = await startPi({
      ...due,
      ...readsUntil(() => isDone),
      verifier: () => ((isDone = true), { fault: "hang" }),
      otherModels: { big: 900_000 },
      agentFiles: commands,
    });
    await pi.prompt("Read on.");
    await act(pi);
    await pi.until(() => pi.provider.open() === 0);
    expect(pi.litter()).toEqual([]);
    if (name !== "exit") await pi.prompt("Still there?");
    expect([
      pi.compactions(),
      pi.count("extension_error"),
      pi.notices().filter((notice) => notice.includes("error")),
      await pi.quit(),
    ]).toEqual([[], 0, [], 0]);
  });

  it("Escape", async () => {
    await using pi = await startPi({ ...due, ...readsUntil(() => false), verifier: () => ({ fault: "hang" }) });
    await pi.send("prompt", { message: "Read on." });
    await pi.until(() => pi.provider.by("verifier").length > 0);
    await pi.send("abort");
    await pi.until(
      () =>
        pi.provider.open() === 0 &&
        pi.litter().length === 0 &&
        pi.entries().some(({ data }) => data?.kind === "dropped"),
    );
    expect(pi.compactions()).toEqual([]);
  });
});

/** Due at the first turn's end. */
const overdue = { ...due, session: history(72_000) };

it("stops the summary on Escape in a tool, and begins no other", async () => {
  await using pi = await startPi({
    ...overdue,
    agent: () => ({ calls: [["bash", { command: "sleep 60" }]] }),
    summarizer: () => ({ fault: "hang" }),
  });
  await pi.send("prompt", { message: "Wait." });
  await pi.until(() => pi.provider.by("summarizer").length > 0);
  await pi.send("abort");
  await pi.until(() => pi.provider.by("summarizer")[0].endedAt !== undefined);
  await pi.prompt("/compaction status");
  expect(pi.notices().at(-1)).toMatch(/Next: .*a summary is begun/);
  expect(pi.provider.by("summarizer")).toHaveLength(1);
});

it("summarizes after a run that a tool ends, and commits as the next one begins", async () => {
  await using pi = await startPi({
    ...overdue,
    agentFiles: otherExtension(`pi.registerTool({
      name: "finish", label: "Finish", description: "Ends the run.", parameters: { type: "object", properties: {} },
      execute: async () => ({ content: [{ type: "text", text: "Done." }], details: {}, terminate: true }),
    });`),
    agent: () => ({ calls: [["finish", {}]] }),
  });
  await pi.prompt("Finish.");
  await pi.until(() => entriesOf(pi, "ready").length > 0);
  expect([pi.provider.by("agent").length, pi.compactions().length]).toEqual([1, 0]);
  await pi.prompt("Finish again.");
  expect(pi.provider.by("agent")[1].text).toContain("<summary>");
});

it("lets pi -p exit without waiting, even past Pi's own threshold", async () => {
  await using box = await sandbox({
    session: history(108_000),
    summarizer: () => ({ fault: "hang" }),
    files: reading(1).files,
    agent: (_, n) =>
      n < 2 ? { calls: [["read", { path: "page0.txt" }]], delayMs: 100 } : { text: FINAL, promptTokens: 113_000 },
  });
  expect(await box.run("-p", "Read on.")).toEqual({ code: 0, stdout: `${FINAL}\n`, stderr: "" });
});

it("never sends a self-hosted model two requests at once", async () => {
  await using pi = await startPi({
    ...due,
    ...reading(8),
    model: { cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } },
  });
  await pi.prompt("Read on.");
  expect(pi.compactions()).toHaveLength(1);
  expect(pi.provider.exchanges.filter(({ alongside }) => alongside > 0)).toEqual([]);
});

describe("the cache-sharing request", () => {
  const blocking = { ...due, config: { compactAt: "50%", mode: "blocking", summarizer: "one-pass" } };
  /** Anthropic's cache marker always sits on the last block, so it moves. */
  const unmarked = (value) =>
    JSON.parse(JSON.stringify(value, (key, item) => (key === "cache_control" ? undefined : item)));

  it.each([
    ["openai-completions", {}],
    ["openai-responses", {}],
    ["anthropic-messages", {}],
    [
      "openai-completions",
      otherExtension(
        `pi.on("before_agent_start", () => ({ systemPrompt: "FORCED" })); pi.on("context", ({ messages }) => ({ messages: messages.slice(3) }));`,
      ),
    ],
  ])("repeats the live request on the wire for %s (%#)", async (api, agentFiles) => {
    await using pi = await startPi(
      { ...blocking, ...reading(8), api, agentFiles, model: { reasoning: true, maxTokens: 32_000 } },
      "--thinking",
      "medium",
    );
    await pi.prompt("Read on.");
    const [summary] = pi.provider.by("summarizer");
    const live = pi.provider.exchanges[pi.provider.exchanges.indexOf(summary) - 1];
    const split = ({ body }) => {
      const {
        messages,
        input,
        max_tokens: _a,
        max_completion_tokens: _b,
        max_output_tokens: _c,
        ...rest
      } = unmarked(body);
      return { list: messages ?? input, rest };
    };
    expect(split(summary).rest).toEqual(split(live).rest);
    expect(split(summary).list.slice(0, -2)).toEqual(split(live).list);
    expect(summary.cached).toBe(live.prompt);
    expect(await pi.answer()).toBe(FINAL);
  });

  it("falls back to the standalone request when the reply is a tool call", async () => {
    await using pi = await startPi({
      ...blocking,
      ...reading(8),
      summarizer: ({ tools }) =>
        tools.length > 0 ? { calls: [["read", { path: "x" }]] } : { text: notes("standalone") },
    });
    await pi.prompt("Read on.");
    expect(pi.provider.by("summarizer").map(({ tools }) => tools.length > 0)).toEqual([true, false]);
    expect(pi.compactions()[0].summary).toContain("standalone");
  });

  it.each([
    ["an expired cache", { model: { promptCache: { short: 0.001 } }, cache: { lifetimeMs: 1 } }],
    ["a provider that does not cache", { hideUsage: true }],
    [
      "another model",
      { otherModels: { cheap: 200_000 }, config: { ...blocking.config, summaryModels: ["loopback/cheap"] } },
    ],
  ])("is not tried with %s", async (_, options) => {
    await using pi = await startPi({ ...blocking, ...reading(14), ...options });
    await pi.prompt("Read on.");
    expect(pi.provider.by("summarizer").map(({ tools }) => tools)).toEqual([[]]);
  });
});

describe('summarizer: "pi"', () => {
  const delegated = { ...due, config: { compactAt: "50%", summarizer: "pi", resumeMessage: "ONWARD" } };
  const resumes = (pi) => occurrences(pi.provider.by("agent").at(-1).text, "ONWARD");

  it.each([
    ["a compaction", () => ({ text: notes("by Pi") }), 1],
    ["a failure", () => ({ error: [400, "No"] }), 0],
  ])("resumes once after %s, over RPC and in print mode", async (_, summarizer, compactions) => {
    await using pi = await startPi({ ...delegated, ...reading(8), summarizer });
    await pi.prompt("Read on.");
    await pi.until(() => pi.count("agent_settled") === 2);
    expect([await pi.answer(), resumes(pi), pi.compactions().length]).toEqual([FINAL, 1, compactions]);

    await using box = await sandbox({ ...delegated, ...reading(8), summarizer });
    expect([(await box.run("-p", "Read on.")).stdout, resumes(box), box.compactions().length]).toEqual([
      `${FINAL}\n`,
      1,
      compactions,
    ]);
  });

  it.each(["prompt", "steer"])("does not resume if the user sends a %s meanwhile", async (command) => {
    const { script: summarizer, release } = gate(() => ({ text: notes("by Pi") }));
    await using pi = await startPi({ ...delegated, ...reading(8, { delayMs: 30 }), summarizer });
    await pi.send("prompt", { message: "Read on." });
    await pi.until(() => pi.provider.by("summarizer").length > 0);
    const sent = pi.send(command, { message: "MY-WORDS" });
    await pi.send("get_state");
    release();
    await sent;
    await pi.until(() => pi.count("agent_settled") === 2);
    const { turns } = pi.provider.by("agent").at(-1);
    expect([await pi.answer(), resumes(pi), turns.filter((turn) => turn.text === "MY-WORDS").length]).toEqual([
      FINAL,
      0,
      1,
    ]);
  });

  it("goes offline rather than starve while a follow-up is queued", async () => {
    const { files, agent } = reading(12, { chars: 40_000 });
    await using pi = await startPi({
      ...delegated,
      piSettings: { compaction: { enabled: false } },
      files,
      session: history(55_000),
      agent: async (exchange, n) => (n === 0 && (await pi.send("follow_up", { message: "LATER" })), agent(exchange, n)),
    });
    await pi.prompt("Read on.");
    expect(pi.provider.by("agent").filter(({ outcome }) => outcome !== "answered")).toEqual([]);
    expect(pi.provider.by("agent").findIndex(({ last }) => last === "LATER")).toBe(13);
  });

  it("does not resume after a cancel", async () => {
    await using box = await sandbox({
      ...delegated,
      ...reading(8),
      agentFiles: otherExtension(`pi.on("session_before_compact", () => ({ cancel: true }));`),
    });
    expect((await box.run("-p", "Read on.")).stderr).toContain("Compaction did not happen");
    expect(resumes(box)).toBe(0);
  });
});
