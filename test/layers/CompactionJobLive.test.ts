import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import { CompactionJob } from "../../src/index.ts";
import { memoryJob } from "../../src/testing.ts";

it.effect("returns the state that a move left, and wakes a waiter even for a state that passes at once", () =>
  Effect.gen(function* () {
    const jobs = yield* CompactionJob;
    const waiter = yield* Effect.forkChild(
      jobs.until(({ _tag }) => _tag === "Requested"),
      { startImmediately: true },
    );
    yield* Effect.yieldNow;
    assert.isUndefined(yield* jobs.move(() => undefined));
    assert.deepStrictEqual(yield* jobs.move(() => ({ _tag: "Requested" })), { _tag: "Idle" });
    assert.isUndefined(yield* jobs.leave("Committing"));
    assert.deepStrictEqual(yield* jobs.leave("Requested"), { _tag: "Requested" });
    assert.deepStrictEqual(yield* Fiber.join(waiter), { _tag: "Requested" });
  }).pipe(Effect.provide(memoryJob)),
);
