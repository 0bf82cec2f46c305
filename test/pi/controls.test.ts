// Commands, pins, the older extensions, and the screen.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { FINAL, history, reading } from "../../harness/content.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { hasTmux, startTui } from "../../harness/tui.ts";
import { SETTINGS_FILE } from "../../src/domain/Names.ts";
import { entriesOf, otherExtension } from "../support/pi.ts";

const say = async (pi, command) => (await pi.prompt(command), pi.notices().at(-1));
const saved = (pi) => JSON.parse(readFileSync(join(pi.agentDir, SETTINGS_FILE), "utf8"));

it("applies and saves each change, under the model's own entry where that would outrank it", async () => {
  await using pi = await startPi({ config: { models: { "loopback/main": { mode: "background" } } } });
  expect(await say(pi, "/compaction at 64 K")).toContain("64k tokens");
  await pi.prompt("/compaction MODE Blocking");
  expect(await say(pi, "/compaction")).toMatch(
    /Next: in \S+ tokens, at 64k, the agent waits for a summary[^]*pi-effect-compact.json:\n {2}compactAt: "64k"\n {2}mode: "blocking"/,
  );
  await pi.prompt("/compaction off");
  expect(saved(pi)).toEqual({ enabled: false, compactAt: "64k", models: { "loopback/main": { mode: "blocking" } } });
  await pi.prompt("/compaction on");
  await pi.prompt("/compaction at off");
  expect(await say(pi, "/compaction status")).toMatch(/Next: in about \S+ tokens, when Pi asks/);
});

it("names a bad argument, with the accepted forms", async () => {
  await using pi = await startPi();
  expect(await say(pi, "/compaction at 70")).toMatch(/"70" is not understood.*"80%".*"200k"/);
  expect(await say(pi, "/compaction mode \u001b[31mfast")).toMatch(/"fast" is not understood.*auto, background/);
  expect(await say(pi, "/compaction stats")).toMatch(/"stats" is not understood.*status, .*now/);
  expect(await say(pi, "/compaction unpin 3")).toContain("no pin 3");
  expect(await say(pi, `/compaction pin ${"x".repeat(2001)}`)).toContain("limit for one pin is 2000");
  expect(await say(pi, "/compaction last")).toContain("no compaction");
});

it("loses nothing when two Pi processes save together", async () => {
  await using one = await startPi();
  const two = await connect(one);
  await Promise.all([one, two].map((pi) => pi.prompt("/compaction status")));
  await Promise.all([one.prompt("/compaction at 60%"), two.prompt("/compaction mode blocking")]);
  expect(saved(one)).toEqual({ compactAt: "60%", mode: "blocking" });
});

it("compacts on /compaction now: at the next boundary during a run, and at once when idle", async () => {
  const { files, agent } = reading(40);
  await using pi = await startPi({
    session: history(40_000),
    files,
    agent: async (exchange, n) => (n === 1 && (await pi.prompt("/compaction now")), agent(exchange, n)),
  });
  await pi.prompt("Read on.");
  expect([await pi.answer(), pi.count("agent_start")]).toEqual([FINAL, 1]);
  expect(pi.provider.by("agent").findIndex(({ text }) => text.includes("## Goal"))).toBe(2);
  await pi.prompt("/compaction now");
  await pi.until(() => entriesOf(pi, "receipt").length > 1);
  expect(await say(pi, "/compaction last")).toMatch(
    /^Compacted \S+ → \S+ tokens · .*\n[^]*tool output[^]*Go back: \/compaction undo, or pick "before compaction 2" in \/tree/,
  );
  expect(pi.provider.exchanges.filter(({ text }) => text.includes("waited"))).toEqual([]);
});

it("shows a pin at once and keeps it in each checkpoint until it is unpinned, on its own branch only", async () => {
  await using pi = await startPi({ session: history(60_000), ...reading(40) });
  await pi.prompt("/compaction pin Staging is read-only.");
  await pi.prompt("/compaction pin Use tabs.");
  await pi.send("compact");
  await pi.prompt("/compaction unpin 1");
  await pi.prompt("Read on.");
  expect(pi.provider.by("agent")[0].text).toMatch(/removed this pin[^]*Staging/);
  await pi.send("compact");
  expect(pi.compactions().map(({ summary }) => summary.match(/(?<=<pin>\n).*/g))).toEqual([
    ["Staging is read-only.", "Use tabs."],
    ["Use tabs."],
  ]);
  await pi.send("fork", { entryId: (await pi.send("get_fork_messages")).data.messages[1].entryId });
  expect(await say(pi, "/compaction")).not.toContain("Pin 1");
});

it("offers the older commands only where their settings file exists", async () => {
  await using pi = await startPi({ agentFiles: { "context-roll.json": { enabled: false, thresholdPercent: 70 } } });
  const names = (await pi.send("get_commands")).data.commands.map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(["context-roll", "context-roll-static"]));
  expect(names).not.toContain("loop-compact");
  for (const [command, expected] of [
    ["/context-roll on", { compactAt: "70%", enabled: true }],
    ["/context-roll 60", { compactAt: "60%" }],
    ["/context-roll 65%", { compactAt: "65%" }],
    ["/context-roll-static 200K", { compactAt: "200k" }],
    ["/context-roll clear", { compactAt: false }],
    ["/context-roll off", { enabled: false }],
  ]) {
    await pi.prompt(command);
    expect(saved(pi), command).toMatchObject(expected);
  }
  await using loop = await startPi({ agentFiles: { "extensions/pi-loop-compact.json": {} } });
  expect(await say(loop, "/loop-compact status")).toMatch(/pi-loop-compact.json:\n {2}compactAt: "85%"/);
});

it.each([
  [
    "pi-compact-assistant",
    `pi.registerTool({ name: "compact", label: "c", description: "theirs", parameters: { type: "object", properties: {} }, execute() {} });`,
    "pi-compact-assistant",
  ],
  [
    "pi-context-roll",
    `pi.registerCommand("context-roll", { handler: async (_, ctx) => ctx.ui.notify("theirs") });`,
    "renamed",
  ],
  ["pi-safe-compact", "", "pi-safe-compact"],
])("starts beside %s, with one warning that names it", async (name, body, file) => {
  await using pi = await startPi({ agentFiles: { ...otherExtension(body, file), "context-roll.json": {} } });
  await pi.prompt("Hello.");
  expect(await pi.answer()).toBe("All done.");
  expect(pi.notices()).toEqual([expect.stringContaining(name)]);
});

it.skipIf(!hasTmux)("shows a compaction, its receipt and the status in a 60-column terminal", async () => {
  await using tui = await startTui({ columns: 60, session: history(60_000), ...reading(0) });
  await tui.enter("/compaction now");
  await tui.sees(/\n Compacted \S+ → \S+ tokens · (?:no wait|waited \S+) · cost\s+\$/);
  expect(tui.screen()).not.toContain("compaction: ");
  tui.press("C-o");
  await tui.sees(/tool output +\S+k +\S+k +█+░+\n[^]*word for word: the latest request[^]*Go back/);
  await tui.enter("/compaction status --all");
  await tui.sees(
    /\[█+░+\] \d+%\n Next: .*\n So far: 1 compaction[^]* Over \d+ requests, up to \S+:\n(?: │.*\n){3}[^]* At 112k it compacts[^]* Cost of summaries: \$0\.\d+\n/,
  );
  tui.type("/compaction mode m");
  await tui.sees("mode model-led");
});

it.skipIf(!hasTmux)("stops a background job on Escape, even after the run has ended", async () => {
  await using tui = await startTui({
    session: history(70_000),
    config: { compactAt: "50%" },
    summarizer: () => ({ fault: "hang" }),
  });
  await tui.enter("Hello.");
  await tui.sees("compaction: summarizing 1s");
  tui.press("Escape");
  await tui.sees(/^(?![^]*compaction: )/);
  expect(tui.entries().at(-1).data).toMatchObject({ kind: "dropped" });
});

it("sends a pin again after a summary that Pi wrote", async () => {
  await using pi = await startPi({ config: { summarizer: "pi" }, ...reading(30) });
  await pi.prompt("/compaction pin Staging is read-only.");
  await pi.prompt("Read on.");
  expect((await pi.send("compact")).success).toBe(true);
  await pi.prompt("Next.");
  expect(
    pi.provider
      .by("agent")
      .at(-1)
      .text.match(/Staging/g),
  ).toHaveLength(1);
});

it("compacts on /compaction now where Pi finds an idle session too short, before the next request", async () => {
  await using pi = await startPi({ window: 32_768, session: history(9000) });
  await pi.prompt("/compaction now");
  await pi.until(() => entriesOf(pi, "receipt").length > 0);
  await pi.prompt("Hello.");
  expect(pi.provider.by("agent")[0].text).toContain("scripted verified");
  expect(pi.compactions()).toHaveLength(1);
});
