/** Plays a scenario on the real Pi. */
import { rmSync, writeFileSync } from "node:fs";
import { FINAL, history, text } from "./content.ts";
import { notes, type Reply, type Role, type Script, submit } from "./provider.ts";
import { connect, poll, type Rpc } from "./rpc.ts";
import { sandbox } from "./sandbox.ts";
import { type Fault, JUNK, type Outcome, type Scenario } from "./scenario.ts";

const FAULTS: Readonly<Record<Fault, Reply>> = {
  "429": { error: [429, "Rate limit reached", { "retry-after-ms": "20" }] },
  "500": { error: [503, "Service unavailable"] },
  cut: { text: "## Goal", fault: "cut" },
  "keep-alive": { fault: "keep-alive" },
  junk: { text: JUNK },
  refusal: { error: [400, "Blocked by policy"] },
  overflow: { error: [400, "prompt is too long"] },
};

/** Pi's own summary request has no timeout, and is not what is under test. */
const isPisOwn = (system: string | undefined): boolean => system?.includes("context summarization assistant") ?? false;

export const play = async (plan: Scenario): Promise<Outcome> => {
  const marks = ["MARK-opening"];
  let pi: Rpc;
  let step = 0;
  let aborts = 0;
  let calledAt = -1;
  const marked = (label: string): string => {
    marks.push(`MARK-${label}.`);
    return `Go on. ${marks.at(-1)}`;
  };

  const faulty =
    (role: Role, healthy: Script): Script =>
    (exchange, index) => {
      const fault = plan.fault(role, index);
      if (fault && isPisOwn(exchange.turns[0]?.text)) return FAULTS.refusal;
      return fault ? FAULTS[fault] : healthy(exchange, index);
    };

  const agent: Script = async ({ tools, maxOutput }) => {
    if (plan.obeys && tools.includes("compact") && calledAt !== step) {
      calledAt = step;
      return { calls: [["compact", { message: "Read on." }]] };
    }
    const next = plan.steps[step];
    if (!next || maxOutput < 200) return { text: next ? text("prose", 2000) : FINAL };
    const reads = next.reads.map((_, at): [string, object] => ["read", { path: `${step}-${at}.txt` }]);
    step++;
    if (next.action === "steer") await pi.send("steer", { message: marked(`steer-${step}`) });
    if (next.action === "switch") await pi.send("set_model", { provider: "loopback", modelId: "other" });
    if (next.action === "now") await pi.prompt("/compaction now");
    if (next.action !== "abort") return { calls: reads, delayMs: 15 };
    aborts++;
    void pi.send("abort");
    return { fault: "hang" };
  };

  await using box = await sandbox({
    window: plan.window,
    realWindow: plan.realWindow,
    otherModels: { other: plan.otherWindow },
    model: { compat: { supportsMidConvoSystemMessages: true } },
    config: plan.config,
    piSettings: { compaction: { enabled: plan.piAutoCompact } },
    hideUsage: plan.hideUsage,
    overflowText: plan.overflowText,
    ...(plan.historyTokens > 0 && { session: history(plan.historyTokens, plan.kind) }),
    files: Object.fromEntries(
      plan.steps.flatMap(({ reads }, n) =>
        reads.map((chars, at) => [`${n}-${at}.txt`, text(plan.kind, chars, n * 10 + at)]),
      ),
    ),
    agent: faulty("agent", agent),
    summarizer: faulty("summarizer", () => ({ text: notes("draft"), delayMs: 30 })),
    verifier: faulty("verifier", (_, index) =>
      index % 2 === 0 ? { calls: [["grep", { pattern: "module" }]] } : submit("verified"),
    ),
  });
  pi = await connect(box);
  if (plan.tempIsUnwritable) {
    // Permissions would not stop root, but a file in the folder's place stops everyone.
    await pi.prompt("/compaction status");
    rmSync(box.env["TMPDIR"] ?? "", { recursive: true });
    writeFileSync(box.env["TMPDIR"] ?? "", "");
  }

  await pi.prompt(`MARK-opening: read every file.\n${text(plan.kind, plan.pasteChars)}`);
  for (let resumed = 0; resumed < aborts; resumed++) await pi.prompt(marked(`resume-${resumed}`));
  const finished = (await pi.answer()) === FINAL;
  const code = await pi.quit();
  await poll(
    () => box.provider.open() === 0,
    () => "",
    5000,
  ).catch(() => {});

  const leftovers = [
    ...(plan.tempIsUnwritable ? [] : box.litter()),
    ...(box.provider.open() > 0 ? ["a connection"] : []),
    ...(code === 0 ? [] : [`exit code ${code}`]),
  ];
  const branch = box.entries();
  const stock = await connect({ ...box, launch: box.launchStock });
  if (!(await stock.send("get_messages")).success || (await stock.quit()) !== 0)
    leftovers.push("a session that stock Pi cannot open");

  const { by, exchanges } = box.provider;
  return {
    finished,
    branch,
    marks,
    leftovers,
    notices: [
      ...pi.notices(),
      ...pi.lines.filter(({ type }) => type === "extension_error").map(({ error }) => `internal error: ${error}`),
    ],
    lastRequest: by("agent").at(-1)?.text ?? "",
    requests: { agent: by("agent").length, summarizer: by("summarizer").length, verifier: by("verifier").length },
    unpairedRequests: exchanges.filter(({ outcome }) => outcome === "unpaired").length,
  };
};
