import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { worstStop } from "../../bench/bill.ts";
import { asFile, emptySession, text } from "../../harness/content.ts";
import { notes, submit } from "../../harness/provider.ts";
import { ROOT, sandbox } from "../../harness/sandbox.ts";

const [DEMO, BENCH] = ["scripts/demo.ts", "bench/main.ts"];

/** Runs a command in the sandbox's project, where the only model that Pi knows a key for is on loopback. */
const run = async ({ cwd, env }, script, args, input = "") => {
  const child = spawn(process.execPath, [join(ROOT, script), ...args], { cwd, env });
  child.stdin.end(input);
  const [stdout, stderr, [code]] = await Promise.all([
    readText(child.stdout),
    readText(child.stderr),
    once(child, "close"),
  ]);
  return { code, stdout, stderr };
};

/** About 70,000 tokens, with a fact in the first tool result. */
const recorded = () => {
  const session = emptySession();
  session.user("Never touch the production database.");
  session.tool("read", { path: "hosts.txt" }, "The canary runs on host QV-2291.");
  for (let part = 0; part < 17; part++) {
    session.tool("read", { path: `${part}.txt` }, text("prose", 24_000, part));
    session.assistant(`Part ${part} is read.`);
    session.user("Next part.");
  }
  session.tool("edit", { path: "0.txt" }, "Edited.");
  session.assistant("The last word is PELICAN.");
  return asFile(session);
};

const unanswered = emptySession();
unanswered.user("Hello?");
const files = {
  "session.jsonl": recorded(),
  "empty.jsonl": "",
  "notes.txt": "Not JSON.\n",
  "folder/file": "",
  "unanswered.jsonl": asFile(unanswered),
  "damaged.jsonl": '{"type":"session","id":"x"}\n{"type":"message"}\n',
};
const cellsOf = (stdout, start) =>
  stdout
    .split("\n")
    .filter((line) => line.startsWith(`| ${start} |`))
    .map((line) => line.slice(2, -2).split(" | "));

it.each([DEMO, BENCH])("%s answers --help", async (script) => {
  await using box = await sandbox();
  expect(await run(box, script, ["--help"])).toEqual({ code: 0, stdout: expect.stringMatching(/^Usage:/), stderr: "" });
});

it.each([
  [DEMO, ["missing.jsonl"], "missing.jsonl: no such file"],
  [DEMO, ["empty.jsonl"], "the file is empty"],
  [DEMO, ["notes.txt"], "not a Pi session"],
  [DEMO, ["damaged.jsonl"], "not in Pi's format"],
  [DEMO, ["--fast"], "Unknown option '--fast'"],
  [BENCH, ["folder"], "this is a folder"],
  [BENCH, ["unanswered.jsonl"], "no finished reply"],
  [BENCH, ["--window", "big"], '"big" is no window'],
  [BENCH, ["--prices", "nobody/nothing"], 'Pi lists no prices for "nobody/nothing"'],
  [BENCH, ["--svg", "session.jsonl"], "must end in .svg"],
])("%s refuses %j in words", async (script, args, message) => {
  await using box = await sandbox({ files });
  const { code, stdout, stderr } = await run(box, script, args);
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/^\s+at .*:\d+/m);
});

it("shows a session's bill and verdict on one screen, and writes the checkpoint to a file", async () => {
  await using box = await sandbox({ files });
  const { code, stdout } = await run(box, DEMO, ["--session", "session.jsonl", "--window", "64k"]);
  expect(code).toBe(0);
  expect(stdout.split("\n").length).toBeLessThanOrEqual(24);
  expect(stdout).toMatch(/Bill: \$\d\.\d\d +│ Bill: \$\d\.\d\d/);
  expect(stdout).toMatch(/With 1 file read again: \S+ +│ With 1 file read again/);
  expect(stdout).toMatch(/Verdict: it would have cost [^│]+\nTry next:\n(  .+\n){3}$/);
  const checkpoint = readFileSync(stdout.match(/ less (\S+\.md)/)[1], "utf8");
  expect(checkpoint).toContain("Never touch the production database.");
  expect(checkpoint).not.toContain("Filler");
  expect(readFileSync(join(box.cwd, "session.jsonl"), "utf8")).toBe(files["session.jsonl"]);
});

it("bills the chosen window and prices, and draws what the table says", async () => {
  await using box = await sandbox({ files });
  const flags = ["--only", "bill", "--window", "64k", "--prices", "zai/glm-5.4", "--svg", "bill.svg"];
  const { stdout } = await run(box, BENCH, [...flags, "session.jsonl"]);
  const rows = cellsOf(stdout, "glm-5.4");
  expect(rows).toHaveLength(1);
  expect(stdout).toContain(`Range: ${rows[0][4]} (glm-5.4 on 64k).`);
  const [, window, stock, ours] = rows[0];
  expect(window).toBe("64k");
  const svg = readFileSync(join(box.cwd, "bill.svg"), "utf8");
  expect(svg).toContain(`${stock} under stock Pi, ${ours} with pi-effect-compact`);
  expect(svg.match(/<polyline /g)).toHaveLength(4);
  expect(svg).not.toContain("NaN");
});

it("finds the worst point to stop at, which need not be the end", () => {
  expect(worstStop({ stops: [1, 2, 10] }, { stops: [1, 3, 5] })).toBe(1.5);
});

describe("bench --model", () => {
  const QUESTIONS = [
    { question: "Which host runs the canary?", answer: "QV-2291" },
    { question: "What is the last word?", answer: "PELICAN" },
  ];
  const itemsIn = (prompt, tag) =>
    prompt
      .split(`<${tag}>\n`)[1]
      .split(`\n</${tag}>`)[0]
      .split("\n")
      .map((line) => JSON.parse(line));

  /** A model that knows an answer only if the request holds it. */
  const summarizer = ({ last }) => {
    const json = (list) => ({ text: `\`\`\`json\n${JSON.stringify(list)}\n\`\`\`` });
    if (last.startsWith("<transcript part=")) return json(QUESTIONS.filter(({ answer }) => last.includes(answer)));
    if (last.startsWith("<attempts>"))
      return json(
        itemsIn(last, "attempts").map(({ n, key, attempt }) => ({ n, grade: key === attempt ? "right" : "missing" })),
      );
    if (!last.startsWith("<context>")) return { text: notes("WRITTEN BY THE MODEL") };
    return json(
      itemsIn(last, "questions").map(({ n }) =>
        last.includes(QUESTIONS[n - 1].answer)
          ? { n, answer: QUESTIONS[n - 1].answer }
          : { n, answer: "?", query: "canary" },
      ),
    );
  };
  const verifier = ({ turns }) =>
    turns.some(({ answers }) => answers)
      ? submit("WRITTEN BY THE MODEL")
      : { calls: [["grep", { pattern: "canary" }]] };
  const options = { window: 200_000, summarizer, verifier, files: { ...files, "questions.json": QUESTIONS } };
  const MODEL = ["--model", "loopback/main", "session.jsonl"];

  it.each([[[]], [["--questions", "questions.json"]]])("scores both sides, given %j", async (flags) => {
    await using box = await sandbox(options);
    const { code, stdout, stderr } = await run(box, BENCH, [...MODEL, ...flags], "y\n");
    expect(code, stderr).toBe(0);
    expect(stdout).toContain("(model-labelled)");
    expect(cellsOf(stdout, "session.jsonl").map((cells) => cells.slice(1, 6))).toEqual([
      ["stock", "1", "0", "1", "no recall"],
      ["ours", "1", "0", "1", "2"],
    ]);
    const asked = (start) => box.provider.exchanges.filter(({ last }) => last.startsWith(start));
    expect(asked("<transcript part=").length > 0).toBe(flags.length === 0);
    expect(asked("<context>").map(({ last }) => last.includes("WRITTEN BY THE MODEL"))).toEqual([true, true, true]);
    expect(box.provider.by("verifier")[1].last).toContain("QV-2291");
    expect(box.provider.by("agent")).toHaveLength(0);
  });

  it.each([
    ["no", MODEL, "n\n", "Nothing was sent."],
    ["no answer", MODEL, "", "Nothing was sent."],
    ["an unknown model", ["--model", "loopback/other"], "y\n", "Pi knows no model"],
    ["a file that holds no questions", [...MODEL, "--questions", "notes.txt"], "y\n", "not a JSON list"],
  ])("sends nothing after %s", async (_, args, input, message) => {
    await using box = await sandbox(options);
    const { stdout, stderr } = await run(box, BENCH, args, input);
    expect(stdout + stderr).toContain(message);
    expect(box.provider.exchanges).toHaveLength(0);
  });

  it("stops with the provider's reason when a summary fails", async () => {
    await using box = await sandbox({ ...options, summarizer: () => ({ error: [401, "The key has expired."] }) });
    const { code, stdout, stderr } = await run(box, BENCH, [...MODEL, "--questions", "questions.json"], "y\n");
    expect(code).toBe(1);
    expect(stderr).toMatch(/^The benchmark stopped: .*The key has expired\..*\n$/);
    expect(stdout).not.toContain("model-labelled");
  });
});
