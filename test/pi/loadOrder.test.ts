// An early compaction treats another extension the same whether that loads before this one or after it.
import { expect, it } from "vitest";
import { asFile, emptySession, work } from "../../harness/content.ts";
import { connect } from "../../harness/rpc.ts";
import { ROOT, sandbox, STOCK } from "../../harness/sandbox.ts";
import { entriesOf, nextRequest, say } from "../support/pi.ts";

/** Pi with 150,000 tokens on a 1M window, so that an early compaction is due. */
const between = async ({ before = "", after = "" }) => {
  const session = emptySession();
  session.user("Who is the patient?");
  session.tool("bash", { command: "./who.sh" }, "Error: no record of Ottoline Varga", true);
  const box = await sandbox({
    ...STOCK,
    window: 1_000_000,
    session: asFile(work(session, 150_000)),
    extensions: ["./before.ts", ROOT, "./after.ts"],
    files: { "before.ts": `export default (pi) => { ${before} };`, "after.ts": `export default (pi) => { ${after} };` },
  });
  return connect(box);
};

/** One prompt begins the summary, and the next commits it. Returns the text of that prompt's request. */
const compactEarly = async (pi) => {
  await pi.prompt("Status?");
  await pi.until(() => entriesOf(pi, "ready").length > 0);
  return nextRequest(pi);
};

it("is never early once another extension has redacted a payload", async () => {
  await using pi = await between({
    after: `pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("Ottoline", "[name]")));`,
  });
  await pi.prompt("Status?");
  expect(await say(pi, "status --all")).toContain("never early, because another extension redacts");
  expect(pi.provider.by("summarizer")).toEqual([]);
});

it("keeps to a mask, and to the recall tool, after a later extension's hooks", async () => {
  await using pi = await between({
    after: `pi.on("context_with_system", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll("Ottoline Varga", "[patient]")) }));
      pi.on("before_agent_start", () => void pi.setActiveTools(["read", "bash"]));`,
  });
  await compactEarly(pi);
  expect(pi.compactions()[0].summary).toContain("no record of [patient]");
  expect(pi.provider.exchanges.filter(({ text }) => text.includes("Ottoline"))).toEqual([]);
  expect(pi.provider.by("agent").at(-1).tools).toContain("recall_history");
});

it("commits before an earlier extension prepares the run, and points at no tool that a later run lacks", async () => {
  await using pi = await between({
    before: `let isDue = false;
      pi.on("session_compact", () => void (isDue = true));
      pi.on("before_agent_start", () => isDue ? { message: { customType: "rules", content: "NEVER-PUSH", display: false } } : undefined);`,
  });
  expect(await compactEarly(pi)).toMatch(/recall_history[^]*NEVER-PUSH/);
  await pi.quit();
  await pi.run("--tools", "read,bash", "-p", "Go on.");
  expect(pi.provider.by("agent").at(-1).text).not.toContain("recall_history");
});

it("leaves the context alone if an earlier extension wants to write the summary", async () => {
  await using pi = await between({
    before: `pi.on("session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore } }) => ({ compaction: { summary: "Theirs.", firstKeptEntryId, tokensBefore } }));`,
  });
  expect(await compactEarly(pi)).toContain("Who is the patient?");
  expect(pi.compactions()).toEqual([]);
});
