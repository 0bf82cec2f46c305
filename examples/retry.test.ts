// Swaps the model layer, and drives a retry schedule with the test clock.
import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import * as TestClock from "effect/testing/TestClock";
import { ModelUnavailable, prepare, summarize } from "pi-effect-compact";
import { memorySession, memorySettings, scriptedModel, testLayer, usableSummary } from "pi-effect-compact/testing";

const session = memorySession();
session.user("Rename the queue module.");
session.assistant("Renamed.");
session.user("Now update the docs.");

const model = scriptedModel((_request, attempt) =>
  attempt < 2 ? Effect.fail(new ModelUnavailable({ message: "429" })) : Effect.succeed(usableSummary("third time")),
);
const settings = memorySettings({ summarizer: "one-pass", retry: { baseDelayMs: 1000, factor: 10, jitter: false } });

it.effect("waits one second, then ten", () =>
  Effect.gen(function* () {
    const task = Option.getOrThrow(yield* prepare());
    const fiber = yield* Effect.forkChild(summarize(task));

    yield* TestClock.adjust("10 seconds");
    assert.strictEqual(model.requests.length, 2);
    yield* TestClock.adjust("1 second");
    assert.include((yield* Fiber.join(fiber)).narrative.text, "third time");
  }).pipe(Effect.provide(testLayer(session.layer, model.layer, settings))),
);
