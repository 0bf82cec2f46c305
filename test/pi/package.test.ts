// The packed package, as users get it, outside the checkout.
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, it } from "vitest";
import { history, reading } from "../../harness/content.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { PI, ROOT, sandbox } from "../../harness/sandbox.ts";

const run = promisify(execFile);
const project = mkdtempSync(join(tmpdir(), "consumer-"));
let tarball;

beforeAll(async () => {
  tarball = join(
    project,
    (await run("npm", ["pack", "--silent", "--pack-destination", project], { cwd: ROOT })).stdout.trim(),
  );
  const { dependencies, devDependencies, peerDependencies } = JSON.parse(
    readFileSync(join(ROOT, "package.json"), "utf8"),
  );
  const pinned = [...Object.keys(peerDependencies), "vitest", "@effect/vitest"].map(
    (name) => `${name}@${devDependencies[name]}`,
  );
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  cpSync(join(ROOT, "examples"), project, { recursive: true });
  cpSync(join(ROOT, "test/fixtures/released"), join(project, "released"), { recursive: true });
  await run("npm", ["install", "--prefer-offline", "--no-audit", tarball, `effect@${dependencies.effect}`, ...pinned], {
    cwd: project,
  });
}, 600_000);
afterAll(() => rmSync(project, { recursive: true }), 120_000);

it("is installed by pi install, and compacts", async () => {
  await using box = await sandbox({ extensions: [], session: history(50_000) });
  // npm alone needs the user's own configuration and certificates, to reach the registry.
  const npm = Object.entries(process.env).filter(([name]) =>
    /^(HOME$|npm_config_|NODE_EXTRA_CA|SSL_CERT|https?_proxy|no_proxy)/i.test(name),
  );
  await run(PI, ["install", `npm:pi-effect-compact@file:${tarball}`], {
    cwd: box.cwd,
    env: { ...box.env, ...Object.fromEntries(npm) },
  });
  await (await connect(box)).send("compact");
  expect(box.compactions()[0].details.receipt.rung).toBe("verified");
});

it("runs the example test, and the first release's", async () => {
  const { stdout } = await run(join(project, "node_modules/.bin/vitest"), ["run", "--no-color"], {
    cwd: project,
    env: { PATH: process.env.PATH },
  });
  expect(stdout).toMatch(/Tests +2 passed/);
});

it("hands the example's tracer each step of a compaction, and nothing for a turn", async () => {
  await using pi = await startPi({ extensions: [join(project, "traced.ts")], session: history(50_000), ...reading(3) });
  const spans = () => readFileSync(join(pi.cwd, "compaction.trace"), "utf8").match(/^\w+/gm);
  await pi.prompt("Read on.");
  expect(spans().filter((name) => !["loadSettings", "beforeRun", "afterRun"].includes(name))).toEqual([]);
  await pi.send("compact");
  expect(spans().join(" ")).toMatch(
    /onePass .*agentLoop verify summarize fallbackChain .*commit compact beforeCompact/,
  );
});

it.each(["logged-requests.ts", "released/logged-requests.ts"])("runs %s inside Pi", async (example) => {
  await using pi = await startPi({ extensions: [join(project, example)], session: history(50_000) });
  await pi.send("compact");
  expect(readFileSync(join(pi.cwd, "compaction.log"), "utf8")).toMatch(
    /^standalone: \d+ tokens\nverify: \d+ tokens\n$/,
  );
});
