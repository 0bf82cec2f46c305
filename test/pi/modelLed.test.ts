import { expect, it } from "vitest";
import { FINAL, history, reading, text } from "../../harness/content.ts";
import { notes } from "../../harness/provider.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { sandbox } from "../../harness/sandbox.ts";
import { hasTmux, startTui } from "../../harness/tui.ts";
import { entriesOf, gate, midConversation, occurrences, otherExtension } from "../support/pi.ts";

const config = { mode: "model-led", compactAt: "50%" };
const base = { session: history(62_000), config, model: midConversation };
const CALL = ["compact", { message: "MY-NOTE", instructions: "MY-FOCUS" }];
const draft = () => ({ text: notes("draft") });

/** Reads, and answers its second offer of the tool with `reply`. */
const obliging = (reply = () => ({ calls: [CALL] }), task = reading(8)) => {
  const { files, agent } = task;
  let offers = 0;
  return {
    files,
    agent: (exchange, n) =>
      exchange.tools.includes("compact") && ++offers === 2 ? reply(exchange) : agent(exchange, n),
  };
};
const instructionAt = ({ turns }) => turns.findIndex((turn) => turn.text.includes("[Compaction required]"));
const lastRequest = (pi) => pi.provider.by("agent").at(-1);

it.each(["openai-completions", "openai-responses", "anthropic-messages"])(
  "instructs in place, compacts and hands the note back on %s",
  async (api) => {
    await using box = await sandbox({
      config,
      model: midConversation,
      api,
      ...obliging(undefined, reading(14, { chars: 36_000 })),
    });
    expect((await box.run("-p", "Read on.")).stdout).toBe(`${FINAL}\n`);

    const turns = box.provider.by("agent");
    const instructed = turns.filter((turn) => instructionAt(turn) >= 0);
    expect(instructed).toHaveLength(2);
    expect(turns.filter(({ tools }) => tools.includes("compact"))).toEqual(instructed);
    expect(instructionAt(instructed[1])).toBe(instructionAt(instructed[0]));
    expect(instructed[0].turns.at(-1).role).toMatch(/system|developer/);
    expect(instructed[1].cached).toBe(instructed[0].prompt);
    expect(new Set(turns.map((turn) => turn.turns[0].text)).size).toBe(1);
    expect(turns[turns.indexOf(instructed[1]) + 1].last).toMatch(/MY-NOTE[^]*not a new request/);
    for (const { text: sent } of [...box.provider.by("summarizer"), ...box.provider.by("verifier")])
      expect(sent).toContain("MY-FOCUS");
    expect(box.provider.by("summarizer")[0].cached).toBeGreaterThanOrEqual(instructed[0].prompt);
    expect(box.provider.by("verifier")[0].text).not.toContain("[Compaction required]");
    expect([box.compactions().length, entriesOf(box, "instruction").length]).toEqual([1, 1]);
  },
);

it.each([
  [[CALL, ["read", { path: "page0.txt" }]], "must be the only tool call"],
  [[["compact", { message: " " }]], "`message` is empty"],
])("answers a wrong call with what to do (%#)", async (calls, advice) => {
  await using pi = await startPi({ ...base, ...obliging(() => ({ calls })) });
  await pi.prompt("Read on.");
  expect([await pi.answer(), pi.compactions()]).toEqual([FINAL, []]);
  expect(lastRequest(pi).text).toContain(advice);
});

it("delivers a message queued before the call first, and one sent during the compaction after the note", async () => {
  const { script: summarizer, release } = gate(draft);
  const { files, agent } = obliging(async () => (await pi.send("steer", { message: "BEFORE" }), { calls: [CALL] }));
  await using pi = await startPi({
    ...base,
    files,
    summarizer,
    agent: (exchange, n) => (exchange.last === "BEFORE" ? { text: "Noted." } : agent(exchange, n)),
  });
  const run = pi.prompt("Read on.");
  await pi.until(() => pi.provider.by("summarizer").length > 0);
  expect(lastRequest(pi).last).toBe("BEFORE");
  await pi.send("steer", { message: "DURING" });
  release();
  await run;
  const after = pi.provider.by("agent").find(({ last }) => last === "DURING");
  expect(after.turns.at(-2).text).toContain("<your-note>\nMY-NOTE");
  expect([await pi.answer(), occurrences(lastRequest(pi).text, "DURING"), pi.count("agent_start")]).toEqual([
    FINAL,
    1,
    1,
  ]);
});

it("tells the model of an abort, keeps the tool across a resume, and never replays the call", async () => {
  await using pi = await startPi({ ...base, ...obliging(), summarizer: () => ({ fault: "hang" }) });
  await pi.send("prompt", { message: "Read on." });
  await pi.until(() => pi.provider.by("summarizer").length > 0);
  await pi.send("abort");
  await pi.quit();
  await (await connect(pi)).prompt("Go on.");
  expect(occurrences(lastRequest(pi).text, "the run was aborted")).toBe(1);
  expect(lastRequest(pi).tools).toContain("compact");
  expect(pi.provider.by("summarizer")).toHaveLength(1);
});

it("tells the model why another extension cancelled", async () => {
  const agentFiles = otherExtension(
    `pi.on("session_before_compact", () => (pi.events.emit("compaction:cancelled", { source: "guard", reason: "No safe cut." }), { cancel: true }));`,
  );
  await using box = await sandbox({ ...base, ...obliging(), config: { ...config, summarizer: "pi" }, agentFiles });
  expect((await box.run("-p", "Read on.")).stdout).toBe(`${FINAL}\n`);
  expect(occurrences(lastRequest(box).text, "guard cancelled it. No safe cut")).toBe(1);
  expect(lastRequest(box).tools).toContain("compact");
});

it("counts the prompt that starts a run, and withdraws the tool on a model change and on /compact", async () => {
  await using pi = await startPi({
    ...base,
    otherModels: { big: 900_000 },
    config: { ...config, models: { "loopback/big": false } },
  });
  const offered = async (prompt) => (
    await pi.prompt(prompt),
    [lastRequest(pi).tools.includes("compact"), instructionAt(lastRequest(pi)) > 0]
  );
  expect(await offered(text("prose", 20_000))).toEqual([true, true]);
  await pi.send("set_model", { provider: "loopback", modelId: "big" });
  expect(await offered("Two.")).toEqual([false, false]);
  await pi.send("set_model", { provider: "loopback", modelId: "main" });
  expect(await offered("Three.")).toEqual([true, true]);
  await pi.send("compact");
  expect(await offered("Four.")).toEqual([false, false]);
  expect(pi.notices()).toEqual([expect.stringContaining("Compaction required")]);
});

it("compacts a model that ignores the instruction, even with Pi's auto-compaction off", async () => {
  await using pi = await startPi({
    ...base,
    ...reading(12, { chars: 40_000 }),
    piSettings: { compaction: { enabled: false } },
  });
  await pi.prompt("Read on.");
  expect([await pi.answer(), pi.compactions().length]).toEqual([FINAL, 1]);
});

it.each([
  [{}, 0],
  [{ "loopback/main": { mode: "model-led" } }, 1],
])(
  "gives an unsupported model automatic compaction, and a notice only if it was named (%#)",
  async (models, notices) => {
    await using pi = await startPi({ ...base, ...reading(8), model: {}, config: { ...config, models } });
    await pi.prompt("Read on.");
    await pi.until(() => pi.provider.by("summarizer").length > 0);
    expect(pi.provider.by("agent").filter(({ tools }) => tools.includes("compact"))).toEqual([]);
    expect(pi.notices()).toHaveLength(notices);
  },
);

it.skipIf(!hasTmux)(
  "draws the instruction in the TUI, and puts typing during the compaction after the note",
  async () => {
    const { script: summarizer, release } = gate(draft);
    await using tui = await startTui({ ...base, ...obliging(), summarizer });
    await tui.enter("Read on.");
    await tui.sees("compaction: summarizing");
    await tui.sees(/\[Compaction required\] at 6\d(\.\d)?k tokens/);
    await tui.enter("TYPED-MEANWHILE");
    await tui.sees("Steering: TYPED-MEANWHILE");
    release();
    await tui.sees(FINAL);
    expect(
      tui.provider
        .by("agent")
        .find(({ last }) => last === "TYPED-MEANWHILE")
        .turns.at(-2).text,
    ).toContain("MY-NOTE");
  },
);

it("does not ask for a compaction that could not get under the threshold", async () => {
  await using pi = await startPi({
    model: midConversation,
    config: { ...config, compactAt: "10%" },
    files: { "AGENTS.md": text("log", 30_000) },
    agent: ({ tools }) => (tools.includes("compact") ? { calls: [CALL] } : { text: FINAL }),
  });
  await pi.prompt("Hello.");
  expect([pi.provider.exchanges.length, pi.notices()]).toEqual([1, [expect.stringContaining("Compaction skipped")]]);
});

it("wakes the model after an extension's cancel that gives no reason, but not after the user's", async () => {
  const delegated = { ...base, config: { ...config, summarizer: "pi" } };
  await using vetoed = await startPi({
    ...delegated,
    ...obliging(),
    agentFiles: otherExtension(`pi.on("session_before_compact", () => ({ cancel: true }));`),
  });
  await vetoed.prompt("Read on.");
  await vetoed.until(() => vetoed.count("agent_settled") === 2);
  expect(lastRequest(vetoed).text).toContain("another extension cancelled it");

  await using pi = await startPi({ ...delegated, ...obliging(), summarizer: () => ({ fault: "hang" }) });
  await pi.send("prompt", { message: "Read on." });
  await pi.until(() => pi.provider.by("summarizer").length > 0);
  await pi.send("abort");
  await pi.until(() => pi.count("agent_settled") === 1);
  expect(pi.entries().at(-1).content).toContain("the user cancelled it");
  expect(pi.count("agent_start")).toBe(1);
});
