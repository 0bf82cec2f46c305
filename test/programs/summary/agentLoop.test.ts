import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as TestClock from "effect/testing/TestClock";
import { Type } from "typebox";
import { textOf } from "../../../src/domain/session/Messages.ts";
import { estimate } from "../../../src/domain/Tokens.ts";
import { agentLoop, ModelClient } from "../../../src/index.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { scriptedModel } from "../../../src/testing.ts";

const tool = (name) => ({ name, description: name, parameters: Type.Object({}), run: () => Effect.succeed(name) });

const task = {
  system: "",
  prompt: "Go.",
  tools: [tool("look")],
  submit: tool("done"),
  ask: (conversation) => ModelClient.use((client) => client.complete({ model: testModel(), conversation })),
  maxTurns: 50,
  finishAfterMs: 25_000,
  maxInputTokens: 50_000,
  count: estimate,
};

it.effect("works until its time is up, is told once to finish, and returns what it submits", () =>
  Effect.gen(function* () {
    const model = scriptedModel(({ conversation }) => {
      const isTold = textOf(conversation.messages.at(-1)).includes("Finish now");
      return Effect.delay(Effect.succeed({ calls: [[isTold ? "done" : "look", {}]] }), "10 seconds");
    });
    const fiber = yield* agentLoop(task).pipe(Effect.provide(model.layer), Effect.forkChild);
    yield* TestClock.adjust("29 seconds");
    assert.lengthOf(model.requests, 3);
    yield* TestClock.adjust("11 seconds");
    assert.strictEqual(yield* Fiber.join(fiber), "done");
    assert.lengthOf(model.requests, 4);
  }),
);
