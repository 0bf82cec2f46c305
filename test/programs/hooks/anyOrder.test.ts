import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { dice, text } from "../../../harness/content.ts";
import { MessageType } from "../../../src/domain/Names.ts";
import { hasNothingToDo } from "../../../src/domain/policy/Observation.ts";
import * as Policy from "../../../src/domain/policy/Policy.ts";
import { ModelRefused } from "../../../src/index.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { obliging } from "../../../src/layers/testing/scriptedModel.ts";
import { confirmCommit } from "../../../src/programs/commit.ts";
import { beforeCompact } from "../../../src/programs/hooks/piCompaction.ts";
import { afterRun, afterTurn, beforeRun, beforeSettling, shutDown } from "../../../src/programs/hooks/run.ts";
import { measureContext, observe } from "../../../src/programs/situation.ts";
import { memorySession } from "../../../src/testing.ts";
import { fastForward, world } from "../../support/fixtures.ts";

const SAMPLE = text("prose", 150_000);
const boundary = { entries: [], pending: [] };

/** Events in any order, including orders that Pi would not produce. Returns how often each kind of decision came. */
const randomEvents = (seed, seen) => {
  const d = dice(seed);
  const session = memorySession({
    model: testModel({ contextWindow: d.pick([16_384, 64_000]) }),
    headless: d.chance(0.2),
  });
  const config = {
    mode: d.pick(["background", "blocking"]),
    resume: d.pick(["interrupted", "always", "never"]),
    compactAt: d.pick(["40%", "80%", false]),
    maxConsecutive: 2,
  };
  const script = (request, attempt) =>
    Effect.delay(
      d.pick([
        obliging(request, attempt),
        obliging(request, attempt),
        Effect.succeed("junk"),
        Effect.fail(new ModelRefused({ message: "no" })),
      ]),
      d.int(3000),
    );
  const { provide, events } = world({ session, config, script });
  const apply = ({ entries }) => session.apply(entries);

  const afterReply = Effect.gen(function* () {
    const situation = yield* measureContext();
    const first = Policy.decide(yield* observe(situation, { moment: "turn", pending: [] }));
    seen.add(first._tag);
    if (hasNothingToDo(situation))
      assert.deepInclude([undefined, "Wait"], first.tell ?? first._tag, `seed ${seed}: quiet, yet ${first._tag}`);
    apply(yield* afterTurn(boundary));
    yield* confirmCommit;
    const again = Policy.decide(yield* observe(yield* measureContext(), { moment: "turn", pending: [] }));
    assert.strictEqual(
      again._tag,
      "Wait",
      `seed ${seed}: the boundary left ${JSON.stringify(again)} undone after ${JSON.stringify(first)}`,
    );
  });
  const settleTwice = Effect.gen(function* () {
    const results = [];
    for (const _ of [1, 2]) {
      results.push(yield* beforeSettling(boundary));
      apply(results.at(-1));
    }
    const sent = results
      .flatMap(({ entries }) => entries)
      .filter(({ customType }) => customType === MessageType.continuation).length;
    if (sent > 0) seen.add("Continue");
    assert.isAtMost(sent, config.resume === "never" ? 0 : 1, `seed ${seed}: continuations for one cause`);
  });
  const reply = (scripted) =>
    Effect.suspend(() => (session.assistant(scripted), Effect.andThen(afterReply, settleTwice)));
  const EVENTS = [
    ...Array.from({ length: 6 }, () =>
      Effect.suspend(
        () => (session.tool("read", {}, SAMPLE.slice(0, d.chance(0.05) ? Infinity : d.int(30_000))), afterReply),
      ),
    ),
    Effect.suspend(() => beforeRun(session.manager.getEntry(session.user("More.")).message)),
    reply("Done."),
    reply({ text: "Half", stopReason: "length", usage: { output: 8192 } }),
    reply({ stopReason: "error", errorMessage: "prompt is too long" }),
    Effect.suspend(() => beforeCompact({ reason: d.pick(["manual", "threshold"]) })).pipe(
      Effect.map((result) => session.apply(result?.compaction ? [result.compaction] : [])),
      Effect.andThen(confirmCommit),
    ),
    Effect.sleep(4000),
    afterRun(true),
  ];

  return Effect.gen(function* () {
    for (let n = 0; n < 40; n++) yield* d.pick(EVENTS);
    yield* shutDown;
    assert.match(events.map(({ type }) => type[0]).join(""), /^(s[ef])*$/, `seed ${seed}: one job at a time`);
    const branch = session.manager.getBranch();
    const cuts = branch.flatMap((entry) => entry.firstKeptEntryId ?? []);
    assert.strictEqual(new Set(cuts).size, cuts.length, `seed ${seed}: one compaction for each cut`);
    const marks = branch.map(({ message, customType }) =>
      customType === MessageType.continuation ? "c" : ["user", "toolResult"].includes(message?.role) ? "-" : "",
    );
    assert.notInclude(marks.join(""), "ccc", `seed ${seed}: continuations are bounded`);
  }).pipe(provide);
};

it.effect("keeps to one job, one compaction a cut and one continuation a cause, and always comes to rest", () =>
  Effect.gen(function* () {
    const seen = new Set();
    for (let seed = 0; seed < 120; seed++) yield* fastForward(randomEvents(seed, seen));
    assert.sameMembers([...seen], ["Wait", "Compact", "Rescue", "Continue"]);
  }),
);
