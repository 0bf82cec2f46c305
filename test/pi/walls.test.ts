// Limits that a provider does not explain, and failures that only look like them, with Pi's own retries at work.
import { expect, it } from "vitest";
import { FINAL, history, reading } from "../../harness/content.ts";
import { TROUBLES } from "../../harness/obstacles.ts";
import { play } from "../../harness/play.ts";
import { notes } from "../../harness/provider.ts";
import { startPi } from "../../harness/rpc.ts";
import { sandbox } from "../../harness/sandbox.ts";
import { scenario, violations } from "../../harness/scenario.ts";
import { quickRetry, say } from "../support/pi.ts";

const RULE = "Leave the lockfile alone.";
const quick = { config: { ...quickRetry, compactAt: "80%" }, piSettings: { retry: { baseDelayMs: 5 } } };
const outcomes = (pi) => pi.provider.by("agent").map(({ outcome }) => outcome);

it("finishes a task past a bare 500, names the limit once, and counts what the trial cost", async () => {
  await using pi = await startPi({
    ...quick,
    ...reading(16, { chars: 12_000 }),
    refuse: ({ prompt }) => prompt > 25_000 && [500, "Upstream failed."],
  });
  await pi.prompt(RULE);
  expect(await pi.answer()).toBe(FINAL);
  const first = outcomes(pi).indexOf("refused");
  // The request and Pi's three retries, the control, the whole, the least, and three more rounds of the first two.
  expect(
    outcomes(pi)
      .slice(first, first + 14)
      .join(),
  ).toBe(`${"refused,".repeat(4)}answered,refused,answered,${"answered,refused,".repeat(3)}answered`);
  expect(pi.provider.by("agent").at(-1).text).toMatch(/Leave the lockfile alone[^]*scripted (draft|verified)/);
  expect(pi.notices().filter((notice) => notice.includes("seems to have a limit"))).toHaveLength(1);
  // The control was served four times, and the least request once.
  expect(pi.entries().filter(({ type, note }) => type === "usage" && note.includes("Trial"))).toHaveLength(5);
  expect(await say(pi, "status")).toMatch(/Limit: 2\d(\.\d)?k tokens/);
});

it("lets Pi recover from an overflow when only Pi's summary request is served", async () => {
  await using pi = await startPi({
    ...quick,
    ...reading(30, { chars: 12_000 }),
    realWindow: 50_000,
    overflowText: () => "Your input exceeds the context window of this model.",
    summarizer: ({ text }) =>
      text.includes("context summarization assistant") ? { text: notes("by Pi") } : { error: [400, "Flagged."] },
  });
  await pi.prompt(RULE);
  expect(await pi.answer()).toBe(FINAL);
  expect(pi.provider.by("agent").at(-1).text).toMatch(/by Pi[^]*Leave the lockfile alone/);
});

it("gets past empty replies in print mode", async () => {
  const { files, agent } = reading(10, { chars: 12_000 });
  await using box = await sandbox({
    ...quick,
    files,
    agent: (exchange, n) => (exchange.prompt > 18_000 ? { nothing: true } : agent(exchange, n)),
  });
  const { code, stdout } = await box.run("-p", RULE);
  expect([code, stdout]).toEqual([0, `${FINAL}\n`]);
});

it.each([
  [503, "No upstream is healthy."],
  [400, "prompt is too long"],
])("shows a %i that no smaller request mends, and changes nothing: %s", async (...error) => {
  let isOver = false;
  await using pi = await startPi({ ...quick, session: history(40_000), refuse: () => !isOver && error });
  await pi.prompt("Go.");
  expect((await pi.send("get_messages")).data.messages.at(-1).errorMessage).toContain(error[1]);
  isOver = true;
  await pi.prompt("Again.");
  const requests = pi.provider.by("agent");
  expect([pi.compactions(), requests.at(-1).outcome]).toEqual([[], "answered"]);
  expect(requests.at(-1).text).toContain(requests[0].text);
});

it("ends a trial when the user aborts", async () => {
  await using pi = await startPi({
    session: history(40_000),
    agent: (_, n) => (n < 2 ? { error: [400, "No."] } : { fault: "hang" }),
  });
  const run = pi.prompt("Go.");
  await pi.until(() => pi.provider.exchanges.length === 3);
  await pi.send("abort");
  await run;
  await pi.until(() => pi.provider.open() === 0);
  expect([pi.provider.exchanges.length, pi.compactions()]).toEqual([3, []]);
});

const plans = Array.from({ length: 50 }, (_, seed) => scenario(seed));

it.each(Object.keys(TROUBLES))("keeps the sweep's invariants on a provider with a %s", async (kind) => {
  const plan = plans.find(({ trouble }) => trouble?.kind === kind);
  const outcome = await play(plan);
  expect([outcome.finished, violations(plan, outcome)]).toEqual([true, []]);
});
