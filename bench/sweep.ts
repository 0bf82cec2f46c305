/** The long fault sweep, on the real Pi: `scripts/run sweep [COUNT] [FIRST_SEED]`. */
import { play } from "../harness/play.ts";
import { scenario, violations } from "../harness/scenario.ts";

const [count = 200, first = 0] = process.argv.slice(2).map(Number);
if (!Number.isInteger(count) || !Number.isInteger(first)) {
  console.error("Usage: scripts/run sweep [COUNT] [FIRST_SEED]");
  process.exit(2);
}

const tally = { failed: 0, finished: 0, compactions: 0 };
for (let seed = first; seed < first + count; seed++) {
  const plan = scenario(seed);
  const broken = await play(plan).then(
    (outcome) => {
      tally.finished += Number(outcome.finished);
      tally.compactions += outcome.branch.filter(({ type }) => type === "compaction").length;
      if (!outcome.finished) console.log(`seed ${seed} stopped: ${outcome.notices.at(-1)}`);
      return violations(plan, outcome);
    },
    (error: unknown) => [String(error)],
  );
  if (broken.length > 0) console.log(`seed ${seed} FAILED: ${broken.join("; ")}`);
  tally.failed += Number(broken.length > 0);
}
console.log(`${tally.finished} of ${count} tasks finished, through ${tally.compactions} compactions.`);
console.log(`${count - tally.failed} passed, ${tally.failed} failed`);
process.exitCode = Number(tally.failed > 0);
