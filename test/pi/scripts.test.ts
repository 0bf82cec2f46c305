// What a script can set, and what it is told.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { history } from "../../harness/content.ts";
import { ROOT, sandbox } from "../../harness/sandbox.ts";
import { SETTINGS_FILE } from "../../src/domain/Names.ts";
import { usableSummary } from "../../src/testing.ts";

it("lays the flag over the file for one run, and saves only what a command sets", async () => {
  await using box = await sandbox({ session: history(2000), config: { compactAt: "70%", maxTurns: 7 } });
  const flag = ["--compaction", "compactAt=40k,retry.maxRetries=1"];
  const { stderr } = await box.run("-p", ...flag, "/compaction at 60%", "/compaction status");
  expect(stderr).toContain("but --compaction overrides it until Pi exits.");
  expect(stderr).toMatch(/Settings from --compaction:\n {2}compactAt: "40k"\n {2}retry.maxRetries: 1\n/);
  expect(JSON.parse(readFileSync(join(box.agentDir, SETTINGS_FILE), "utf8"))).toEqual({
    compactAt: "60%",
    maxTurns: 7,
  });
});

it("names a wrong value of the flag even in a short new run", async () => {
  await using box = await sandbox();
  const { stderr } = await box.run("-p", "--compaction", "compactAt=soon", "Hello.");
  expect(stderr).toMatch(/--compaction: "compactAt": expected .* got "soon"/);
});

it.each(["verified", "pi"])("leaves one line on stderr for a compaction by the %s summarizer", async (summarizer) => {
  await using box = await sandbox({ session: history(60_000), config: { summarizer } });
  const { code, stderr } = await box.run("-p", "/compaction now");
  expect(code).toBe(0);
  expect(stderr.match(/^pi-effect-compact: Compacted .*tokens · .*$/gm)).toHaveLength(1);
});

it("exits with 1 after a refused command, whatever follows it", async () => {
  await using box = await sandbox({ session: history(2000) });
  expect((await box.run("-p", "/compaction unpin", "/compaction status")).code).toBe(1);
  expect((await box.run("-p", "/compaction status")).code).toBe(0);
});

it.each([
  [["/compaction now"], {}],
  [["/compaction redo"], { isCompacted: true }],
])("exits with 1 if %j gets no summary", async (commands, { isCompacted }) => {
  let isDown = false;
  const summarizer = () => (isDown ? { error: [401, "Invalid API key"] } : { text: usableSummary("Notes.") });
  await using box = await sandbox({ session: history(60_000), config: { summarizer: "one-pass" }, summarizer });
  if (isCompacted) await box.run("-p", "/compaction now");
  isDown = true;
  const before = box.compactions().length;
  const { code } = await box.run("-p", ...commands);
  expect([code, box.compactions().length]).toEqual([1, before]);
});

it("leaves the exit code of a program that embeds Pi alone", async () => {
  await using box = await sandbox();
  const host = `
    const pi = await import(${JSON.stringify(import.meta.resolve("@earendil-works/pi-coding-agent"))});
    const agentDir = process.env.PI_CODING_AGENT_DIR;
    const resourceLoader = new pi.DefaultResourceLoader({ cwd: process.cwd(), agentDir, additionalExtensionPaths: [${JSON.stringify(ROOT)}] });
    await resourceLoader.reload();
    const { session } = await pi.createAgentSession({ agentDir, resourceLoader, sessionManager: pi.SessionManager.inMemory() });
    await session.bindExtensions({});
    await session.prompt("/compaction nonsense");`;
  // A program that Pi's own shell tool started inherits this variable.
  const env = { ...box.env, PI_CODING_AGENT: "true" };
  const { status, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", host], {
    cwd: box.cwd,
    env,
    encoding: "utf8",
  });
  expect(stderr).toContain('"nonsense" is not understood');
  expect(status).toBe(0);
});
