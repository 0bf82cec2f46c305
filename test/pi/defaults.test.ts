// With no settings, nothing is lost or leaked that would not be under stock Pi.
import { execFile, execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { asFile, emptySession, FINAL, history, reading, text, work } from "../../harness/content.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { ROOT, sandbox, STOCK } from "../../harness/sandbox.ts";
import { nextRequest, otherExtension, say } from "../support/pi.ts";

const REFUSED = { error: [401, "The key has expired."] };

const withOutput = (output) => {
  const session = emptySession();
  session.user("Why did the order fail?");
  session.tool("bash", { command: "./order.sh" }, output, true);
  return asFile(work(session, 50_000));
};

it("puts every summary request through other extensions' hooks, with the model that it is for", async () => {
  await using pi = await startPi({
    session: withOutput("Error: declined for Quennell Abara, card 000-11-2222"),
    otherModels: { cheap: 128_000 },
    config: { summaryModels: ["loopback/cheap"] },
    agentFiles: otherExtension(`
      pi.on("before_provider_request", ({ payload }, ctx) =>
        JSON.parse(JSON.stringify(payload).replaceAll("Quennell Abara", "[customer of " + ctx.model.id + "]")));
      pi.on("context", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll("000-11-2222", "[card]")) }));`),
  });
  await pi.send("compact");
  await pi.prompt("Go on.");
  expect(pi.provider.by("summarizer")[0].text).toContain("declined for [customer of cheap], card [card]");
  expect(pi.provider.exchanges.filter((each) => /Quennell|000-11-2222/.test(each.text))).toEqual([]);
});

it("asks and tells other extensions of a compaction in mid-run, and of an undo", async () => {
  await using pi = await startPi({
    session: history(62_000),
    config: { compactAt: "50%", mode: "blocking" },
    ...reading(4),
    agentFiles: otherExtension(`for (const name of ["session_before_compact", "session_compact"])
      pi.on(name, ({ reason }, ctx) => void require("node:fs").appendFileSync("heard",
        [name, reason, ctx.sessionManager.getBranch().filter(({ type }) => type === "compaction").length].join(" ") + "\\n"));`),
  });
  await pi.prompt("Read on.");
  expect([await pi.answer(), pi.count("agent_start")]).toEqual([FINAL, 1]);
  await say(pi, "undo");
  expect(readFileSync(join(pi.cwd, "heard"), "utf8").trim().split("\n")).toEqual([
    "session_before_compact threshold 0",
    "session_compact threshold 1",
    "session_before_compact manual 1",
    "session_compact manual 2",
  ]);
});

it("only answers Pi's own compactions where Pi's runner lacks a part, and says so", async () => {
  await using pi = await startPi({
    session: history(62_000),
    config: { compactAt: "50%", mode: "blocking" },
    ...reading(3),
    agentFiles: {
      "extensions/other.ts": `import { ExtensionRunner } from "@earendil-works/pi-coding-agent";
        export default (pi) => pi.on("session_start", (_, ctx) =>
          void delete ExtensionRunner.prototype[Symbol.for("pi-effect-compact/runners")].get(ctx.sessionManager).runtime.createContext);`,
    },
  });
  await pi.prompt("Read on.");
  expect(pi.compactions()).toEqual([]);
  expect(await say(pi, "status")).toContain("only answers Pi's own compactions");
  await pi.send("compact");
  expect(pi.compactions()[0].details.receipt.rung).toBe("verified");
});

it("prints an answer whole that was continued twice", async () => {
  const parts = [{ text: "One, ", capped: true }, { text: "two, ", capped: true }, { text: "three." }];
  await using box = await sandbox({ agent: (_, n) => parts[n] });
  expect(await box.run("-p", "Count.")).toMatchObject({ code: 0, stdout: "One, two, three.\n" });
});

it("prints an answer whole that called a tool between its parts", async () => {
  const parts = [{ text: "One, ", capped: true }, { calls: [["bash", { command: "true" }]] }, { text: "two." }];
  await using box = await sandbox({ agent: (_, n) => parts[n] });
  expect(await box.run("-p", "Count.")).toMatchObject({ code: 0, stdout: "One, two.\n" });
});

it("prints the first part of an answer, and fails, if the request for the rest is refused", async () => {
  await using box = await sandbox({ agent: (_, n) => (n === 0 ? { text: "One, ", capped: true } : REFUSED) });
  expect(await box.run("-p", "Count.")).toMatchObject({ code: 1, stdout: "One, \n" });
});

it("keeps apart the sessions of a program that shares one resource loader", async () => {
  const { files } = reading(1, { chars: 30_000 });
  const turns = new Map();
  const agent = (exchange) => {
    const tag = /TAG-\w+/.exec(exchange.text)?.[0];
    turns.set(tag, (turns.get(tag) ?? 0) + 1);
    return turns.get(tag) > 6 ? { text: FINAL } : { calls: [["read", { path: "page0.txt" }]] };
  };
  await using box = await sandbox({
    ...STOCK,
    files,
    agent,
    config: { compactAt: 25_000, mode: "blocking" },
    piSettings: { defaultProvider: "loopback", defaultModel: "main" },
  });
  const args = [join(ROOT, "test/support/sdkHost.ts"), ROOT, "Read TAG-first.", "Read TAG-second."];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: box.cwd, env: box.env, maxBuffer: 1e8 });
  const [first, second] = JSON.parse(stdout).map((entries) => JSON.stringify(entries));
  expect([first.includes("TAG-second"), second.includes("TAG-first")]).toEqual([false, false]);
  expect([first.includes("pi-effect-compact:"), second.includes("pi-effect-compact:receipt")]).toEqual([false, true]);
});

it.skipIf(process.platform !== "linux")(
  "stays in the old session when a handoff meets a full disk, and says why each time",
  async () => {
    const session = emptySession();
    session.user(`Never push to main.\n${text("prose", 20_000)}`);
    session.assistant("Noted.");
    await using box = await sandbox({
      session: asFile(session),
      files: { "quiet.cjs": 'process.on("SIGXFSZ", () => {});' },
    });
    box.env.NODE_OPTIONS = `--require ${join(box.cwd, "quiet.cjs")}`;
    const pi = await connect(box);
    await pi.prompt("Status?");
    const limit = (size) => execFileSync("prlimit", ["--pid", String(pi.child.pid), `--fsize=${size}:unlimited`]);
    limit(statSync(pi.sessionFile).size + 3000);
    for (const _ of [1, 2]) await say(pi, "handoff");
    limit("unlimited");
    expect(pi.notices().filter((notice) => notice.includes("EFBIG"))).toHaveLength(2);
    expect(await nextRequest(pi)).toContain("Never push to main.");
    expect(readdirSync(pi.home, { recursive: true }).filter((name) => name.endsWith(".jsonl"))).toEqual([
      "session.jsonl",
    ]);
  },
);
