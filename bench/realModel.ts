/** Fidelity with a real model writing both sides' summaries. It uses the user's own Pi login, on copies of the sessions. */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline/promises";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { asFile, emptySession } from "../harness/content.ts";
import { tokensIn } from "../harness/provider.ts";
import { connect } from "../harness/rpc.ts";
import { PI, ROOT, sandbox } from "../harness/sandbox.ts";
import * as Format from "../src/domain/views/Format.ts";
import { type Cut, cutsOf, replay } from "./fidelity.ts";
import { visibleText } from "./scorer.ts";
import { percent, printTable, type Row, type Sample } from "./table.ts";

const GIVE_UP_MS = 20 * 60_000;

const contextAfter = async (model: string, extension: ReadonlyArray<string>, { past }: Cut): Promise<string> => {
  const session = emptySession();
  replay(session, past);
  await using box = await sandbox({ session: asFile(session) });
  const args = ["--model", model, "--session", box.sessionFile, "--no-extensions", ...extension];
  const pi = await connect(
    {
      ...box,
      launch: (...extra) => spawn(PI, [...args, ...extra], { cwd: box.cwd, env: { ...process.env, PI_OFFLINE: "1" } }),
    },
    [],
    GIVE_UP_MS,
  );
  const { success, error } = await pi.send("compact");
  const { data } = await pi.send("get_messages");
  await pi.quit();
  if (!success) console.error(`A compaction failed, and counts as keeping nothing: ${error}`);
  return success ? visibleText(data?.["messages"] as ReadonlyArray<AgentMessage>) : "";
};

export const realModel = async (model: string, samples: ReadonlyArray<Sample>): Promise<void> => {
  const sessions = samples.map(([name, file]) => [name, cutsOf(file)] as const);
  const cuts = sessions.flatMap(([, each]) => each);
  const tokens = 2 * cuts.reduce((total, { past }) => total + tokensIn(visibleText(past)), 0);
  console.log(
    `This costs money, and sends the sessions to ${model}: ${2 * cuts.length} compactions over about ${Format.tokens(tokens)} tokens of history.`,
  );
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await Promise.race([
    terminal.question("Go ahead? [y/N] "),
    new Promise<string>((resolve) => terminal.once("close", () => resolve(""))),
  ]);
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) return console.log("Nothing was sent.");

  const rows: Array<Row> = [];
  for (const [name, each] of sessions) {
    for (const [side, extension] of [
      ["stock", []],
      ["ours", ["-e", ROOT]],
    ] as const) {
      const total = { facts: 0, kept: 0, tokens: 0 };
      for (const cut of each) {
        const context = await contextAfter(model, extension, cut);
        total.facts += cut.facts.length;
        total.kept += cut.facts.filter(({ text }) => context.includes(text)).length;
        total.tokens += tokensIn(context) / each.length;
      }
      rows.push([name, side, total.facts, percent(total.kept, total.facts), Format.tokens(total.tokens)]);
    }
  }
  printTable(
    `Fidelity after one compaction by ${model}`,
    ["Session", "Side", "Facts", "In context", "Tokens after"],
    rows,
  );
};
