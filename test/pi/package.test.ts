// The packed package, as users get it, outside the checkout.
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, it } from "vitest";
import { history } from "../../harness/content.ts";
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

it("runs the example test", async () => {
  const { stdout } = await run(join(project, "node_modules/.bin/vitest"), ["run", "--no-color"], {
    cwd: project,
    env: { PATH: process.env.PATH },
  });
  expect(stdout).toMatch(/Tests +1 passed/);
});

it("runs the example extension inside Pi", async () => {
  await using pi = await startPi({ extensions: [join(project, "logged-requests.ts")], session: history(50_000) });
  await pi.send("compact");
  expect(readFileSync(join(pi.cwd, "compaction.log"), "utf8")).toMatch(
    /^standalone: \d+ tokens\nverify: \d+ tokens\n$/,
  );
});
