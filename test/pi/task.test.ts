// The latest request in a checkpoint, where only the real Pi shows how a run began and ended.
import { expect, it } from "vitest";
import { history, text } from "../../harness/content.ts";
import { startPi } from "../../harness/rpc.ts";
import { gate, otherExtension, runWithQueued } from "../support/pi.ts";

const [FIRST, SECOND] = [
  "Port every exporter to the streaming API.",
  "Check each file in src/api for a licence header.",
];

const taskAfter = async (terminate, drive) => {
  const { script, release } = gate((_, n) => (terminate || n === 0 ? { calls: [["step", {}]] } : { text: "Done." }));
  await using pi = await startPi({
    session: history(40_000),
    agentFiles: otherExtension(`pi.registerTool({
      name: "step", label: "Step", description: "A step.", parameters: { type: "object", properties: {} },
      execute: async () => ({ content: [{ type: "text", text: "Done." }], details: {}, terminate: ${terminate} }),
    });`),
    agent: script,
  });
  await drive(pi, release);
  await pi.send("compact");
  return pi.compactions()[0].summary.split("# Notes")[0];
};

it("calls no request that a tool ended in progress", async () => {
  const task = await taskAfter(true, async (pi, release) => {
    release();
    await pi.prompt(FIRST);
    await pi.prompt(SECOND);
  });
  expect(task).toContain(`status="ended without a final reply">\n${SECOND}`);
  expect(task).not.toContain(FIRST);
});

it("keeps a message that steered a run with the request that began it", async () => {
  const task = await taskAfter(false, (pi, release) => runWithQueued(pi, release, FIRST, "steer", [SECOND]));
  expect(task).toContain(`status="answered">\n${FIRST}`);
  expect(task).toContain(`status="sent during the work on the above">\n${SECOND}`);
});

it("sends a prompt's hidden message after the checkpoint until its run ends, and never stores it", async () => {
  await using pi = await startPi({
    window: 32_768,
    config: { summarizer: "one-pass", mode: "blocking" },
    files: { "a.txt": text("prose", 20_000) },
    agentFiles: otherExtension(`pi.on("before_agent_start", ({ prompt }) =>
      prompt === "Plan it." ? { message: { customType: "plan", content: "DO-NOT-EDIT", display: false } } : undefined);`),
    agent: (_, n) => (n < 10 ? { calls: [["read", { path: "a.txt" }]] } : { text: "Done." }),
  });
  await pi.prompt("Plan it.");
  await pi.prompt("Now do it.");
  expect(pi.compactions().length).toBeGreaterThan(0);
  expect(JSON.stringify(pi.compactions())).not.toContain("DO-NOT-EDIT");
  const copies = pi.provider.by("agent").map((request) => request.text.split("DO-NOT-EDIT").length - 1);
  expect(copies).toEqual([...Array(11).fill(1), 0]);
});

/** Plan mode with an order for each prompt, a tool that ends the planning, and commands that start a run. */
const PLAN_MODE = `let isOn = true;
  const start = (content) => pi.sendMessage({ customType: "job", content, display: true }, { triggerTurn: true });
  pi.on("before_agent_start", ({ prompt }) =>
    prompt === "Plan it." ? { message: { customType: "plan", content: "DO-NOT-EDIT", display: false, details: { mode: "plan" } } } : undefined);
  pi.on("context", ({ messages }) => ({ messages: messages.filter(({ details }) => isOn || details?.mode !== "plan") }));
  pi.registerTool({
    name: "submit", label: "Submit", description: "Ends the planning.", parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text: "Submitted." }], details: {}, terminate: true }),
  });
  pi.registerCommand("notify", { handler: async () => start("The tests have finished.") });
  pi.registerCommand("approve", { handler: async () => ((isOn = false), start("Carry out the plan.")) });`;

it("keeps an order through runs that an extension starts, until its own hook takes it out", async () => {
  const read = { calls: [["read", { path: "a.txt" }]] };
  await using pi = await startPi({
    window: 32_768,
    config: { summarizer: "one-pass", mode: "blocking" },
    files: { "a.txt": text("prose", 20_000) },
    agentFiles: otherExtension(PLAN_MODE),
    agent: (_, n) => (n === 10 || n === 11 ? { calls: [["submit", {}]] } : n < 22 ? read : { text: "Done." }),
  });
  await pi.prompt("Plan it.");
  for (const [runs, command] of ["/notify", "/approve"].entries()) {
    await pi.prompt(command);
    await pi.until(() => pi.count("agent_settled") === runs + 2);
  }
  const requests = pi.provider.by("agent").map((request) => request.text);
  expect(requests.map((each) => each.split("DO-NOT-EDIT").length - 1)).toEqual([
    ...Array(12).fill(1),
    ...Array(11).fill(0),
  ]);
  expect(requests[10]).toMatch(/# The latest request[^]*DO-NOT-EDIT/);
  expect(requests[11]).toContain(requests[10]);
  expect(pi.compactions().at(-1).summary.split("# Notes")[0]).toContain('status="in progress">\nCarry out the plan.');
});
