import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { scenario, violations } from "../harness/scenario.ts";
import { fastForward } from "./support/fixtures.ts";
import { simulate } from "./support/simulate.ts";

const BATCH = 50;

for (let first = 0; first < 300; first += BATCH) {
  it.effect(`runs with random faults finish and keep every invariant, from seed ${first}`, () =>
    Effect.gen(function* () {
      const failures = [];
      for (let seed = first; seed < first + BATCH; seed++) {
        const plan = scenario(seed);
        if (plan.trouble) continue;
        const outcome = yield* fastForward(simulate(plan));
        // A guessed limit is no reason to go on without a summary, so there the task stops and says so.
        const mayStop = plan.wall && outcome.notices.at(-1)?.includes("but no summary could be written");
        const broken = [
          ...violations(plan, outcome),
          ...(outcome.finished || mayStop ? [] : [`unfinished: ${outcome.notices.at(-1)}`]),
        ];
        if (broken.length > 0) failures.push(`seed ${seed}: ${broken.join("; ")}`);
      }
      assert.deepStrictEqual(failures, []);
    }),
  );
}
