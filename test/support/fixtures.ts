import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as TestClock from "effect/testing/TestClock";
import { text } from "../../harness/content.ts";
import { measureContext } from "../../src/programs/situation.ts";
import * as Testing from "../../src/testing.ts";

/** Moves the test clock until `effect` is done. */
export const fastForward = (effect) =>
  Effect.gen(function* () {
    const fiber = yield* Effect.forkChild(effect);
    while (!fiber.pollUnsafe()) yield* TestClock.adjust("1 minute");
    return yield* Fiber.join(fiber);
  });

/** `turns` user turns of five reads, about 3,700 tokens a turn. */
export const withTurns = (session, turns) => {
  for (let turn = 0; turn < turns; turn++) {
    session.user(`Request ${turn}.`);
    for (let read = 0; read < 5; read++)
      session.tool("read", { path: `file${turn}-${read}.ts` }, text("prose", 4000, read));
    session.assistant(`Answer ${turn}.`);
  }
  return session;
};

/** Test layers, and what they record. */
export const world = ({
  session = withTurns(Testing.memorySession(), 15),
  script,
  config = {},
  disk = Testing.memoryFileSystem(),
  user = {},
  layers = [],
} = {}) => {
  const model = Testing.scriptedModel(script);
  const reporter = Testing.recordingReporter(user);
  const layer = Testing.testLayer(
    session.layer,
    model.layer,
    reporter.layer,
    disk.layer,
    Testing.memorySettings(config),
    ...layers,
  );
  return { session, disk, ...reporter, requests: model.requests, provide: Effect.provide(layer) };
};

export const situationOf = (session, config) => Effect.runSync(world({ session, config }).provide(measureContext()));
