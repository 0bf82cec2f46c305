import { join } from "node:path";
import { expect, it } from "vitest";
import { ROOT, sandbox } from "../../harness/sandbox.ts";

const github = `ghp_${"q7Zr2Kw".repeat(6).slice(0, 36)}`;

it("finds secrets inside the real Pi, and leaves no performance marks", async () => {
  const extension = `
    import * as Effect from ${JSON.stringify(join(ROOT, "node_modules/effect/dist/Effect.js"))};
    import { findSecrets } from ${JSON.stringify(join(ROOT, "src/layers/SecretScannerLive.ts"))};
    export default (pi) => pi.on("input", async ({ text }) => {
      const found = await Effect.runPromise(findSecrets(text));
      const marks = performance.getEntriesByType("mark").filter(({ name }) => name.startsWith("@core"));
      console.error(JSON.stringify({ found, marks }));
    });`;
  await using pi = await sandbox({ extensions: ["./scan.ts"], files: { "scan.ts": extension } });
  const { stderr } = await pi.run("-p", `Use ${github}.`);
  expect(JSON.parse(stderr)).toEqual({ found: [{ kind: "GitHub token", value: github }], marks: [] });
});
