/** The long fault sweep, on the real Pi: `scripts/run sweep [COUNT] [FIRST_SEED]`. */
import { availableParallelism } from "node:os";
import { play } from "../harness/play.ts";
import { scenario, violations } from "../harness/scenario.ts";

const [count = 200, first = 0] = process.argv.slice(2).map(Number);
if (!Number.isInteger(count) || !Number.isInteger(first)) {
  console.error("Usage: scripts/run sweep [COUNT] [FIRST_SEED]");
  process.exit(2);
}

const tally = { failed: 0, finished: 0, compactions: 0, trials: 0, compared: 0, dearest: 0 };

const playSeed = async (seed: number): Promise<void> => {
  const plan = scenario(seed);
  const broken = await play(plan).then(
    (outcome) => {
      tally.finished += Number(outcome.finished);
      tally.compactions += outcome.branch.filter(({ type }) => type === "compaction").length;
      tally.trials += outcome.requests.trial;
      tally.compared += Number(outcome.bill !== undefined);
      if (outcome.bill) tally.dearest = Math.max(tally.dearest, outcome.bill.ours / outcome.bill.stock);
      if (!outcome.finished) console.log(`seed ${seed} stopped: ${outcome.notices.at(-1)}`);
      return violations(plan, outcome);
    },
    (error: unknown) => [String(error)],
  );
  const { api, wall, outage, trouble } = plan;
  if (broken.length > 0)
    console.log(`seed ${seed} FAILED: ${broken.join("; ")} ${JSON.stringify({ api, wall, outage, trouble })}`);
  tally.failed += Number(broken.length > 0);
};

// A run spends part of its time waiting, so one more is played at once than there are cores.
let next = first;
await Promise.all(
  Array.from({ length: availableParallelism() + 1 }, async () => {
    while (next < first + count) await playSeed(next++);
  }),
);
console.log(
  `${tally.finished} of ${count} tasks finished, through ${tally.compactions} compactions and ${tally.trials} trial requests.`,
);
console.log(
  `${tally.compared} tasks whose failures were not about size cost at most ${tally.dearest.toFixed(2)}x what they do under stock Pi.`,
);
console.log(`${count - tally.failed} passed, ${tally.failed} failed`);
process.exitCode = Number(tally.failed > 0);
