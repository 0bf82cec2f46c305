// Reading and picking in the terminal.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { asFile, emptySession, history, text, work } from "../../harness/content.ts";
import { hasTmux, startTui } from "../../harness/tui.ts";
import { gate, otherExtension } from "../support/pi.ts";

const AT_PROMPT = /^(?![^]*esc close)[^]*\/128k/;

it.skipIf(!hasTmux).each([
  ["dark", "fullscreen", 24],
  ["light", "regular", 10],
])("scrolls through the checkpoint in the %s theme, %s, on %i rows", async (theme, tuiMode, rows) => {
  await using tui = await startTui({ rows, session: history(60_000), piSettings: { theme, tuiMode } });
  await tui.enter("/compaction now");
  await tui.sees(/Compacted \S+ → /);
  await tui.enter("/compaction show");
  await tui.sees(new RegExp(`^ Checkpoint.*\\n─{80}\\n # The latest request\\n[^]*lines 1-${rows - 4} of`));
  tui.press("Down");
  await tui.sees("lines 2-");
  tui.press("PageDown");
  await tui.sees(`lines ${rows - 3}-`);
  tui.press("End");
  await tui.sees(/lines \d+-(\d+) of \1\b/);
  tui.press("Escape");
  await tui.sees(AT_PROMPT);
  expect(tui.screen()).not.toContain("# The latest request");
});

it.skipIf(!hasTmux)("opens the picked hit at its match, as plain text, and comes back to the list", async () => {
  const session = emptySession();
  session.user("Deploy to the canary first.");
  const escapes = "\u001b[2J\u001b[41m\u001b]0;title\u0007\u009b2J";
  session.tool(
    "bash",
    { command: "cat log" },
    `${text("log", 9000)}\nERROR ${escapes}canaryHost down\n${text("log", 9000, 1)}`,
  );
  await using tui = await startTui({ rows: 24, session: asFile(work(session, 2000)) });
  await tui.enter("/compaction search canary");
  await tui.sees(/→ ● \S+ prompt +Deploy to the canary first\.\n {2}● \S+ bash cat log/);
  tui.press("Down");
  await tui.sees(/→ ● \S+ bash cat log/);
  tui.press("Enter");
  await tui.sees(/─\n(?:.*\n)? ERROR canaryHost down\n[^]*lines 1\d\d-/);
  expect(tui.screen(true)).toContain("\u001b[7mcanary");
  expect(tui.screen(true)).not.toContain("\u001b[41m");
  tui.press("Escape");
  await tui.sees(/→ ● \S+ bash cat log/);
  const [, id] = / (\w{8}) · .*in context · bash cat log/.exec(tui.screen());
  tui.press("Escape");
  await tui.sees(AT_PROMPT);
  await tui.enter(`/compaction open ${id}`);
  await tui.sees(/^ \w{8} · .*bash cat log[^]*lines 1-20 of/);
});

it.skipIf(!hasTmux)(
  "lists the hits of the project's other sessions with their day, and says when there are none",
  async () => {
    await using tui = await startTui({ rows: 24, session: history(2000) });
    const other = emptySession();
    other.user("The canary host is ZX-4417.");
    other.assistant("Noted.");
    const folder = join(tui.agentDir, "sessions", `-${tui.cwd.replaceAll("/", "-")}--`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "other.jsonl"), asFile(other).replace('"cwd":"/"', `"cwd":${JSON.stringify(tui.cwd)}`));
    await tui.enter("/compaction search canary");
    await tui.sees("Nothing on this branch contains");
    await tui.enter("/compaction search --all canary");
    await tui.sees(/→ ○ \S+ prompt +The canary host is ZX-4417/);
    tui.press("Enter");
    await tui.sees(/^ \w+:\w+ · .* · another session · prompt\n─+\n The canary host is ZX-4417/);
  },
);

it.skipIf(!hasTmux)("gives way to a dialog that opens while the user reads", async () => {
  const reply = gate(() => ({ calls: [["read", { path: "notes.txt" }]] }));
  await using tui = await startTui({
    session: history(2000),
    agent: (_, n) => (n === 0 ? reply.script() : { text: "All done." }),
    agentFiles: otherExtension(
      `pi.on("tool_call", async (_, ctx) => ctx.ui.notify("Allowed: " + (await ctx.ui.confirm("Allow the read?", ""))));`,
    ),
  });
  await tui.enter("Read my notes.");
  await tui.sees("Working");
  await tui.enter("/compaction search billing");
  await tui.sees("enter open");
  reply.release();
  await tui.sees(/^(?![^]*Best matches)[^]*Allow the read\?/);
  tui.press("Enter");
  await tui.sees(/Allowed: true[^]*All done/);
});

it.skipIf(!hasTmux)("keeps the note on the first early compaction on screen after a status", async () => {
  await using tui = await startTui({ window: 1_000_000, session: history(90_000) });
  await tui.enter("Where are we?");
  await tui.sees("summary ready");
  await tui.enter("Go on.");
  await tui.sees(/Compacted \S+ → /);
  await tui.enter("/compaction status");
  await tui.sees(/\n Why: .*\n[^]*\/compaction\s+at\s+80%[^]*Context: /);
});

it.skipIf(!hasTmux).each(["dark", "light"])("opens and drops the largest item in the %s theme", async (theme) => {
  const session = emptySession();
  session.user("Look at the latencies.");
  session.tool("read", { path: "latency.jsonl" }, `p99 is 4417 ms\n${text("log", 30_000)}`);
  await using tui = await startTui({ rows: 24, session: asFile(work(session, 5000)), piSettings: { theme } });
  await tui.enter("/compaction context");
  await tui.sees(/^ Context: [^]*tool output .*█\n[^]*→ .*k +\$0\.\d{4} {2}read latency\.jsonl\n[^]*d drop/);
  tui.press("Enter");
  await tui.sees("p99 is 4417 ms");
  tui.press("Escape");
  await tui.sees("d drop");
  tui.press("d");
  await tui.sees(/^ Context: (?![^]*\d {2}read latency)[^]*latency\.jsonl\n Dropped 1 message[^]*d drop/);
  tui.press("Escape");
  await tui.sees(/^(?![^]*esc close)[^]*read latency\.jsonl\n Dropped 1 message/);
});
