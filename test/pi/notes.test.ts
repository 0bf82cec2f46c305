// What the summarizer sees, and what of its reply is saved.
import { expect, it } from "vitest";
import { FINAL, history, text } from "../../harness/content.ts";
import { notes } from "../../harness/provider.ts";
import { startPi } from "../../harness/rpc.ts";
import { entriesOf } from "../support/pi.ts";

const config = { summarizer: "one-pass", compactAt: "50%" };
const files = { "check.log": `${text("prose", 48_000)}\nLAST-RESULT` };
const read = { calls: [["read", { path: "check.log" }]] };

/** The agent gives `replies`, and the first result among them makes a summary due. */
const summarized = async (...replies) => {
  await using pi = await startPi({
    session: history(56_000),
    config,
    files,
    agent: (_, n) => replies[n] ?? { text: "Yes." },
  });
  await pi.prompt("Check the log.");
  await pi.until(() => pi.compactions().length + entriesOf(pi, "ready").length > 0);
  await pi.prompt("Go on.");
  return { request: pi.provider.by("summarizer")[0], agent: pi.provider.by("agent"), ...pi.compactions()[0] };
};

it("summarizes with the last result and the final answer, from the cache, and says as of when", async () => {
  const { request, agent, summary } = await summarized(read, { text: FINAL });
  expect(request.turns.slice(-3, -1).map((turn) => turn.text)).toEqual([expect.stringContaining("LAST-RESULT"), FINAL]);
  expect(request.cached).toBe(agent[1].prompt);
  expect(summary).toContain(`as of the message that begins "${FINAL}"`);
});

it("shows the summarizer a reply whose calls are still running, in place of a made-up one", async () => {
  const { request, agent } = await summarized(
    read,
    { text: "Now the tests.", calls: [["bash", { command: "echo $((6 * 7000))" }]] },
    { text: FINAL },
  );
  expect(request.turns.at(-2).text).toBe("Now the tests.\n[calls bash] command: echo $((6 * 7000))");
  expect(request.cached).toBe(agent[1].prompt);
});

it("keeps the key that Pi is using out of a checkpoint, though it has no telltale shape", async () => {
  const key = "plain-looking-passphrase";
  await using pi = await startPi({
    session: history(45_000),
    config: { summarizer: "one-pass" },
    agentFiles: { "auth.json": { loopback: { type: "api_key", key } } },
    summarizer: () => ({ text: notes(`It let us in with ${key}.`) }),
  });
  await pi.send("compact");
  expect(pi.compactions()[0].summary).toContain("It let us in with [API key].");
  expect(JSON.stringify(pi.compactions())).not.toContain(key);
});
