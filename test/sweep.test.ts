import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { scenario, violations } from "../harness/scenario.ts";
import { fastForward } from "./support/fixtures.ts";
import { simulate } from "./support/simulate.ts";

const BATCH = 50;

/** A task stops by design if a guessed limit finds no summary, or if the default follows Pi's switch and that is off. */
const mayStop = ({ wall, window, realWindow, config, piAutoCompact }, notice = "") =>
  ((wall !== undefined || realWindow < window) && notice.includes("but no summary could be written")) ||
  (config.compactAt === "auto" && !piAutoCompact && notice.includes("automatic compaction is off"));

for (let first = 0; first < 300; first += BATCH) {
  it.effect(`runs with random faults finish and keep every invariant, from seed ${first}`, () =>
    Effect.gen(function* () {
      const failures = [];
      for (let seed = first; seed < first + BATCH; seed++) {
        const plan = scenario(seed);
        if (plan.trouble) continue;
        const outcome = yield* fastForward(simulate(plan));
        const broken = [
          ...violations(plan, outcome),
          ...(outcome.finished || mayStop(plan, outcome.notices.at(-1))
            ? []
            : [`unfinished: ${outcome.notices.at(-1)}`]),
        ];
        if (broken.length > 0) failures.push(`seed ${seed}: ${broken.join("; ")}`);
      }
      assert.deepStrictEqual(failures, []);
    }),
  );
}
