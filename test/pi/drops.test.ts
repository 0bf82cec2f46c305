// Dropped messages, on the real Pi.
import { expect, it } from "vitest";
import { asFile, emptySession, text, work } from "../../harness/content.ts";
import { WIRES } from "../../harness/provider.ts";
import { startPi } from "../../harness/rpc.ts";
import { nextRequest, say } from "../support/pi.ts";

/** A session with one large result that holds "E-4417", and `tokens` of work after it. */
const withLog = (tokens) => {
  const session = emptySession();
  session.user("Why did the build fail?");
  const id = session.tool("bash", { command: "make" }, `linker error E-4417\n${text("log", 40_000)}`);
  session.assistant("A library is missing.");
  return { id, session: asFile(work(session, tokens)) };
};

it("keeps a dropped message out of Pi's own summary", async () => {
  const { id, session } = withLog(40_000);
  await using pi = await startPi({ session, config: { enabled: false } });
  await say(pi, `drop ${id}`);
  await pi.send("compact");
  expect(pi.compactions()).toHaveLength(1);
  const [{ text: sent }] = pi.provider.exchanges;
  expect(sent).toContain(`The user dropped this message, entry ${id}`);
  expect(sent).not.toContain("E-4417");
});

it("does not send a dropped message again with a summary that shares the cache", async () => {
  const { id, session } = withLog(30_000);
  await using pi = await startPi({ session, config: { compactAt: false } });
  expect(await nextRequest(pi)).toContain("E-4417");
  await say(pi, `drop ${id}`);
  await pi.send("compact");
  expect(pi.compactions()).toHaveLength(1);
  expect(pi.provider.exchanges.slice(1).filter((each) => each.text.includes("E-4417"))).toEqual([]);
});

it("needs no compaction once a drop has made room, although Pi still has the old count", async () => {
  const session = emptySession();
  session.user("Why did the build fail?");
  const id = session.tool("bash", { command: "make" }, `linker error E-4417\n${text("prose", 300_000)}`);
  work(session, 25_000).assistant({ text: "Done.", usage: { input: 115_000 } });
  await using pi = await startPi({ session: asFile(session) });
  await say(pi, `drop ${id}`);
  expect(await nextRequest(pi)).not.toContain("E-4417");
  expect(pi.provider.exchanges).toHaveLength(1);
});

it.each(Object.keys(WIRES))("sends a valid request without a dropped reply's reasoning, on %s", async (api) => {
  const writing = {
    thinking: "PONDERING",
    calls: [["write", { path: "big.txt", content: `${text("prose", 4000)}LAST-LINE` }]],
  };
  const agent = (_, n) => (n === 0 ? writing : { text: "Done." });
  await using pi = await startPi({ api, agent, model: { reasoning: true } });
  await pi.prompt("Write it.");
  await say(pi, `drop ${pi.entries().find(({ message }) => message?.role === "assistant").id}`);
  await pi.prompt("Go on.");
  const { outcome, body } = pi.provider.exchanges.at(-1);
  expect(outcome).toBe("answered");
  expect(JSON.stringify(body)).toContain("big.txt");
  expect(JSON.stringify(body)).not.toMatch(/PONDERING|LAST-LINE/);
});
