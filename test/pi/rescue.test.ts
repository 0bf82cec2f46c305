// Runs that jam stock Pi. Each must finish in every mode, with its original kept and one notice of what was done.
import { randomBytes } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { asFile, emptySession, FINAL, history, reading, text, work } from "../../harness/content.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { sandbox } from "../../harness/sandbox.ts";
import { hasTmux, startTui } from "../../harness/tui.ts";
import { entriesOf, quickRetry } from "../support/pi.ts";

/** A PNG of noise, about 270 kB. */
const png = () => {
  const chunk = (type, data) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
    return Buffer.concat([word(data.length), body, word(crc32(body))]);
  };
  const rows = Array.from({ length: 300 }, () => Buffer.concat([Buffer.of(0), randomBytes(900)]));
  const header = Buffer.from("0000012c0000012c0802000000", "hex");
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(Buffer.concat(rows))),
    chunk("IEND", Buffer.of()),
  ]);
};

const batch = () => {
  const { files } = reading(6, { kind: "json", chars: 45_000 });
  return {
    files,
    agent: (_, n) => (n === 0 ? { calls: Object.keys(files).map((path) => ["read", { path }]) } : { text: FINAL }),
  };
};

const PASTE = `START ${text("log", 110_000)} END`;

const ROWS = {
  "a tool batch larger than the window": {
    notice: "Shortened 6 messages",
    options: () => ({ window: 64_000, ...batch() }),
  },
  "a paste larger than the window": {
    notice: "Shortened 1 message",
    prompt: PASTE,
    options: () => ({ window: 32_768, ...reading(2) }),
  },
  "a 32k window": { notice: "window is small", options: () => ({ window: 32_768, ...reading(40) }) },
  "a 16k window": { notice: "window is small", options: () => ({ window: 16_384, ...reading(30) }) },
  "a switch from a large model to a small one": {
    notice: "did not fit this model",
    options: () => ({ window: 32_768, session: history(120_000), ...reading(2) }),
  },
  "a real window smaller than declared": {
    notice: "The server takes about 40k",
    rejected: 1,
    options: () => ({ realWindow: 40_000, ...reading(45, { chars: 9000 }) }),
  },
  "an overflow in unknown words": {
    notice: "seems to have a limit",
    // The request, the check of the trial, and one later test of the limit.
    rejected: 3,
    options: () => ({
      realWindow: 40_000,
      overflowText: () => "That conversation is too big for us.",
      ...reading(45, { chars: 9000 }),
    }),
  },
  "CJK text on a server that reports no usage": {
    options: () => ({
      window: 64_000,
      hideUsage: true,
      model: { maxTokens: 32_000 },
      ...reading(25, { kind: "cjk", chars: 5000 }),
    }),
  },
  "images past the byte limit": {
    notice: "seems to have a limit",
    rejected: 2,
    options: () => ({
      maxBytes: 2_000_000,
      files: { "a.png": png() },
      agent: (_, n) => (n < 6 ? { calls: [["read", { path: "a.png" }]] } : { text: FINAL }),
    }),
  },
  "a summarizer that always errors": {
    notice: "compacted without a new one",
    options: () => ({
      window: 64_000,
      summarizer: () => ({ error: [400, "No"] }),
      ...reading(40, { chars: 9000, delayMs: 10 }),
    }),
  },
  "a summarizer that always refuses": {
    notice: "compacted without a new one",
    options: () => ({
      window: 64_000,
      summarizer: () => ({ text: "No." }),
      ...reading(40, { chars: 9000, delayMs: 10 }),
    }),
  },
};

describe.each(Object.entries(ROWS))(
  "%s",
  (_, { notice, prompt = "Read on, and never push.", rejected = 0, options }) => {
    const check = (box, notices) => {
      const turns = box.provider.by("agent");
      expect(turns.filter(({ outcome }) => outcome !== "answered").map(({ outcome }) => outcome)).toEqual(
        Array(rejected).fill("too large"),
      );
      expect(turns.at(-1).text).toContain(prompt.slice(0, 20));
      expect(
        box.entries().some(({ message }) => message?.role === "user" && message.content[0].text.includes(prompt)),
      ).toBe(true);
      if (notice) expect(notices.filter((each) => each.includes(notice))).toHaveLength(1);
    };

    it("finishes over RPC", async () => {
      await using pi = await startPi({ config: quickRetry, ...options() });
      await pi.prompt(prompt);
      expect(await pi.answer()).toBe(FINAL);
      check(pi, pi.notices());
    });

    it("finishes in print mode", async () => {
      await using box = await sandbox({ config: quickRetry, ...options() });
      const { code, stdout, stderr } = await box.run("-p", prompt);
      expect([code, stdout]).toEqual([0, `${FINAL}\n`]);
      check(box, stderr.split("\n"));
    });

    it.skipIf(!hasTmux)("finishes in the TUI", async () => {
      await using tui = await startTui({ config: quickRetry, ...options() });
      tui.paste(prompt);
      tui.press("Enter");
      await tui.sees(FINAL);
      check(tui, [
        ...entriesOf(tui, "rescue").map((rescue) => rescue.notice),
        ...new Set(entriesOf(tui, "receipt").flatMap(({ warnings }) => warnings)),
      ]);
    });
  },
);

it("lets the model recall what a rescue cut, also after a resume, but not past the user's allowlist", async () => {
  const agent = ({ tools, last }) =>
    last.includes("Look") && tools.includes("recall_history")
      ? { calls: [["recall_history", { query: "needle-4417" }]] }
      : { text: last.slice(0, 3000) };
  await using pi = await startPi({ window: 32_768, agent });
  await pi.prompt(`${text("log", 60_000)} needle-4417 ${text("log", 60_000, 1)}`);
  expect(pi.provider.by("agent")[0].text).not.toContain("needle-4417");
  expect(pi.provider.by("agent")[0].tools).toContain("recall_history");
  await pi.quit();

  const resumed = await connect(pi);
  await resumed.prompt("Look it up.");
  expect(await resumed.answer()).toContain("needle-4417");
  await resumed.quit();

  await (await connect(pi, ["--tools", "read"])).prompt("Look it up.");
  expect(pi.provider.by("agent").at(-1).tools).toEqual(["read"]);
});

it("stops and says why on stderr when the system prompt alone fills the window", async () => {
  await using box = await sandbox({ window: 16_384, files: { "AGENTS.md": text("log", 40_000) } });
  const { code, stderr } = await box.run("-p", "Hello.");
  expect(stderr).toMatch(/The task has stopped.*system prompt and tools alone/);
  expect([code, box.provider.exchanges.length]).toEqual([1, 1]);
});

it("sends a request again without thinking blocks that a cut made invalid", async () => {
  const session = emptySession();
  session.user("Think.");
  session.manager
    .getEntry(session.assistant("Thought."))
    .message.content.unshift({ type: "thinking", thinking: "hm", thinkingSignature: "SIGNED" });
  const refusal = {
    error: [400, "Invalid `signature` in `thinking` block. The block is bound to a different conversation."],
  };
  await using pi = await startPi({
    api: "anthropic-messages",
    session: asFile(session).replace("openai-completions", "anthropic-messages"),
    agent: ({ body }) => (JSON.stringify(body).includes("SIGNED") ? refusal : { text: FINAL }),
  });
  await pi.prompt("Go.");
  // The request, the control, the whole again, the trial without thinking, and the agent's own without it.
  expect([await pi.answer(), pi.provider.exchanges.length]).toEqual([FINAL, 5]);
});

it('makes no summary request with summarizer: "offline"', async () => {
  await using pi = await startPi({ window: 32_768, config: { summarizer: "offline" }, ...reading(30) });
  await pi.prompt("Read on.");
  expect([await pi.answer(), pi.compactions().length > 0]).toEqual([FINAL, true]);
  expect(pi.provider.exchanges).toEqual(pi.provider.by("agent"));
});

it("learns no window from a refusal of a request that has nothing to free", async () => {
  await using pi = await startPi({ agent: () => ({ error: [400, "prompt is too long"] }) });
  await pi.prompt("Hi.");
  await pi.prompt("/compaction");
  expect(pi.notices()).toEqual([expect.stringContaining("The task has stopped"), expect.stringContaining("of 128k\n")]);
  expect(pi.provider.exchanges).toHaveLength(2);
});

it.each([
  [429, "Tokens per minute limit exceeded - too many tokens processed."],
  [400, "This model's maximum context length is 128000 tokens."],
])("keeps the declared window after a passing %i: %s", async (status, message) => {
  const { files, agent } = reading(3);
  await using pi = await startPi({
    session: history(60_000),
    files,
    agent: (exchange, n) => (n === 0 ? { error: [status, message] } : agent(exchange, n)),
  });
  await pi.prompt("Read on.");
  await pi.prompt("/compaction");
  expect([await pi.answer(), pi.notices().at(-1)]).toEqual([FINAL, expect.stringContaining("of 128k\n")]);
});

it("guesses no window from an error that an earlier process met", async () => {
  const session = work(emptySession(), 60_000);
  session.assistant({ stopReason: "error", errorMessage: "400 prompt is too long" });
  await using pi = await startPi({ session: asFile(session) });
  await pi.send("compact");
  await pi.prompt("/compaction");
  expect(pi.notices()).toEqual([expect.stringContaining("of 128k\n")]);
});

it.each([400, 500])("joins two user messages for a chat template that refuses them with a %i", async (status) => {
  const isDoubled = ({ turns }) => turns.some(({ role }, n) => role === "user" && turns[n - 1]?.role === "user");
  const session = emptySession();
  session.assistant("Hello.");
  session.user("Unanswered.");
  await using pi = await startPi({
    session: asFile(session),
    agent: (exchange) =>
      isDoubled(exchange) ? { error: [status, "Conversation roles must alternate user/assistant"] } : { text: FINAL },
  });
  for (const prompt of ["One.", "Two."]) await pi.prompt(prompt);
  expect(await pi.answer()).toBe(FINAL);
  // The trial with the roles in order is served, and the request as it was is refused once more.
  expect(
    pi.provider
      .by("agent")
      .map(({ outcome }) => outcome)
      .join(),
  ).toBe("failed,answered,failed,answered,answered");
});
