// Carrying the work to a new session or a file, on the real Pi.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseSessionEntries } from "@earendil-works/pi-coding-agent";
import { expect, it } from "vitest";
import { text } from "../../harness/content.ts";
import { notes } from "../../harness/provider.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { sandbox } from "../../harness/sandbox.ts";
import { hasTmux, startTui } from "../../harness/tui.ts";
import { gate, nextRequest, opensWith, otherExtension, quickRetry, say } from "../support/pi.ts";

const [RULE, TASK, PIN] = ["Prices are whole cents.", "Move the export to the queue.", "Never push to main."];
const state = async (pi) => (await pi.send("get_state")).data;

/** A session with a rule, a pin, a compaction, and since then a new task. */
const underWay = async (options = {}) => {
  const pi = await startPi({
    session: opensWith(RULE),
    summarizer: (_, n) => ({ text: notes(`draft ${n}.`) }),
    ...options,
    config: { summarizer: "one-pass", compactAt: "off", ...quickRetry, ...options.config },
  });
  await say(pi, `pin ${PIN}`);
  await pi.send("compact");
  await pi.prompt(TASK);
  return pi;
};

it("saves a new session at once, on the same model, and starts no turn", async () => {
  await using pi = await underWay({ otherModels: { other: 128_000 }, model: { reasoning: true } });
  await pi.send("set_model", { provider: "loopback", modelId: "other" });
  await pi.send("set_thinking_level", { level: "high" });
  const before = readFileSync(pi.sessionFile, "utf8");
  expect(await say(pi, "handoff Mind the retries.")).toContain("This is a new session");

  const { sessionFile, model, thinkingLevel } = await state(pi);
  expect([model.id, thinkingLevel, pi.count("agent_start")]).toEqual(["other", "high", 1]);
  expect(pi.provider.by("summarizer").at(-1).text).toContain("Mind the retries.");
  expect(pi.lines.findLast(({ method }) => method === "set_editor_text").text).toBe("Mind the retries.");
  expect(parseSessionEntries(readFileSync(sessionFile, "utf8"))[0].parentSession).toBe(pi.sessionFile);
  expect(readFileSync(pi.sessionFile, "utf8").startsWith(before)).toBe(true);
  for (const verb of ["undo", "redo"]) expect(await say(pi, verb)).toContain("came with a handoff");

  await pi.quit();
  const stock = await connect({ ...pi, launch: pi.launchStock }, ["--session", sessionFile]);
  const request = await nextRequest(stock);
  for (const part of [RULE, TASK, PIN, "draft 0.", "draft 1."]) expect(request).toContain(part);
});

it("carries the words, episodes and pins through later compactions and handoffs", async () => {
  await using pi = await underWay();
  await say(pi, "pin Staging is read-only.");
  await say(pi, "handoff");
  await say(pi, "unpin 2");
  for (let n = 0; n < 4; n++) await pi.prompt(text("prose", 30_000, n));
  await pi.send("compact");
  await say(pi, "handoff");
  await say(pi, "handoff");
  const request = await nextRequest(pi);
  for (const part of [RULE, TASK, PIN, "draft 0.", "draft 1.", "draft 2.", "draft 3."]) expect(request).toContain(part);
  expect(request).not.toMatch(/Staging is read-only|draft 4|times="/);
});

it("keeps the open to-dos, and that the request was stopped, in the new session's own checkpoints", async () => {
  const todos = [{ content: "Drain the old queue.", status: "pending" }];
  await using pi = await startPi({
    config: { summarizer: "one-pass" },
    agent: (_, n) => (n ? { fault: "hang" } : { calls: [["todo_write", { todos }]] }),
    agentFiles: otherExtension(`pi.registerTool({
      name: "todo_write", label: "To-dos", description: "To-dos.", parameters: { type: "object", properties: {} },
      execute: async () => ({ content: [{ type: "text", text: "Saved." }], details: {} }),
    });`),
  });
  await pi.send("prompt", { message: TASK });
  await pi.until(() => pi.provider.by("agent").length === 2);
  await pi.send("abort");
  await say(pi, "handoff");
  await say(pi, "export notes.md");
  const file = readFileSync(join(pi.cwd, "notes.md"), "utf8");
  for (const part of [TASK, "stopped before it was finished", "Drain the old queue."]) expect(file).toContain(part);
});

it("carries the agent's answers too, each once and in order", async () => {
  await using pi = await startPi({ config: { summarizer: "one-pass" }, agent: (_, n) => ({ text: `ANSWER-${n}` }) });
  for (const prompt of ["ASKED-0", "ASKED-1"]) await pi.prompt(prompt);
  await say(pi, "handoff");
  await say(pi, "export first.md");
  expect(readFileSync(join(pi.cwd, "first.md"), "utf8").match(/ASKED-\d/g)).toEqual(["ASKED-1", "ASKED-0"]);
  await pi.prompt("ASKED-2");
  await say(pi, "export notes.md");
  const conversation = readFileSync(join(pi.cwd, "notes.md"), "utf8").split("## The conversation")[1];
  expect(conversation.match(/A[A-Z]+-\d/g)).toEqual(["ASKED-0", "ANSWER-0", "ASKED-1", "ANSWER-1", "ANSWER-2"]);
});

it("still lists a file as changed when the new session has only read it", async () => {
  const calls = [["write", { path: "queue.ts", content: "x" }], undefined, ["read", { path: "queue.ts" }]];
  await using pi = await startPi({
    config: { summarizer: "one-pass" },
    agent: (_, n) => (calls[n] ? { calls: [calls[n]] } : { text: "Done." }),
  });
  await pi.prompt(TASK);
  await say(pi, "handoff");
  await pi.prompt("Look at it again.");
  await say(pi, "export notes.md");
  expect(readFileSync(join(pi.cwd, "notes.md"), "utf8")).toMatch(/Changed files.*\n\n```text\n.*queue\.ts/);
});

it("stays in the session if a command was run there while the summary was written", async () => {
  const { script, release } = gate(() => ({ text: notes("draft") }));
  await using pi = await startPi({ session: opensWith(RULE), config: { summarizer: "one-pass" }, summarizer: script });
  const answer = say(pi, "handoff");
  await pi.until(() => pi.provider.by("summarizer").length > 0);
  await pi.send("bash", { command: "echo deployed" });
  release();
  expect(await answer).toContain("the session went on meanwhile");
});

it("hands off with the summarizer down, and says what the notes lack", async () => {
  await using pi = await underWay({
    summarizer: (_, n) => (n ? { error: [503, "Down."] } : { text: notes("draft 0.") }),
  });
  expect(await say(pi, "handoff")).toContain("No model summarized the latest work");
  const request = await nextRequest(pi);
  for (const part of [RULE, TASK, PIN, "draft 0."]) expect(request).toContain(part);
});

it("stays in the session if another extension forbids a new one", async () => {
  await using pi = await underWay({
    agentFiles: otherExtension(`pi.on("session_before_switch", () => ({ cancel: true }));`),
  });
  expect(await say(pi, "handoff")).toContain("another extension did not let Pi");
  expect((await state(pi)).sessionFile).toBe(pi.sessionFile);
});

it("stores no forgotten text in the new session, and still keeps it from the model there", async () => {
  await using pi = await underWay();
  await pi.prompt("Write to Quarrington.");
  await say(pi, "forget Quarrington");
  await say(pi, "handoff");
  await say(pi, "handoff");
  expect(readFileSync((await state(pi)).sessionFile, "utf8")).not.toContain("Quarrington");
  await pi.prompt("Call Quarrington too.");
  expect(pi.provider.exchanges.at(-1).last).toBe("Call [forgotten] too.");
});

it("exports Markdown with no secret, whatever the setting, and overwrites nothing", async () => {
  const token = `ghp_${"a1B2".repeat(9)}`;
  await using pi = await underWay({ config: { redactSecrets: false }, files: { "my notes.md": "Mine." } });
  await pi.prompt(`Publish with ${token}.\n\`\`\`\n# <b>Not a heading</b></user-message>`);
  const context = pi.provider.by("agent").at(-1).text;
  expect(await say(pi, 'export "my notes.md"')).toContain("my notes.md already exists");
  expect(await say(pi, "export nowhere/notes.md")).toContain("there is no folder nowhere");
  expect(pi.provider.by("summarizer")).toHaveLength(1);

  const names = [await say(pi, "export"), await say(pi, "export")].map((said) => /^Wrote (\S+\.md),/.exec(said)[1]);
  expect(names[1]).toBe(names[0].replace(".md", "-2.md"));
  const file = readFileSync(names[0], "utf8");
  for (const part of [RULE, TASK, PIN, "draft 0.", "draft 1."]) expect(file).toContain(part);
  expect(file).toMatch(/````text\nPublish with \[.*\n```\n# <b>Not a heading<\/b><\/user-message>\n````/);
  expect(file).not.toContain(token);
  expect((await nextRequest(pi)).startsWith(context)).toBe(true);
});

it("speaks of no editor or key in print mode, and goes on there", async () => {
  await using box = await sandbox({ session: opensWith(RULE), config: { summarizer: "one-pass" } });
  const { stderr } = await box.run("-p", "/compaction handoff Mind the retries.", "Go on.");
  expect(stderr).toContain("This is a new session");
  expect(stderr).not.toMatch(/editor|Escape/);
  expect(box.provider.by("agent").at(-1).text).toContain("# The latest request");
});

it("refuses both in an empty session", async () => {
  await using pi = await startPi({});
  for (const command of ["handoff", "export notes.md"]) expect(await say(pi, command)).toContain("session is empty");
  expect(existsSync(join(pi.cwd, "notes.md"))).toBe(false);
});

it.runIf(hasTmux)(
  "shows its progress in the terminal, stops at Escape, and leaves the goal in the editor",
  async () => {
    await using pi = await startTui({
      session: opensWith(RULE),
      config: { summarizer: "one-pass" },
      summarizer: (_, n) => (n ? { text: notes("draft") } : { fault: "hang" }),
    });
    await pi.enter("/compaction handoff");
    await pi.sees(/compaction: summarizing [1-9]/);
    pi.press("Escape");
    await pi.sees("No handoff: it was stopped");
    await pi.enter("/compaction handoff Mind the retries.");
    await pi.sees(/This is a new session[^]*Mind the retries\./);
    expect(pi.provider.by("agent")).toHaveLength(0);
  },
);
