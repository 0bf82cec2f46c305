// Each route by which forgotten text could reach a provider, on the real Pi.
import { spawn } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { expect, it, onTestFinished } from "vitest";
import { notes, PRICES } from "../../harness/provider.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { PI, ROOT, sandbox } from "../../harness/sandbox.ts";
import { hasTmux, startTui } from "../../harness/tui.ts";
import { hears, nextRequest, opensWith, otherExtension, say, tree } from "../support/pi.ts";

const session = opensWith("The customer is Quarrington, in Leeds.");
const idOf = (pi, text) => pi.entries().findLast(({ message }) => JSON.stringify(message ?? "").includes(text)).id;

/** Forgets the name, and returns who has been sent it since. */
const forgetName = async (pi) => {
  expect(await say(pi, "forget Quarrington")).toMatch(/^Forgotten/);
  const sent = pi.provider.exchanges.length;
  return () =>
    pi.provider.exchanges
      .slice(sent)
      .filter(({ text }) => text.includes("Quarrington"))
      .map(({ role }) => role);
};

it("keeps it out of recent messages, and of a summary that shares their cache", async () => {
  await using pi = await startPi({ session, config: { summarizer: "one-pass" } });
  await nextRequest(pi);
  const leaks = await forgetName(pi);
  expect(await nextRequest(pi)).toContain("[forgotten], in Leeds");
  await pi.send("compact");
  expect(pi.provider.exchanges.at(-1).text.startsWith(pi.provider.by("agent").at(-1).text)).toBe(true);
  await say(pi, "undo");
  expect(await nextRequest(pi)).toContain("[forgotten], in Leeds");
  expect(leaks()).toEqual([]);
});

it("stops a redo that holds it", async () => {
  const summarizer = (_, n) => (n === 1 ? { fault: "hang" } : { text: notes("draft") });
  await using pi = await startPi({ session, summarizer, config: { summarizer: "one-pass" } });
  await pi.send("compact");
  await say(pi, "redo");
  await pi.until(() => pi.provider.by("summarizer").length === 2);
  await pi.prompt("/compaction forget Quarrington");
  await hears(pi, "the old one stands");
  await pi.until(() => pi.provider.open() === 0);
  expect(await nextRequest(pi)).not.toContain("Quarrington");
});

it("keeps it from Pi's own summaries, of the context and of a branch", async () => {
  await using pi = await startPi({ session, config: { enabled: false }, agentFiles: tree });
  const fork = pi.entries().at(-1).id;
  await pi.prompt("Write to Quarrington today.");
  const leaks = await forgetName(pi);
  await pi.prompt(`/go ${fork} summary`);
  expect(pi.provider.exchanges.at(-1).text).toContain("Write to [forgotten] today.");
  await pi.send("compact");
  expect(
    pi.provider.exchanges
      .slice(-2)
      .map(({ text }) => text)
      .join(),
  ).toContain("[forgotten], in Leeds");
  expect(leaks()).toEqual([]);
  expect(readFileSync(pi.sessionFile, "utf8")).toContain("Write to Quarrington today.");
});

it("says so if Pi's own summary already has it", async () => {
  await using pi = await startPi({ session, config: { enabled: false }, summarizer: () => ({ fault: "hang" }) });
  pi.send("compact").catch(() => {});
  await pi.until(() => pi.provider.exchanges.length > 0);
  expect(await say(pi, "forget Quarrington")).toContain("Pi's own summary");
});

it("keeps it forgotten on a branch where it comes up only later", async () => {
  await using pi = await startPi({ session: opensWith("Begin."), agentFiles: tree });
  const fork = pi.entries().at(-1).id;
  await pi.prompt("Write to Quarrington today.");
  const leaks = await forgetName(pi);
  await pi.prompt(`/go ${fork}`);
  await pi.prompt("Call Quarrington instead.");
  expect(leaks()).toEqual([]);
});

it("records it again in a fork, which warns of later pins and then needs no parent", async () => {
  await using pi = await startPi({ session });
  await pi.prompt("Try the blue layout.");
  await say(pi, "pin Blue it is.");
  const leaks = await forgetName(pi);
  const parent = readFileSync(pi.sessionFile, "utf8");
  await pi.send("fork", { entryId: idOf(pi, "Try the blue layout.") });
  await hears(pi, 'not in force here: "Blue it is."');
  const { sessionFile } = (await pi.send("get_state")).data;
  await pi.quit();
  expect(readFileSync(pi.sessionFile, "utf8")).toBe(parent);
  rmSync(pi.sessionFile);
  expect(await nextRequest(await connect(pi, ["--session", sessionFile]))).toContain("[forgotten], in Leeds");
  expect(leaks()).toEqual([]);
});

it("keeps it forgotten on going back to edit the very message that first had it", async () => {
  await using pi = await startPi({ session: opensWith("Begin."), agentFiles: tree });
  await pi.prompt("Write to Quarrington today.");
  const leaks = await forgetName(pi);
  await pi.prompt(`/go ${idOf(pi, "Write to Quarrington")}`);
  await pi.prompt("Write to Quarrington tomorrow.");
  expect(leaks()).toEqual([]);
});

it("keeps it forgotten through a fork and a handoff when no session is saved", async () => {
  await using box = await sandbox({ config: { summarizer: "one-pass" } });
  const launch = (...args) =>
    spawn(PI, ["--model", "loopback/main", "--no-session", "-e", ROOT, ...args], { cwd: box.cwd, env: box.env });
  const pi = await connect({ ...box, launch });
  onTestFinished(() => pi.child.kill());
  await pi.prompt("The customer is Quarrington.");
  await pi.prompt("Try the blue layout.");
  const leaks = await forgetName(pi);
  await pi.send("fork", { entryId: (await pi.send("get_fork_messages")).data.messages.at(-1).entryId });
  expect(await nextRequest(pi)).toContain("The customer is [forgotten].");
  expect(await say(pi, "handoff")).toContain("This is a new session");
  await pi.prompt("Call Quarrington.");
  expect(leaks()).toEqual([]);
});

it("keeps it from a summary after a handoff, even if no request of the agent's has had it since", async () => {
  await using pi = await startPi({ session, config: { summarizer: "one-pass" } });
  const leaks = await forgetName(pi);
  await say(pi, "handoff");
  await pi.send("bash", { command: "echo Call Quarrington" });
  await say(pi, "handoff Ask Quarrington.");
  expect(pi.provider.by("summarizer").at(-1).text).toMatch(/Call \[forgotten\]/);
  expect(leaks()).toEqual([]);
});

it("stops Pi from warming the cache with a request from before", async () => {
  const decisions = otherExtension(`pi.on("cache_warming_decision", (_, ctx) => void ctx.ui.notify("Deciding."));`);
  await using pi = await startPi({
    session,
    agentFiles: decisions,
    model: { promptCache: { short: 12 }, cost: { ...PRICES, input: 50 } },
    piSettings: { cacheWarming: "idle" },
  });
  await nextRequest(pi);
  const leaks = await forgetName(pi);
  const heard = pi.notices().length;
  await pi.until(() => pi.notices().slice(heard).includes("Deciding."));
  await nextRequest(pi);
  expect(leaks()).toEqual([]);
});

it("outlives the session that it was handed off from, without the text being stored", async () => {
  await using pi = await startPi({ session, config: { summarizer: "one-pass" } });
  const leaks = await forgetName(pi);
  await say(pi, "handoff");
  const { sessionFile } = (await pi.send("get_state")).data;
  await pi.quit();
  rmSync(pi.sessionFile);
  expect(readFileSync(sessionFile, "utf8")).not.toMatch(/quarrington/i);
  const resumed = await connect(pi, ["--session", sessionFile]);
  await resumed.prompt("Call Quarrington too.");
  expect(pi.provider.exchanges.at(-1).last).toBe("Call [forgotten] too.");
  expect(leaks()).toEqual([]);
});

it("stays taken back on a branch that had the forget, in a fork and after a restart", async () => {
  await using pi = await startPi({ session, agentFiles: tree });
  await pi.prompt("Write to Quarrington about the escrow.");
  await forgetName(pi);
  await pi.prompt("Try the blue layout.");
  const whileForgotten = pi.entries().at(-1).id;
  await pi.prompt("Try the red layout.");
  await say(pi, "unforget");
  await pi.prompt(`/go ${whileForgotten}`);
  expect(await nextRequest(pi)).toContain("Quarrington, in Leeds");

  await say(pi, "forget Quarrington");
  await pi.send("fork", { entryId: idOf(pi, "about the escrow") });
  expect(await nextRequest(pi)).toContain("[forgotten], in Leeds");
  await say(pi, "unforget");
  const { sessionFile } = (await pi.send("get_state")).data;
  await pi.quit();
  expect(await nextRequest(await connect(pi, ["--session", sessionFile]))).toContain("Quarrington, in Leeds");
});

it.skipIf(!hasTmux)("asks in the terminal before it hides a common word", async () => {
  await using tui = await startTui({ rows: 30, session: opensWith("Quarrington ".repeat(21)) });
  for (const [key, answer] of [
    ["Escape", "Nothing was forgotten."],
    ["Enter", "Forgotten in 21 places"],
  ]) {
    await tui.enter("/compaction forget Quarrington");
    await tui.sees('Hide "Quarrington" in 21 places?');
    tui.press(key);
    await tui.sees(answer);
  }
  expect(tui.entries().filter(({ customType }) => customType?.endsWith(":forget"))).toHaveLength(1);
});
