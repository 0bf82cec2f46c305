// Beside other extensions, and after summaries that someone else wrote.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { asFile, emptySession, FINAL, history, reading, text as filler, work } from "../../harness/content.ts";
import { notes, submit } from "../../harness/provider.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { startBehindGateway } from "../support/gateway.ts";
import { entriesOf, gate, occurrences, otherExtension, runWithQueued } from "../support/pi.ts";

describe("the user's words are in context, and in the next checkpoint, after", () => {
  const RULE = "Amounts are whole cents, never floats.";
  const session = emptySession();
  session.user("Hello.");
  const fork = session.assistant("Hello.");
  session.user(RULE);
  session.assistant("Understood.");
  work(session, 75_000);

  const rival = `let calls = 0; pi.on("session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore } }) =>
    calls++ === 0 ? { compaction: { summary: " ", firstKeptEntryId, tokensBefore } } : undefined);`;
  const leave = `pi.registerCommand("leave", { handler: (_, ctx) => ctx.navigateTree("${fork}", { summarize: true }) });`;
  const isPis = ({ text }) => text.includes("context summarization assistant");
  let hasPiWritten = false;
  const onlyForPi = (exchange) => {
    hasPiWritten ||= isPis(exchange);
    return hasPiWritten ? { text: notes("by Pi") } : { error: [403, "Blocked by policy."] };
  };

  it.each([
    [
      "Pi's own summary",
      { summarizer: onlyForPi },
      (pi) => pi.send("compact"),
      { type: "compaction", fromHook: false },
    ],
    ["a rival's blank summary", { agentFiles: otherExtension(rival) }, (pi) => pi.send("compact"), { summary: " " }],
    [
      "leaving a branch that is larger than the window",
      { window: 56_000, agentFiles: otherExtension(leave) },
      (pi) => pi.prompt("/leave"),
      { type: "branch_summary" },
    ],
  ])("%s", async (_, options, summarize, saved) => {
    await using pi = await startPi({
      session: asFile(session),
      config: { compactAt: false },
      ...reading(4, { chars: 36_000 }),
      ...options,
    });
    await summarize(pi);
    expect(pi.entries().filter((entry) => "summary" in entry)).toMatchObject([saved]);
    await pi.prompt("Read on.");
    expect(occurrences(pi.provider.by("agent")[0].text, RULE)).toBe(1);
    await pi.send("compact");
    expect(pi.compactions().at(-1).summary).toContain("scripted verified");
    expect(occurrences(pi.compactions().at(-1).summary, RULE)).toBe(1);
  });
});

const censor = `pi.on("context", ({ messages }) => ({ messages: messages.map((message) => JSON.stringify(message))
    .filter((json) => !json.includes("OFF THE RECORD")).map((json) => JSON.parse(json.replaceAll("Quennell", "[name]"))) }));`;

it("keeps what a context hook hid out of summaries, the verifier's folder and recall, after /tree and a restart too", async () => {
  const session = emptySession();
  session.user("The patient is Orla Quennell, on ward 9.");
  session.tool("bash", { command: "chart --name Quennell" }, "Quennell, ward 9: stable");
  session.assistant("Quennell is stable.");
  session.user("OFF THE RECORD: Quennell is my aunt.");
  session.assistant("Understood.");
  const leaf = work(session, 45_000).manager.getLeafId();
  const back = `pi.registerCommand("back", { handler: (_, ctx) => ctx.navigateTree("${leaf}") });`;
  await using pi = await startPi({
    session: asFile(session),
    agentFiles: otherExtension(censor + back),
    otherModels: { small: 100_000 },
    config: { summaryModels: ["loopback/small"] },
    agent: (_, n) => (n === 1 ? { calls: [["recall_history", { query: "ward 9" }]] } : { text: FINAL }),
    verifier: (_, n) => (n === 0 ? { calls: [["grep", { pattern: "ward 9|aunt" }]] } : submit("checked")),
  });
  await pi.prompt("Where are we?");
  await pi.prompt("/back");
  await pi.quit();
  const resumed = await connect(pi);
  await resumed.send("compact");
  await resumed.prompt("Look up the ward.");

  for (const role of ["verifier", "agent"]) expect(pi.provider.by(role).at(-1).last).toContain("[name], ward 9");
  expect(pi.provider.exchanges.filter(({ text }) => /Quennell|my aunt/.test(text)).map(({ role }) => role)).toEqual([]);
  expect(JSON.stringify(pi.entries().find(({ message }) => message?.role === "toolResult"))).toContain("Quennell");
});

it("keeps hidden a follow-up that waited through requests in which nothing was hidden", async () => {
  const { files, agent } = reading(2, { chars: 100 });
  const { script, release } = gate(agent);
  await using pi = await startPi({
    files,
    agent: script,
    agentFiles: otherExtension(censor),
  });
  await runWithQueued(pi, release, "Read on.", "follow_up", ["OFF THE RECORD: she is my aunt."]);
  await pi.prompt(filler("prose", 150_000));
  await pi.prompt("Next.");
  await pi.send("compact");
  expect(pi.compactions().at(-1).summary).toContain("Read on.");
  expect(JSON.stringify([pi.compactions(), pi.provider.exchanges.map(({ text }) => text)])).not.toContain("my aunt");
});

it.each([
  ["masked", [`Please ask Quennell. ${filler("prose", 120_000)}`]],
  ["withheld", ["Please ask Quennell.", `OFF THE RECORD: my aunt. ${filler("prose", 120_000)}`]],
])("does not bring back %s text when it shortens a paste that no boundary has seen", async (_, messages) => {
  const { files, agent } = reading(1, { chars: 100 });
  const { script, release } = gate(agent);
  await using pi = await startPi({
    window: 16_384,
    files,
    agent: script,
    agentFiles: otherExtension(censor),
    piSettings: { steeringMode: "all" },
  });
  await runWithQueued(pi, release, "Read on.", "steer", messages);
  expect(await pi.answer()).toBe(FINAL);
  expect(pi.provider.by("agent")[1].text).toContain("Please ask [name].");
  expect(pi.provider.exchanges.filter(({ text }) => /Quennell|my aunt/.test(text)).length).toBe(0);
});

it("sends a neighbour's headers and system prompt as the agent does", async () => {
  const neighbour = `pi.on("before_provider_headers", ({ headers }) => void (headers["x-cost-centre"] = "4410"));
    pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: "Be brief.\\n" + systemPrompt }));`;
  await using pi = await startBehindGateway({ session: history(45_000), agentFiles: otherExtension(neighbour) });
  await pi.prompt("Where are we?");
  await pi.send("compact");
  expect(pi.gateway.headers.map((headers) => headers["x-cost-centre"])).toEqual(["4410", "4410", "4410"]);
  expect(pi.provider.by("summarizer")[0].cached).toBe(pi.provider.by("agent")[0].prompt);
});

describe("a neighbour hears session_compact", () => {
  const agentFiles = otherExtension(
    `pi.on("session_compact", ({ compactionEntry }) => require("node:fs").appendFileSync("heard", compactionEntry.id + " "));`,
  );
  const expectAllHeard = (pi) => {
    expect(pi.compactions().length).toBeGreaterThan(0);
    expect(readFileSync(join(pi.cwd, "heard"), "utf8").trim().split(" ")).toEqual(pi.compactions().map(({ id }) => id));
  };

  it("for a summary that is ready while Pi is idle", async () => {
    const { script: verifier, release } = gate(() => submit("checked"));
    await using pi = await startPi({ session: history(70_000), config: { compactAt: "50%" }, agentFiles, verifier });
    await pi.prompt("Where are we?");
    release();
    await pi.until(() => entriesOf(pi, "ready").length > 0);
    await pi.prompt("Go on.");
    expectAllHeard(pi);
  });

  it("when the window fills in mid-run, with no restart of the run", async () => {
    await using pi = await startPi({ window: 72_000, agentFiles, ...reading(30, { chars: 12_000 }) });
    await pi.prompt("Read on.");
    expect([await pi.answer(), pi.count("agent_start")]).toEqual([FINAL, 1]);
    expectAllHeard(pi);
  });
});
