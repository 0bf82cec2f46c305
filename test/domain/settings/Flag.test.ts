import * as Result from "effect/Result";
import { expect, it } from "vitest";
import * as Flag from "../../../src/domain/settings/Flag.ts";

it.each([
  ["compactAt=40k, mode = Blocking,enabled=off,", { compactAt: "40k", mode: "blocking", enabled: false }],
  ["compactAt=200,000", { compactAt: 200_000 }],
  ["retry.maxRetries=5,retry.jitter=false", { retry: { maxRetries: 5, jitter: false } }],
  ["summaryModels=a/one,b/two,maxTurns=3", { summaryModels: ["a/one", "b/two"], maxTurns: 3 }],
  ['summaryModels=["a/one","b/two"]', { summaryModels: ["a/one", "b/two"] }],
  ["summaryModels=", { summaryModels: [] }],
  ["instructions=Keep names, ids and x=1", { instructions: "Keep names, ids and x=1" }],
  ['instructions="Keep a,b=c",maxTurns=3', { instructions: "Keep a,b=c", maxTurns: 3 }],
  ["models.openai/gpt-5.1.retry.factor=3", { models: { "openai/gpt-5.1": { retry: { factor: 3 } } } }],
  ["models.openai/gpt-5.1=false", { models: { "openai/gpt-5.1": false } }],
  ["", {}],
])("reads %j", (typed, value) => expect(Result.getOrThrow(Flag.decode(typed))).toEqual({ value, warnings: [] }));

it.each([
  ["compactAt=soon", /^"compactAt": expected "auto".* got "soon"$/],
  ["retry.maxRetries=-1", /^"retry.maxRetries": expected a whole number/],
  ["mode=blocking,fast", /^"mode": expected one of .* got "blocking,fast"$/],
  ["Fix the tests", /^expected key=value.* got "Fix the tests"$/],
])("names what is wrong in %j", (typed, message) => expect(Flag.decode(typed).failure).toMatch(message));

it("warns of a key that is unknown or repeated, and keeps the rest", () =>
  expect(Result.getOrThrow(Flag.decode("compactat=50%,__proto__.a=1,maxTurns=2,maxTurns=3"))).toEqual({
    value: { maxTurns: 3 },
    warnings: [
      'unknown key "compactat" is ignored (did you mean "compactAt"?)',
      'unknown key "__proto__" is ignored',
      '"maxTurns" is set twice, and the last value counts',
    ],
  }));
