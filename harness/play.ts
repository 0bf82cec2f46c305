/** Plays a scenario on the real Pi. */
import { rmSync, writeFileSync } from "node:fs";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { FINAL, history, text } from "./content.ts";
import { obstacles, type Refusal } from "./obstacles.ts";
import { type Exchange, notes, PRICES, type Reply, type Role, type Script, submit } from "./provider.ts";
import { connect, poll, type Rpc } from "./rpc.ts";
import { OURS, sandbox, type SandboxOptions, STOCK } from "./sandbox.ts";
import { type Fault, JUNK, miscounter, type Outcome, paddingOf, type Scenario, SECRET } from "./scenario.ts";

const FAULTS: Readonly<Record<Fault, Reply>> = {
  "429": { error: [429, "Rate limit reached", { "retry-after-ms": "20" }] },
  "500": { error: [503, "Service unavailable"] },
  cut: { text: "## Goal", fault: "cut" },
  "keep-alive": { fault: "keep-alive" },
  junk: { text: JUNK },
  refusal: { error: [400, "Blocked by policy"] },
  overflow: { error: [400, "prompt is too long"] },
  thinks: { thinking: text("prose", 30_000), text: notes("thought over") },
};

/** Pi's own summary request has no timeout, and is not what is under test. */
const isPisOwn = (system: string | undefined): boolean => system?.includes("context summarization assistant") ?? false;

const replyFor = (refusal: Refusal): Reply => {
  if (refusal === "broken") return { text: "The reply begins, and then ".repeat(100), fault: "break" };
  return typeof refusal === "string" ? { nothing: refusal } : { error: refusal };
};

/** A reply that broke off is billed like one that was finished. An HTTP error is free. */
const billFor = (exchanges: ReadonlyArray<Exchange>): number =>
  exchanges
    .filter(({ outcome, output }) => outcome === "answered" || output > 0)
    .reduce(
      (total, { prompt, cached, output }) =>
        total + ((prompt - cached) * PRICES.input + cached * PRICES.cacheRead + output * PRICES.output) / 1e6,
      0,
    );

/**
 * Adds a seed to each request from the start of a turn until its reply. Trials are sent only after a reply, so the seed
 * tells the agent's own requests from them. Google's client sends only the fields that it knows, from `config`.
 */
const WITNESS = `export default (pi) => {
  let isAnswered = false;
  pi.on("turn_start", () => void (isAnswered = false));
  pi.on("message_end", ({ message }) => void (isAnswered ||= message.role === "assistant"));
  pi.on("before_provider_request", ({ payload }) => isAnswered ? undefined :
    payload.config ? { ...payload, config: { ...payload.config, seed: 1 } } : { ...payload, seed: 1 });
};`;

const isTrial = ({ role, body }: Exchange): boolean =>
  role === "agent" && !("seed" in ("generationConfig" in body ? (body.generationConfig as object) : body));

const NEIGHBOURS = {
  gatekeeper: `export default (pi) => {
    pi.on("context", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll("${SECRET}", "***")) }));
    pi.on("before_provider_request", ({ payload }) => ({ ...payload, user: "team" }));
  };`,
  "empty summary": `export default (pi) => pi.on("session_before_compact", ({ preparation }) => ({ compaction: { ...preparation, summary: "" } }));`,
};

const MAX_IMAGES = 3;
const IMAGE = { type: "image", mimeType: "image/gif", data: "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=" };
const ROLES = "Conversation roles must alternate between user and assistant";

const refusalOf = ({ isStrict }: Scenario, { turns }: Exchange): Reply["error"] => {
  if (turns.reduce((images, turn) => images + turn.images, 0) > MAX_IMAGES)
    return [400, `At most ${MAX_IMAGES} images may be provided in one request.`];
  const isOutOfOrder = turns.some(
    ({ role }, at) => role === "user" && ["user", "tool"].includes(turns[at - 1]?.role ?? ""),
  );
  return isStrict && isOutOfOrder ? [400, ROLES] : undefined;
};

/** Pi leaves out another model's signatures, so Google would refuse even stock Pi after a switch in mid-run. */
const apiFor = ({ api, steps }: Scenario): Scenario["api"] =>
  api === "google-generative-ai" && steps.some(({ action }) => action === "switch") ? "openai-completions" : api;

const misconductIn = (plan: Scenario, exchanges: ReadonlyArray<Exchange>): ReadonlyArray<string> => {
  const ours = exchanges.filter(({ turns }) => !isPisOwn(turns[0]?.text));
  const untried = ours.filter((each) => !isTrial(each));
  const tooLarge = untried
    .filter(({ role, outcome }) => role === "agent" && outcome === "too large")
    .map((each) => `${each.body.model} ${each.maxOutput} ${each.text}`);
  const outOfOrder = untried.filter((each) => refusalOf(plan, each)?.[1] === ROLES).map(({ body }) => body.model);
  return [
    ...new Set(exchanges.flatMap(({ broken }) => broken.map((rule) => `a request broke the rule "${rule}"`))),
    new Set(tooLarge).size < tooLarge.length && "a request that was refused for its size went again unchanged",
    // No cure can be seen to work during an outage.
    new Set(outOfOrder).size + (plan.outage?.requests ?? 0) < outOfOrder.length &&
      `${outOfOrder.length} refusals for the order of roles`,
    plan.neighbour === "gatekeeper" &&
      ours.some((each) => each.text.includes(SECRET)) &&
      "masked text reached the provider",
  ].filter((fault) => fault !== false);
};

const playOn = async (side: SandboxOptions, plan: Scenario): Promise<Outcome & { readonly dollars: number }> => {
  const marks = ["MARK-opening"];
  let pi: Rpc;
  let step = 0;
  let aborts = 0;
  let calledAt = -1;
  const marked = (label: string): string => {
    marks.push(`MARK-${label}.`);
    return `Go on. ${marks.at(-1)}`;
  };

  const provider = obstacles(plan.wall, plan.outage, plan.trouble);
  // A summary holds a single slot for longer than Pi keeps retrying.
  const summaryMs = plan.trouble?.kind === "single slot" ? 250 : 30;
  const reached = { agent: 0, summarizer: 0, verifier: 0 };
  const faulty =
    (role: Role, healthy: Script): Script =>
    (exchange) => {
      const { prompt, bytes, turns, body, alongside } = exchange;
      const followsTool = turns.at(-1)?.answers !== undefined;
      const request = { tokens: prompt, bytes, messages: turns.length, followsTool, alongside };
      const refusal = provider.refusalOf(body.model, request, step);
      if (refusal) return replyFor(refusal);
      if (isTrial(exchange)) return { text: "This would be served." };
      const index = reached[role]++;
      const fault = plan.fault(role, index);
      if (fault && isPisOwn(turns[0]?.text)) return FAULTS.refusal;
      return fault ? FAULTS[fault] : healthy(exchange, index);
    };

  const nextStep: Script = async ({ tools, maxOutput }) => {
    if (plan.obeys && tools.includes("compact") && calledAt !== step) {
      calledAt = step;
      return { calls: [["compact", { message: "Read on." }]] };
    }
    const next = plan.steps[step];
    if (!next || maxOutput < 200) return { text: next ? text("prose", 2000) : FINAL };
    const reads = next.reads.map((_, at): [string, object] => [
      "read",
      { path: `${step}-${at}.txt`, ...(at === 0 && paddingOf(next)) },
    ]);
    step++;
    if (next.action === "steer") await pi.send("steer", { message: marked(`steer-${step}`) });
    if (next.action === "switch") await pi.send("set_model", { provider: "loopback", modelId: "other" });
    if (next.action === "now") await pi.prompt("/compaction now");
    if (next.action !== "abort") return { calls: reads, delayMs: 15 };
    aborts++;
    void pi.send("abort");
    return { fault: "hang" };
  };

  const miscount = miscounter(plan);
  const agent: Script = async (exchange, index) => ({
    ...(await nextStep(exchange, index)),
    promptTokens: miscount(exchange.prompt, index),
  });

  await using box = await sandbox({
    ...side,
    refuse: (exchange) => refusalOf(plan, exchange),
    agentFiles: {
      "extensions/witness.js": WITNESS,
      ...(plan.neighbour && { "extensions/neighbour.js": NEIGHBOURS[plan.neighbour] }),
    },
    api: apiFor(plan),
    window: plan.window,
    realWindow: plan.realWindow,
    otherModels: { other: plan.otherWindow },
    model: { compat: { supportsMidConvoSystemMessages: true } },
    config: plan.config,
    piSettings: { images: { autoResize: false }, compaction: { enabled: plan.piAutoCompact } },
    hideUsage: plan.hideUsage,
    overflowText: plan.overflowText,
    ...(plan.historyTokens > 0 && { session: history(plan.historyTokens, plan.kind) }),
    files: Object.fromEntries(
      plan.steps.flatMap(({ reads }, n) =>
        reads.map((chars, at) => [`${n}-${at}.txt`, `${SECRET}\n${text(plan.kind, chars, n * 10 + at)}`]),
      ),
    ),
    agent: faulty("agent", agent),
    summarizer: faulty("summarizer", () => ({ text: notes("draft"), delayMs: summaryMs })),
    verifier: faulty("verifier", (_, index) =>
      index % 2 === 0 ? { calls: [["grep", { pattern: "module" }]] } : submit("verified"),
    ),
  });
  pi = await connect(box);
  if (plan.tempIsUnwritable && side === OURS) {
    // Permissions would not stop root, but a file in the folder's place stops everyone.
    await pi.prompt("/compaction status");
    rmSync(box.env["TMPDIR"] ?? "", { recursive: true });
    writeFileSync(box.env["TMPDIR"] ?? "", "");
  }

  await pi.prompt(
    `MARK-opening: read every file.\n${text(plan.kind, plan.pasteChars)}`,
    plan.hasImages ? Array.from({ length: MAX_IMAGES + 2 }, () => IMAGE) : [],
  );
  // The user writes again after an abort, an outage or a trouble, but a wall must be passed with no help.
  let finished = (await pi.answer()) === FINAL;
  for (let excused = 0; !finished && excused < aborts + provider.failed(); finished = (await pi.answer()) === FINAL) {
    excused = aborts + provider.failed();
    provider.prompted();
    await pi.prompt(marked(`resume-${excused}`));
  }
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
  if (SessionManager.open(box.sessionFile).buildSessionContext().messages.length === 0)
    leftovers.push("a session that stock Pi cannot open");

  const { by, exchanges } = box.provider;
  const agents = by("agent").filter((each) => !isTrial(each));
  return {
    finished,
    branch,
    marks,
    leftovers,
    notices: [
      ...pi.notices(),
      ...pi.lines.filter(({ type }) => type === "extension_error").map(({ error }) => `internal error: ${error}`),
    ],
    failed: provider.failed(),
    dollars: billFor(exchanges),
    isHeldBack: provider.isHeldBack(),
    lastRequest: agents.at(-1)?.text ?? "",
    requests: {
      agent: agents.length,
      trial: exchanges.filter(isTrial).length,
      summarizer: by("summarizer").length,
      verifier: by("verifier").length,
    },
    misconduct: misconductIn(plan, exchanges),
  };
};

/** A task in which size is never the trouble is played on stock Pi too, to compare the bills. */
export const play = async (plan: Scenario): Promise<Outcome> => {
  const outcome = await playOn(OURS, plan);
  const stock = plan.isRoomy ? await playOn(STOCK, plan) : undefined;
  return { ...outcome, bill: stock?.finished ? { ours: outcome.dollars, stock: stock.dollars } : undefined };
};
