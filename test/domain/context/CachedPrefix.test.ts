import { expect, it } from "vitest";
import * as CachedPrefix from "../../../src/domain/context/CachedPrefix.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { assistantMessage } from "../../../src/layers/testing/scriptedModel.ts";
import { memorySession } from "../../../src/testing.ts";
import { situationOf } from "../../support/fixtures.ts";

const MINUTE = 60_000;
const hit = (minutes, model) => ({ minutes, model, usage: { cacheRead: 50_000 } });
const miss = (minutes) => ({ minutes, usage: { cacheRead: 2000, input: 48_000 } });
const other = testModel({ id: "other" });

it.each([
  ["five minutes, with nothing to go by", [], 4, false],
  ["no longer than that", [], 6, true],
  ["as long as a pause that it has outlived", [hit(20), hit(1)], 19, false],
  ["no longer than that pause", [hit(20)], 21, true],
  ["no longer for having served only the system prompt", [miss(20)], 10, true],
  ["less once it has been lost in a shorter pause", [hit(20), hit(8), miss(12)], 10, true],
  ["still as long as the pauses below that one", [hit(20), hit(8), miss(12)], 7, false],
  ["as long as before after a miss that no pause explains", [hit(20), miss(1)], 10, false],
  ["no longer for another model's sake", [hit(1, other), hit(20, other), miss(1)], 10, true],
])("takes the cache to last %s", (_, requests, pause, isCold) => {
  const session = memorySession();
  let now = 0;
  for (const { minutes, model = session.model, usage } of [miss(0), ...requests])
    session.manager.appendMessage(assistantMessage(model, { text: "Done.", usage }, (now += minutes * MINUTE)));
  expect(CachedPrefix.isCold(situationOf(session).snapshot, now + pause * MINUTE)).toBe(isCold);
});
