/** `scripts/run bench`. Session files are only ever read. */
import { accessSync, constants, statSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { basename, dirname } from "node:path";
import { sandbox } from "../harness/sandbox.ts";
import { bill, listedModel, MODELS, VARIANTS } from "./bill.ts";
import { listOf, oneOf, parseCommand, readSession, refuse, windowOf, withFile } from "./cli.ts";
import { cost } from "./cost.ts";
import { fidelity } from "./fidelity.ts";
import { codingSession } from "./generated.ts";
import { realModel } from "./realModel.ts";
import { scale } from "./scale.ts";
import { search } from "./search.ts";
import { aging, startup, turns, wait } from "./speed.ts";
import type { Sample } from "./table.ts";

const USAGE = `Usage: scripts/run bench [--only PART] [SESSION...]
       scripts/run bench --model PROVIDER/ID [--questions FILE] [SESSION...]

Measures Pi with this extension beside stock Pi. Without --model the model is
scripted, and nothing is sent anywhere. bill, cost, fidelity and --model work on
copies of the SESSION files, or on a generated session.

  --only PART       wait, bill, cost, startup, turns, aging, scale, search or
                    fidelity
  --prices P/ID     for bill: the models in Pi's list whose prices, window and
                    cache are used. Five common ones by default
  --window SIZE     for bill: such as 128k, or own for the model's own window.
                    200k and own by default
  --variant NAME    for bill: ${Object.keys(VARIANTS).join(", ")}
  --svg FILE        for bill: draw the first session, on the first model, window
                    and variant
  --model P/ID      a real model writes the summaries and is then questioned.
                    It uses your Pi login, and asks before it spends money
  --questions FILE  for --model: a JSON list of { "question", "answer" }

--only, --prices, --window and --variant can be repeated, or take a list with
commas.`;

const { values, positionals } = parseCommand(USAGE, {
  only: { type: "string", multiple: true },
  prices: { type: "string", multiple: true },
  window: { type: "string", multiple: true },
  variant: { type: "string", multiple: true },
  svg: { type: "string" },
  model: { type: "string" },
  questions: { type: "string" },
});
const { svg, model, questions } = values;
const models = (listOf(values.prices) ?? MODELS).map(
  (key) => listedModel(key) ?? refuse(`Pi lists no prices for "${key}". Name a model such as ${MODELS[0]}.`),
);
const windows = (listOf(values.window) ?? ["200k", "own"]).map((size) => (size === "own" ? size : windowOf(size)));
const variants = (listOf(values.variant) ?? ["default"]).map((name) => oneOf("variant", VARIANTS, name));

const given = positionals.map((path): Sample => [basename(path), readSession(path)]);
const samples = (tokens: number): ReadonlyArray<Sample> =>
  given.length > 0 ? given : [["generated", codingSession(tokens)]];

const PARTS = {
  wait,
  bill: () => bill(samples(300_000), { models, windows, variants, svg }),
  cost: () => cost(samples(160_000)),
  startup,
  turns,
  aging,
  scale,
  search,
  fidelity: () => fidelity(samples(160_000)),
};
const parts = (listOf(values.only) ?? Object.keys(PARTS)).map((name) => oneOf("part", PARTS, name));

if (model !== undefined && values.only) refuse("--model is a benchmark of its own, and does not go with --only.");
if (model === undefined && questions !== undefined) refuse("--questions needs --model.");
for (const flag of ["prices", "window", "variant", "svg"] as const)
  if (values[flag] !== undefined && (model !== undefined || !parts.includes("bill")))
    refuse(`--${flag} belongs to the part "bill", which this command does not run.`);
if (svg !== undefined) {
  withFile(dirname(svg), () => accessSync(`${dirname(svg)}/`, constants.W_OK));
  if (statSync(svg, { throwIfNoEntry: false })?.isDirectory()) refuse(`${svg}: this is a folder, not a file.`);
  // `--svg` straight before a list of sessions would otherwise overwrite the first.
  if (!svg.toLowerCase().endsWith(".svg")) refuse(`${svg}: the name after --svg must end in .svg.`);
}

if (model === undefined) {
  console.log(
    `${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}. The model is scripted.`,
  );
  {
    // The first start compiles the extension, which Pi then caches.
    await using first = await sandbox();
    await first.run("-p", "Hello.");
  }
  for (const name of parts) await PARTS[name]();
} else {
  await realModel(model, samples(160_000), questions);
}
