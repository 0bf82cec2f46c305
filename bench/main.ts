/** `scripts/run bench [--only PART] [--model provider/id] [SESSION...]`. Session files are only ever read. */
import { cpus, totalmem } from "node:os";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { sandbox, readSession } from "../harness/sandbox.ts";
import { cost } from "./cost.ts";
import { fidelity } from "./fidelity.ts";
import { codingSession } from "./generated.ts";
import { realModel } from "./realModel.ts";
import { scale } from "./scale.ts";
import { startup, turns, wait } from "./speed.ts";
import type { Sample } from "./table.ts";

const PARTS = { wait, cost, startup, turns, scale, fidelity };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { only: { type: "string", multiple: true }, model: { type: "string" } },
});
const unknown = values.only?.find((name) => !Object.hasOwn(PARTS, name));
if (unknown !== undefined) {
  console.error(`There is no part "${unknown}". Use one of ${Object.keys(PARTS).join(", ")}.`);
  process.exit(2);
}
const samples: ReadonlyArray<Sample> =
  positionals.length > 0
    ? positionals.map((path) => [basename(path), readSession(path)])
    : [["generated", codingSession(160_000)]];

if (values.model === undefined) {
  console.log(
    `${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}. The model is scripted.`,
  );
  // The first start compiles the extension, which Pi then caches.
  await using first = await sandbox();
  await first.run("-p", "Hello.");
  for (const [name, part] of Object.entries(PARTS)) if (values.only?.includes(name) ?? true) await part(samples);
} else {
  await realModel(values.model, samples);
}
