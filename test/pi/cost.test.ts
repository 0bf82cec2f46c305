// Compactions and trims that are for the money, on a window so large that none is needed for room.
import { expect, it } from "vitest";
import { FINAL, history, reading } from "../../harness/content.ts";
import { notes, submit } from "../../harness/provider.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { sandbox } from "../../harness/sandbox.ts";
import { entriesOf, gate } from "../support/pi.ts";

const long = { window: 1_000_000, session: history(90_000) };
const explanations = (pi) => pi.notices().filter((notice) => notice.includes("/compaction at 80%"));

it("compacts early twice inside one run, and explains itself once", async () => {
  const { files } = reading(20, { chars: 40_000 });
  let page = 0;
  await using pi = await startPi({
    ...long,
    files: { ...files, "small.txt": "Nothing new." },
    // With no cache every request pays in full, so the second compaction is soon due.
    cache: { lifetimeMs: 0 },
    agent: ({ prompt }) =>
      pi.compactions().length >= 2
        ? { text: FINAL }
        : { calls: [["read", { path: prompt < 85_000 ? `page${page++}.txt` : "small.txt" }]] },
  });
  await pi.prompt("Read on.");

  const early = { early: true, why: expect.stringContaining("with every request had cost $") };
  expect([await pi.answer(), pi.count("agent_start")]).toEqual([FINAL, 1]);
  expect(entriesOf(pi, "receipt")).toMatchObject([early, early]);
  expect(explanations(pi)).toHaveLength(1);
  expect(pi.provider.by("agent").at(-1).prompt).toBeLessThan(40_000);
});

it.each([
  ["the next request", (pi) => pi],
  ["the first request after quitting", async (pi) => (await pi.quit(), connect(pi))],
])("has a summary that finishes while Pi is idle in force for %s", async (_, goOn) => {
  const { script: verifier, release } = gate(() => submit("written while idle"));
  await using first = await startPi({ ...long, verifier });
  await first.prompt("Where are we?");
  await first.until(() => first.provider.by("verifier").length > 0);
  release();
  await first.until(() => entriesOf(first, "ready").length > 0);
  const pi = await goOn(first);
  await pi.prompt("And now?");

  const [before, after] = pi.provider.by("agent");
  expect(after.text).toContain("written while idle");
  expect(after.prompt).toBeLessThan(before.prompt / 3);
  expect([pi.compactions(), entriesOf(pi, "receipt"), pi.provider.by("summarizer")].map((all) => all.length)).toEqual([
    1, 1, 1,
  ]);
});

it("waits for the window on a self-hosted model, and says why", async () => {
  await using pi = await startPi({
    ...long,
    ...reading(3),
    // A free model on loopback would otherwise run in blocking mode, which is never early either.
    config: { mode: "background" },
    model: { cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } },
  });
  await pi.prompt("Read on.");
  await pi.prompt("/compaction status --all");

  expect(pi.notices().at(-1)).toContain("It is never early, because a self-hosted model costs nothing");
  expect(pi.provider.exchanges.map(({ role }) => role)).toEqual(["agent", "agent", "agent", "agent"]);
});

it("begins no summary in a short pi -p, whose status a script can parse", async () => {
  await using box = await sandbox({ ...long, ...reading(3) });
  await box.run("-p", "Read on.");
  const { stderr } = await box.run("-p", "/compaction status --json");

  expect(box.provider.by("summarizer")).toEqual([]);
  expect(JSON.parse(stderr)).toMatchObject({ compactions: 0, summaryCostUsd: 0 });
});

it("shrinks the request with trimOldResults and no summary, and the agent can recall what went", async () => {
  const { files, agent } = reading(14, { chars: 20_000 });
  await using pi = await startPi({
    window: 1_000_000,
    config: { trimOldResults: true },
    files,
    agent: (exchange) => {
      const [, id] = /trimmed\. To see it again: recall_history with id "(\w+)"/.exec(exchange.text) ?? [];
      if (exchange.last.includes("<excerpt")) return { text: FINAL };
      return id ? { calls: [["recall_history", { id }]] } : agent(exchange);
    },
  });
  await pi.prompt("Read on.");

  const [whole, trimmed, recalled] = pi.provider.by("agent").slice(-3);
  const opening = files["page0.txt"].slice(0, 500);
  expect(trimmed.prompt).toBeLessThan(whole.prompt - 10_000);
  expect([whole.text, trimmed.text, recalled.last].map((text) => text.includes(opening))).toEqual([true, false, true]);
  expect([pi.compactions(), pi.provider.by("summarizer")]).toEqual([[], []]);
});

it("uses an early summary at once when it finishes in the next run, whose bill alone would not have begun it", async () => {
  const { script: summarizer, release } = gate(() => ({ text: notes("draft") }));
  const read = (path) => ({ calls: [["read", { path }]], delayMs: 20 });
  let turn = ({ prompt }) =>
    pi.provider.by("summarizer").length > 0 ? { text: FINAL } : read(prompt < 84_000 ? "page0.txt" : "small.txt");
  await using pi = await startPi({
    window: 1_000_000,
    config: { summarizer: "one-pass" },
    files: { ...reading(1, { chars: 42_000 }).files, "small.txt": "Nothing new." },
    summarizer,
    agent: (exchange) => turn(exchange),
  });
  await pi.prompt("Read on.");
  turn = async () => {
    turn = () => ({ text: FINAL });
    release();
    await pi.until(() => pi.lines.some(({ statusText }) => statusText?.includes("summary ready")));
    return read("small.txt");
  };
  await pi.prompt("One more.");
  expect(pi.provider.by("agent").at(-1).prompt).toBeLessThan(40_000);
});
