/** Stock Pi and this extension, side by side on the same session. */
import { parseArgs } from "node:util";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { asFile, emptySession, text, work } from "../harness/content.ts";
import { pacedTask, SUMMARY_MS } from "../harness/pace.ts";
import { startPi } from "../harness/rpc.ts";
import { OURS, readSession, type SandboxOptions, STOCK } from "../harness/sandbox.ts";
import * as Format from "../src/domain/views/Format.ts";
import { textOf } from "../src/domain/session/Messages.ts";

const WINDOW = 32_768;
const COLUMN = 38;

const overflowing = (): string => {
  const session = emptySession();
  session.user("Export the stock list. Never touch the production database.");
  for (let page = 1; page <= 12; page++) {
    session.user(`Now page ${page}.`);
    session.assistant(text("json", 8000, page));
  }
  return asFile(work(session, 25_000));
};

const row = (left: string, right: string): void => {
  const [a = [], b = []] = [left, right].map((cell) => wrapTextWithAnsi(Format.printable(cell), COLUMN));
  for (let line = 0; line < Math.max(a.length, b.length); line++)
    console.log(`${(a[line] ?? "").padEnd(COLUMN)} │ ${b[line] ?? ""}`.trimEnd());
};

const heading = (title: string): void => {
  console.log(`\n${title}\n`);
  row("Stock Pi", "Pi with pi-effect-compact");
  console.log(`${"─".repeat(COLUMN)}─┼─${"─".repeat(COLUMN)}`);
};

const carryOn = async (side: SandboxOptions, session: string): Promise<ReadonlyArray<string>> => {
  await using pi = await startPi({ ...side, session, window: WINDOW });
  const said = new Set(
    pi
      .entries()
      .flatMap((entry) =>
        entry.type === "message" && entry.message.role === "user" ? [textOf(entry.message).trim()] : [],
      ),
  );
  const { success, data, error = "" } = await pi.send("compact");
  await pi.prompt("Carry on.");
  const answer = await pi.answer();
  const last = pi.provider.by("agent").at(-1);
  const sent = last?.text ?? "";
  const requests = Format.counted(pi.provider.exchanges.length - pi.provider.by("agent").length, "request");
  return [
    success
      ? `/compact: done, from ${Format.tokens(Number(data?.["tokensBefore"]))} tokens in ${requests}.`
      : `/compact FAILED: ${Format.brief(error, 150)}`,
    answer
      ? `Next prompt: answered, with ${Format.tokens(last?.prompt ?? 0)} tokens in context.`
      : "Next prompt: NO ANSWER. The session is stuck.",
    answer
      ? `User messages still there word for word: ${[...said].filter((words) => sent.includes(words)).length} of ${said.size}.`
      : "",
  ];
};

const { session: path } = parseArgs({ options: { session: { type: "string" } } }).values;
const session = path === undefined ? overflowing() : readSession(path);

console.log(
  "This is the real Pi, but the model is scripted: a server on loopback counts\ntokens, enforces its window and sends canned replies. No key is used.",
);
heading(
  `1. ${path === undefined ? "A session that overflows" : `A copy of ${path}, on`} a ${Format.tokens(WINDOW)} window`,
);
const [stock, ours] = [await carryOn(STOCK, session), await carryOn(OURS, session)];
for (const [step, left] of stock.entries()) row(left, ours[step] ?? "");

heading(`2. A long task, where each summary request takes ${Format.seconds(SUMMARY_MS)} (about 30 s to run)`);
const describe = async (side: SandboxOptions): Promise<string> => {
  const { waitMs, compactions } = await pacedTask(side);
  return `${Format.counted(compactions, "compaction")}. Longest wait: ${Math.round(waitMs)} ms`;
};
row(await describe(STOCK), await describe(OURS));
