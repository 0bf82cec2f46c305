/** A coding session that comes back to files, names and commands that it met earlier. */
import { asFile, dice, emptySession, text } from "../harness/content.ts";
import { tokensIn } from "../harness/provider.ts";

const NOUNS = "invoice ledger refund supplier payout customer parcel tariff voucher account".split(" ");
const VERBS = "load merge audit settle round export verify".split(" ");

export const codingSession = (tokens: number): string => {
  const d = dice(1);
  const session = emptySession();
  const units: Array<{ readonly path: string; readonly name: string }> = [];
  let used = 1500;
  /** Returns the tokens that it added. */
  const tool = (name: string, args: Record<string, string>, output: string): number => {
    session.tool(name, args, output);
    return tokensIn(output + JSON.stringify(args)) + 10;
  };
  while (used < tokens) {
    const [verb, noun] = [d.pick(VERBS), d.pick(NOUNS)];
    const unit = {
      path: `src/${noun}/${verb}${units.length}.ts`,
      name: `${verb}${noun[0]?.toUpperCase()}${noun.slice(1)}V${units.length}`,
    };
    units.push(unit);
    const earlier = d.pick(units);
    session.user(`Now make the ${noun} code ${verb} its totals.`);
    used += tool(
      "read",
      { path: unit.path },
      `${text("code", 2500, used)}\nexport function ${unit.name}() {}\n${text("code", 2500, used + 1)}`,
    );
    used += tool(
      "edit",
      {
        path: earlier.path,
        oldText: `${earlier.name}()`,
        newText: `${earlier.name}(${unit.name})\n${text("code", 1200, used)}`,
      },
      "Edited.",
    );
    used += tool("bash", { command: `npm test -- ${earlier.path}` }, text("log", 900, used));
    session.assistant({ text: `The ${noun} totals are in place.`, usage: { input: used, output: 10 } });
  }
  // A reply takes seconds. The user takes a minute or two, and now and then long enough for a prompt cache to expire.
  let time = Date.now() - 24 * 3_600_000;
  for (const entry of session.manager.getEntries()) {
    if (entry.type !== "message") continue;
    if (entry.message.role === "user") time += d.chance(0.08) ? 600_000 : 20_000 + d.int(100_000);
    entry.message.timestamp = time += 1000 + d.int(5000);
  }
  return asFile(session);
};
