import { assert, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { fallbackChain, ModelRefused, prepare } from "../../../src/index.ts";
import { obliging } from "../../../src/layers/testing/scriptedModel.ts";
import { filteredHistory } from "../../../src/testing.ts";
import { fastForward, world } from "../../support/fixtures.ts";

const run = (w, urgency) =>
  prepare().pipe(
    Effect.flatMap((task) => fallbackChain(Option.getOrThrow(task), urgency)),
    Effect.map(({ _tag, summary }) => summary?.rung ?? _tag),
    w.provide,
    fastForward,
  );

const refuses = () => Effect.fail(new ModelRefused({ message: "400" }));
const junk = () => Effect.succeed("No.");
const badVerifier = (request) => (request.purpose === "verify" ? refuses() : obliging(request));

for (const [name, script, urgency, expected] of [
  ["nothing fails", obliging, {}, "verified"],
  ["verification fails", badVerifier, {}, "one-pass"],
  ["the provider refuses, and Pi can try", refuses, { canLeaveToPi: true, mustShrink: true }, "LeaveToPi"],
  ["the provider refuses at the hard limit", refuses, { mustShrink: true }, "offline"],
  ["the provider refuses, with time to spare", refuses, {}, "Decline"],
  ["the replies are junk, which Pi would save", junk, { canLeaveToPi: true }, "Decline"],
  ["the replies are junk at the hard limit", junk, { canLeaveToPi: true, mustShrink: true }, "offline"],
  ["a replaced model layer throws", () => Effect.die("bug"), { mustShrink: true }, "offline"],
]) {
  it.effect(`ends in ${expected} when ${name}`, () =>
    Effect.map(run(world({ script }), Effect.succeed(urgency)), (result) => assert.strictEqual(result, expected)),
  );
}

it.effect("goes offline if the hard limit came while the model was failing", () => {
  let mustShrink = false;
  const w = world({ script: () => ((mustShrink = true), junk()) });
  return Effect.map(
    run(
      w,
      Effect.sync(() => ({ mustShrink })),
    ),
    (result) => assert.strictEqual(result, "offline"),
  );
});

it.effect("reads the past only through History", () => {
  const w = world({ layers: [filteredHistory((line) => !JSON.stringify(line).includes("Request 2."))] });
  return Effect.map(run(w), () => {
    assert.include(JSON.stringify(w.requests), "Request 1.");
    assert.notInclude(JSON.stringify(w.requests), "Request 2.");
  });
});
