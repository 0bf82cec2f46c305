import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { CompactionJob } from "../../src/index.ts";
import { memoryJob } from "../../src/testing.ts";

it.effect("refuses each transition that the state does not allow, and those of a job that was replaced", () =>
  Effect.gen(function* () {
    const jobs = yield* CompactionJob;
    const tag = Effect.map(jobs.state, ({ _tag }) => _tag);
    const [old, current] = [{ first: {} }, { first: {} }];
    assert.isUndefined(yield* jobs.commit({}));
    yield* jobs.start(old, Effect.never);
    yield* jobs.delegate({});
    assert.strictEqual(yield* jobs.drop, old);

    yield* jobs.start(current, Effect.never);
    yield* jobs.finish(old, {});
    assert.isUndefined(yield* jobs.close("Committing"));
    assert.strictEqual(yield* tag, "Running");
    yield* jobs.finish(current, {});
    assert.strictEqual(yield* jobs.commit({}), current);
    assert.isUndefined(yield* jobs.drop);
    assert.strictEqual((yield* jobs.close("Committing")).job, current);
    assert.strictEqual(yield* tag, "Idle");
  }).pipe(Effect.provide(memoryJob)),
);
