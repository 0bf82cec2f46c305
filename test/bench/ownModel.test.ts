import { builtinModels } from "@earendil-works/pi-ai/providers/all";
import { expect, it } from "vitest";
import { ownModel } from "../../bench/ownModel.ts";
import { PAID_WRITES } from "../../harness/prices.ts";

const known = builtinModels()
  .getModels("anthropic")
  .find(({ contextWindow }) => contextWindow === 200_000);
const reply = (provider, model, input) => ({ provider, model, usage: { input, cacheRead: 0, cacheWrite: 0 } });

it("takes the window and prices of the model that wrote most replies from Pi's catalogue", () => {
  const replies = [reply("anthropic", known.id, 10), reply("anthropic", known.id, 20), reply("local", "x", 30)];
  const own = ownModel({ replies, compactions: 0 });
  expect(own).toMatchObject({ window: 200_000, prices: known.cost });
  expect(own.windowSource).toBe(`that of anthropic/${known.id} in Pi's catalogue`);
});

it.each([
  ["an unknown model that compacted", reply("local", "x", 50_000), 1, 64_000, /^inferred/],
  ["one that never did", reply("local", "x", 50_000), 0, 200_000, /^assumed/],
  ["one that reported no usage", { provider: "local", model: "x" }, 1, 200_000, /^assumed/],
  ["a known one past its listed window", reply("anthropic", known.id, 600_000), 0, 1_000_000, /^inferred/],
])("picks a window for %s, and says how", (_, only, compactions, window, source) => {
  const own = ownModel({ replies: [only], compactions });
  expect(own.window).toBe(window);
  expect(own.windowSource).toMatch(source);
  expect(own.prices).toEqual(only.provider === "local" ? PAID_WRITES : known.cost);
});
