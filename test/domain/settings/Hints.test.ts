import { expect, it } from "vitest";
import { unknownModels } from "../../../src/domain/settings/Hints.ts";

const known = ["acme/big-1", "acme/small-1", "router/acme/tiny"];

it("says nothing of names and patterns that match", () => {
  const file = { summaryModels: ["Acme / Big-1"], models: { "acme/*": false, "*tiny": {}, "ACME/small-1": {} } };
  expect(unknownModels(file, known)).toEqual([]);
});

it("names what matches nothing, with the nearest model", () => {
  const models = { "acme/bg-1": false, "small-1": { summaryModels: ["acme/*", "acne/big-1"] }, "nobody/*": false };
  expect(unknownModels({ models }, known)).toEqual([
    expect.stringContaining(
      ': "acme/bg-1" (did you mean "acme/big-1"?), "small-1" (did you mean "acme/small-1"?), "nobody/*". Correct',
    ),
    expect.stringMatching(/"summaryModels".*"acme\/\*".*"acne\/big-1" \(did you mean "acme\/big-1"\?\)/),
  ]);
});

it("lists a few of very many", () => {
  const models = Object.fromEntries(Array.from({ length: 5000 }, (_, n) => [`p/${"m".repeat(150)}${n}`, false]));
  const [warning] = unknownModels({ models }, known);
  expect(warning).toContain("and 4995 more");
  expect(warning.length).toBeLessThan(700);
});
