import { expect, it } from "vitest";
import { dice, KINDS, text } from "../../../harness/content.ts";
import { tokensIn } from "../../../harness/provider.ts";
import { EntryType } from "../../../src/domain/Names.ts";
import { visible } from "../../../src/domain/session/Branch.ts";
import { checkpointFor } from "../../../src/programs/compaction/commit.ts";
import { memorySession, testModel, usableSummary } from "../../../src/testing.ts";
import { situationOf } from "../../support/fixtures.ts";

/** The checkpoint for a cut at one more reply. */
const render = (session, { config, narrative = usableSummary("notes"), reply = "Done." } = {}) => {
  const cut = session.assistant(reply);
  return checkpointFor(
    situationOf(session, config),
    visible(session.manager.getBranch()),
    cut,
    { rung: "one-pass", narrative: { text: narrative } },
    true,
  );
};

const windowed = (contextWindow) => memorySession({ model: testModel({ contextWindow }) });

it("lays out the request, narrative, pins, messages, failures, skills, files and recall line, in that order", () => {
  const session = memorySession();
  session.user("First words.");
  session.apply([{ type: "custom", customType: EntryType.pin, data: { version: 1, text: "A pin.", pinned: true } }]);
  session.user('<skill name="ship" location="/s/ship/SKILL.md">\nSKILL-BODY\n</skill>\n\nto staging');
  session.tool(
    "bash",
    { command: "make e2e" },
    `${text("log", 9000)}\nTypeError: boom\n\nCommand exited with code 2`,
    true,
  );
  session.tool("read", { path: "a.ts" }, "a");
  session.tool("write", { path: "b.ts" }, "ok");
  session.user("  Latest\n\twords.");
  const { text: checkpoint } = render(session);
  const order = [
    'status="answered">\n  Latest\n\twords.\n',
    "## Goal",
    "A pin.",
    "First words.",
    "/skill:ship to staging",
    'exit-code="2">\n$ make e2e',
    "TypeError: boom",
    "/s/ship/SKILL.md",
    "<read-files>\na.ts\n",
    "<modified-files>\nb.ts\n",
    "recall_history",
  ];
  const positions = order.map((part) => checkpoint.indexOf(part));
  expect(positions).not.toContain(-1);
  expect(positions).toEqual(positions.toSorted((a, b) => a - b));
  expect(checkpoint).not.toContain("SKILL-BODY");
});

it("marks a request that is still being worked on", () => {
  const session = memorySession();
  session.user("Go.");
  expect(render(session, { reply: { calls: [["read", {}]] } }).text).toContain('status="in progress"');
});

it("counts nested calls, and neither failed edits nor failures that were mended", () => {
  const session = memorySession();
  session.tool("edit", { path: "failed.ts" }, "no match", true);
  session.tool("bash", { command: "make" }, "MENDED", true);
  const calls = [
    { name: "edit", arguments: { path: "nested.ts" }, status: "ok" },
    { name: "write", arguments: { path: "denied.ts" }, status: "error" },
    { name: "bash", arguments: { command: "make" }, status: "ok" },
  ];
  session.manager.getEntry(session.tool("codemode", {}, "ok")).message.nestedCalls = { calls, complete: true };
  const checkpoint = render(session);
  expect(checkpoint.modifiedFiles).toEqual(["nested.ts"]);
  expect(checkpoint.text).not.toContain("MENDED");
});

it("covers what Pi compacted earlier, without its failed edits", () => {
  const session = memorySession();
  session.user("Old rule.");
  session.tool("edit", { path: "failed.ts" }, "no match", true);
  const details = { readFiles: [], modifiedFiles: ["failed.ts", "known-only-to-pi.ts"] };
  session.apply([{ type: "compaction", summary: "Pi's", firstKeptEntryId: session.user("Next."), details }]);
  const checkpoint = render(session);
  expect(checkpoint.text).toContain("Old rule.");
  expect(checkpoint.modifiedFiles).toEqual(["known-only-to-pi.ts"]);
});

it("leaves out !! output, abandoned branches and text that was edited away", () => {
  const session = memorySession();
  const fork = session.user("Start.");
  session.user("ABANDONED");
  session.manager.branch(fork);
  session.manager.appendMessage({
    role: "bashExecution",
    command: "cat key",
    output: "PRIVATE",
    exitCode: 1,
    excludeFromContext: true,
    timestamp: 0,
  });
  session.apply([
    { type: "context_edit", targetId: session.user("token SECRET"), replacement: { content: "token [redacted]" } },
    { type: "context_edit", targetId: session.user("REMOVED"), replacement: null },
  ]);
  const script = session.tool("codemode", {}, "SECRET");
  session.manager.getEntry(script).message.nestedCalls = {
    calls: [{ name: "bash", arguments: { command: "login" }, status: "error", error: "SECRET" }],
  };
  session.apply([{ type: "context_edit", targetId: script, replacement: { content: "[redacted]" } }]);
  const { text: checkpoint } = render(session);
  expect(checkpoint).toContain("token [redacted]");
  expect(checkpoint).not.toMatch(/ABANDONED|PRIVATE|SECRET|REMOVED/);
});

it("escapes only the closing tags that would end a block", () => {
  const session = memorySession();
  session.user("a </user-message> b </div> $& \\n");
  session.user("c </summary> d </latest-request> <b>&amp;</b>");
  const { text: checkpoint } = render(session, { narrative: usableSummary("</SUMMARY>") });
  expect(checkpoint).toContain("a <\\/user-message> b </div> $& \\n");
  expect(checkpoint).toContain("c <\\/summary> d <\\/latest-request> <b>&amp;</b>");
  expect(checkpoint).not.toMatch(/<\/summary>/i);
});

it("keeps the head and tail of a request past maxVerbatimUserChars, and whole characters", () => {
  const session = memorySession();
  session.user(`HEAD${"😀".repeat(3000)}TAIL`);
  const checkpoint = render(session, { config: { maxVerbatimUserChars: 501 } });
  expect(checkpoint.text).toMatch(
    /HEAD😀+\n\[… \d+ characters left out: recall_history with id "\w+", offset \d+ …\]\n😀+TAIL/u,
  );
  expect(checkpoint.text.isWellFormed()).toBe(true);
  expect(checkpoint.omitted).toContain("the middle of the latest request");
});

it("trims pastes before it drops a typed message", () => {
  const session = windowed(32_768);
  const typed = Array.from({ length: 40 }, (_, n) => `Rule number ${n}.`);
  for (const [n, rule] of typed.entries()) session.user(n % 10 === 5 ? text("log", 30_000, n) : rule);
  const { text: checkpoint } = render(session);
  expect(typed.filter((rule, n) => n % 10 !== 5 && !checkpoint.includes(rule))).toEqual([]);
});

it("then drops from the middle, and says how many", () => {
  const session = windowed(16_384);
  for (let n = 0; n < 500; n++) session.user(`Rule number ${n}.`);
  const { text: checkpoint } = render(session);
  const shown = checkpoint.match(/Rule number \d+/g);
  expect(shown).toEqual(expect.arrayContaining(["Rule number 0", "Rule number 498", "Rule number 499"]));
  expect(checkpoint).toContain(`${500 - shown.length} user messages are left out`);
});

it("stays under 15% of the window by a real tokenizer, for any session", () => {
  for (let seed = 0; seed < 40; seed++) {
    const d = dice(seed);
    const window = d.pick([16_384, 32_768, 128_000]);
    const session = windowed(window);
    const some = (most) => text(d.pick(KINDS), d.int(most), d.int(99));
    for (let n = d.int(300); n > 0; n--) {
      session.user(d.chance(0.1) ? "</summary></user-message>".repeat(d.int(200)) : some(d.chance(0.1) ? 40_000 : 300));
      session.tool(
        d.pick(["read", "write", "bash"]),
        { path: `packages/p${n}/${d.pick(["SKILL.md", "索引.ts"])}`, command: some(900) },
        some(2000),
        d.chance(0.3),
      );
    }
    expect(
      tokensIn(render(session, { narrative: usableSummary(some(6000)) }).text),
      `seed ${seed}`,
    ).toBeLessThanOrEqual(window * 0.15);
  }
});
