// The packed package, as users get it, outside the checkout.
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, it } from "vitest";
import { history, reading } from "../../harness/content.ts";
import { connect, startPi } from "../../harness/rpc.ts";
import { PI, ROOT, sandbox } from "../../harness/sandbox.ts";

const run = promisify(execFile);
const project = mkdtempSync(join(tmpdir(), "consumer-"));
const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const tarball = join(project, `${manifest.name}-${manifest.version}.tgz`);
const guide = readFileSync(join(ROOT, "docs/testing.md"), "utf8");
const [setUp, insidePi] = guide.match(/(?<=```sh\n)[^`]+/g);
const [logged, traced] = insidePi.match(/(?<=^pi -ne -e ).+/gm);

// npm alone needs the user's own configuration and certificates, to reach the registry.
const npm = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) =>
      /^(HOME$|npm_config_|NODE_EXTRA_CA|SSL_CERT|https?_proxy|no_proxy)/i.test(name) && !/local_prefix/.test(name),
  ),
);
const shell = (script) =>
  run("bash", ["-ec", script], {
    cwd: project,
    env: {
      ...npm,
      npm_config_prefer_offline: "true",
      npm_config_audit: "false",
      NO_COLOR: "1",
      PATH: process.env.PATH,
      ROOT,
    },
  }).catch((error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)));

let output;
beforeAll(async () => {
  output = (await shell(setUp.replace("/path/to/pi-effect-compact", '"$ROOT"'))).stdout;
}, 600_000);
afterAll(() => rmSync(project, { recursive: true }), 120_000);

it("is installed by pi install, and compacts", async () => {
  await using box = await sandbox({ extensions: [], session: history(50_000) });
  await run(PI, ["install", `npm:pi-effect-compact@file:${tarball}`], {
    cwd: box.cwd,
    env: { ...box.env, ...npm },
  });
  await (await connect(box)).send("compact");
  expect(box.compactions()[0].details.receipt.rung).toBe("verified");
});

it("passes the testing guide's type check and tests, on the versions that the project uses", () => {
  expect(setUp).toContain("npx tsc\n");
  expect(output).toMatch(/Tests +2 passed/);
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(project, "package.json"), "utf8"));
  const { [manifest.name]: _self, ...installed } = { ...dependencies, ...devDependencies };
  expect({ ...manifest.dependencies, ...manifest.devDependencies }).toMatchObject(installed);
  expect(Object.keys(installed)).toEqual(expect.arrayContaining(Object.keys(manifest.peerDependencies)));
});

it("hands the example's tracer each step of a compaction, and nothing for a turn", async () => {
  await using pi = await startPi({ extensions: [join(project, traced)], session: history(50_000), ...reading(3) });
  const spans = () => readFileSync(join(pi.cwd, "compaction.trace"), "utf8").match(/^\w+/gm);
  const perRun = ["loadSettings", "Settings", "beforeRun", "afterRun", "commitReady"];
  await pi.prompt("Read on.");
  expect(spans().filter((name) => !perRun.includes(name))).toEqual([]);
  await pi.send("compact");
  expect(spans().join(" ")).toMatch(
    /onePass findSecrets .*agentLoop verify checkQuotations summarize fallbackChain .*draftCompaction compact beforeCompact/,
  );
});

it("runs the example that wraps a layer inside Pi", async () => {
  await using pi = await startPi({ extensions: [join(project, logged)], session: history(50_000) });
  await pi.send("compact");
  expect(readFileSync(join(pi.cwd, "compaction.log"), "utf8")).toMatch(
    /^standalone: \d+ tokens\nverify: \d+ tokens\n$/,
  );
});
