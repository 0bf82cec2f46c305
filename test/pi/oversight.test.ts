// Seeing, correcting and taking back a compaction on the real Pi, and the settings and secrets around it.
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { FINAL, history, reading } from "../../harness/content.ts";
import { notes } from "../../harness/provider.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { ROOT } from "../../harness/sandbox.ts";
import { hasTmux, startTui } from "../../harness/tui.ts";
import { SETTINGS_FILE } from "../../src/domain/Names.ts";
import { entriesOf, gate, hears, nextRequest, opensWith, otherExtension, say, tree } from "../support/pi.ts";

it("keeps an undo across a restart, only appends, and does not compact again at once", async () => {
  await using pi = await startPi({ session: opensWith("Begin."), config: { compactAt: 40_000 } });
  await pi.send("compact");
  const before = readFileSync(pi.sessionFile, "utf8");
  await say(pi, "undo");
  await pi.quit();
  const again = await connect(pi);
  for (const _ of [1, 2, 3]) expect(await nextRequest(again)).toContain("Noted, and nothing else.");
  expect(pi.provider.by("summarizer")).toHaveLength(1);
  expect(readFileSync(pi.sessionFile, "utf8").startsWith(before)).toBe(true);
  await again.send("compact");
  expect(await nextRequest(again)).not.toContain("Noted, and nothing else.");
});

it("refuses an undo that would not fit the model that is now selected, and changes nothing", async () => {
  await using pi = await startPi({ session: history(70_000), otherModels: { small: 64_000 } });
  await pi.send("compact");
  await pi.send("set_model", { provider: "loopback", modelId: "small" });
  const count = pi.entries().length;
  expect(await say(pi, "undo")).toMatch(/^Not undone: .* \S+k over the \S+k/);
  expect(pi.entries()).toHaveLength(count);
});

it("edits, redoes and undoes during a run, and the task goes on", async () => {
  const { files, agent } = reading(5);
  const steps = [
    async () => {
      const done = say(pi, "edit");
      await pi.until(() => pi.lines.some(({ method }) => method === "editor"));
      const { id, prefill } = pi.lines.find(({ method }) => method === "editor");
      const value = prefill.replaceAll("draft 0", "my version");
      pi.child.stdin.write(`${JSON.stringify({ type: "extension_ui_response", id, value })}\n`);
      await done;
    },
    () => say(pi, "redo").then(() => hears(pi, "was written again")),
    () => say(pi, "undo"),
  ];
  await using pi = await startPi({
    session: opensWith("Begin."),
    config: { summarizer: "one-pass" },
    files,
    summarizer: (_, n) => ({ text: notes(`draft ${n}`) }),
    agent: async (exchange, n) => (await steps[n]?.(), agent(exchange, n)),
  });
  await pi.send("compact");
  await pi.prompt("Read on.");
  expect([await pi.answer(), pi.count("agent_start")]).toEqual([FINAL, 1]);
  expect(
    pi.provider.by("agent").map(({ text }) => [...new Set(text.match(/draft \d|my version|Noted, and/g))]),
  ).toEqual([["draft 0"], ["my version"], ["draft 1"], ["my version"], ["my version"], ["my version"]]);
});

it("redoes and then undoes a summary that Pi wrote", async () => {
  await using pi = await startPi({
    session: opensWith("Begin."),
    config: { summarizer: "pi" },
    summarizer: (_, n) => ({ text: notes(`draft ${n}.`) }),
  });
  await pi.send("compact");
  await say(pi, "redo");
  await pi.until(() => !pi.notices().at(-1).startsWith("Writing"));
  expect(pi.notices().at(-1)).toContain("was written again");
  expect(await nextRequest(pi)).not.toContain("draft 0.");
  await say(pi, "undo");
  expect(await nextRequest(pi)).toContain("draft 0.");
  await say(pi, "undo");
  expect(await nextRequest(pi)).toContain("Noted, and nothing else.");
});

it("stops a redo that is under way when another is asked for", async () => {
  await using pi = await startPi({
    session: history(50_000),
    config: { summarizer: "one-pass" },
    summarizer: (_, n) => (n === 1 ? { fault: "hang" } : { text: notes(`draft ${n}.`) }),
  });
  await pi.send("compact");
  await say(pi, "redo Stress the prots.");
  await pi.until(() => pi.provider.by("summarizer").length === 2);
  await say(pi, "redo Stress the ports.");
  await hears(pi, "was written again");
  await pi.until(() => pi.provider.open() === 0);
  expect(await say(pi, "show")).toContain("draft 2.");
});

it("undoes while compaction is left to Pi", async () => {
  await using pi = await startPi({ session: opensWith("Begin."), config: { enabled: false } });
  await pi.send("compact");
  expect(await say(pi, "undo")).toContain("Undone");
  for (const _ of [1, 2]) expect(await nextRequest(pi)).toContain("Noted, and nothing else.");
});

it("keeps a pin and forgotten text when /tree goes back to before the compaction", async () => {
  await using pi = await startPi({ session: opensWith("The customer is Quarrington, in Leeds."), agentFiles: tree });
  await say(pi, "pin Staging is read-only.");
  await pi.send("compact");
  await say(pi, "forget Quarrington");
  expect(await nextRequest(pi)).not.toContain("Quarrington");
  await pi.prompt(`/go ${entriesOf(pi, "receipt")[0].back.id}`);
  expect(await nextRequest(pi)).toContain("Staging is read-only.");
  const sent = pi.provider.exchanges.length;
  await pi.send("compact");
  const after = await nextRequest(pi);
  expect(after).toContain("Staging is read-only.");
  expect(after).toContain("[forgotten], in Leeds");
  expect(pi.provider.exchanges.slice(sent).filter(({ text }) => text.includes("Quarrington"))).toHaveLength(0);
});

it("keeps secrets out of the checkpoint, the receipt and another model's requests", async () => {
  const secrets = [`ghp_${"q7Zr2Kw9x".repeat(4)}`, "Vx81kQzp0Lm", "b4Xq9Zt2".repeat(5)];
  await using pi = await startPi({
    session: opensWith(`Use ${secrets[0]}, postgres://app:${secrets[1]}@db.invalid/app and Bearer ${secrets[2]}`),
    otherModels: { cheap: 128_000 },
    config: { summaryModels: ["loopback/cheap"] },
  });
  await pi.send("compact");
  const others = pi.provider.exchanges.filter(({ body }) => body.model === "cheap");
  expect(others[0].text).toContain("@db.invalid/app");
  const seen = JSON.stringify([others, pi.compactions(), entriesOf(pi, "receipt"), await nextRequest(pi)]);
  expect(secrets.filter((secret) => seen.includes(secret))).toEqual([]);
});

const projectFile = join(".pi", SETTINGS_FILE);
const shared = { config: { compactAt: "70%", mode: "blocking" }, files: { [projectFile]: { compactAt: "60%" } } };

it("lays a trusted project's settings over the user's, and says which file a command wrote", async () => {
  await using pi = await startPi(shared, "--approve");
  expect(await say(pi, "status")).toMatch(/agent waits[^]*compactAt: "60%"/);
  expect(await say(pi, "at 75%")).toMatch(/overrides it here.*--project/);
  expect(await say(pi, "at 50% --project")).toContain(`Saved to ${join(pi.cwd, projectFile)}`);
  const saved = [join(pi.cwd, projectFile), join(pi.agentDir, SETTINGS_FILE)].map((path) => readFileSync(path, "utf8"));
  expect(saved.map((text) => JSON.parse(text).compactAt)).toEqual(["50%", "75%"]);
});

it("ignores an untrusted project's settings with one notice, and does not write them", async () => {
  await using pi = await startPi(shared);
  await pi.prompt("Hello.");
  expect(await say(pi, "status")).toMatch(/agent waits[^]*compactAt: "70%"/);
  expect(pi.notices().filter((notice) => notice.includes("not trusted"))).toHaveLength(1);
  expect(await say(pi, "off --project")).toMatch(/^Nothing was saved.*not trusted/i);
  expect(JSON.parse(readFileSync(join(pi.cwd, projectFile), "utf8"))).toEqual({ compactAt: "60%" });
});

it("says at start-up that a folder lacks its dependencies, and leaves Pi working", async () => {
  const folder = mkdtempSync(join(tmpdir(), "bare-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const name of ["src", "package.json"]) cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  await using pi = await startPi({ extensions: [folder], session: history(50_000) });
  await hears(pi, `Run "npm install --omit=dev" in ${folder}`);
  expect((await pi.send("compact")).success).toBe(true);
  expect(pi.notices()).toHaveLength(1);
});

it.skipIf(!hasTmux)("leaves a background summary alone when Escape closes a list, a menu or a dialog", async () => {
  const summary = gate(() => ({ text: notes("draft") }));
  await using tui = await startTui({
    session: history(70_000),
    config: { compactAt: "50%" },
    summarizer: summary.script,
    agentFiles: otherExtension(`pi.registerCommand("ask", { handler: (_, ctx) => ctx.ui.editor("A dialog", "") });`),
  });
  await tui.enter("Hello.");
  await tui.sees(/All done[^]*compaction: summarizing 1s/);
  for (const [typed, shown] of [
    ["/compaction mode m", "mode model-led"],
    ["/settings\r", "Auto-compact"],
    ["/tree\r", "Session Tree"],
    ["/ask\r", "A dialog"],
  ]) {
    tui.type(typed.trim());
    await tui.sees(typed.trim());
    if (typed.endsWith("\r")) tui.press("Enter");
    await tui.sees(shown);
    tui.press("Escape");
    await tui.sees(new RegExp(`^(?![^]*${shown})`));
    tui.press("C-u");
  }
  summary.release();
  await tui.sees(/compaction: .*ready/);
  await tui.enter("Go on.");
  await tui.sees(/ Compacted \S+ → /);
  expect([entriesOf(tui, "failedAttempt"), tui.provider.by("summarizer").length]).toEqual([[], 1]);
});

it.skipIf(!hasTmux)("stops a redo on Escape at an empty prompt", async () => {
  await using tui = await startTui({
    session: history(50_000),
    summarizer: (_, n) => (n === 0 ? { text: notes("draft") } : { fault: "hang" }),
  });
  await tui.enter("/compaction now");
  await tui.sees(/ Compacted \S+ → /);
  await tui.enter("/compaction redo");
  await tui.sees("compaction: summarizing");
  tui.press("Escape");
  await tui.sees(/^(?![^]*compaction: )/);
  expect(tui.compactions()).toHaveLength(1);
});

it.skipIf(!hasTmux)("shows a retry and its cause, Pi's own figures, and an undo, at 60 columns", async () => {
  const summary = gate(() => ({ text: notes("draft") }));
  await using tui = await startTui({
    columns: 60,
    session: history(60_000),
    config: { retry: { baseDelayMs: 3000 } },
    summarizer: (_, n) => (n === 0 ? { error: [429, "Slow down"] } : summary.script()),
  });
  await tui.enter("Hello.");
  await tui.sees("All done.");
  await tui.enter("/compaction status");
  await tui.sees("Settings from");
  const figure = (pattern) => Number(pattern.exec(tui.screen())[1].replace(",", ""));
  const used = figure(/Context: (?:about )?(\S+)k of/);
  expect(Math.abs(figure(/(\S+)%\/128k/) - used / 1.28)).toBeLessThan(0.11);
  await tui.enter("/compaction now");
  await tui.sees(/compaction: summarizing \d+s · retry 1: 429 Slow down/);
  summary.release();
  await tui.sees(/Compacted \S+ →/);
  expect(figure(/Compacted (\S+)k →/)).toBe(used);
  await tui.enter("/compaction last");
  await tui.sees("Retried 1 time: 429 Slow down");
  await tui.enter("/compaction undo");
  await tui.sees("Undone.");
  await tui.enter("Again.");
  await tui.sees(/Hello\.[^]*Undone\.[^]*Again\./);
});
