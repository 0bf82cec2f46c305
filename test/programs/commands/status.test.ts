import { expect } from "vitest";
import { RECALL_TOOL } from "../../../src/domain/Names.ts";
import { commandTest as test } from "../../support/commands.ts";

const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const requests = (session, count, tokens) => {
  for (let n = 0; n < count; n++) session.assistant({ text: "On.", usage: { input: 10, cacheRead: tokens } });
};

test("says how full the context is, what is next and what was done, in a line each", {}, function* ({ say }) {
  expect((yield* say("status")).split("\n")).toEqual([
    expect.stringMatching(/^Context: about [\d.]+k of 128k$/),
    expect.stringMatching(/^\[█+░+\] \d+%$/),
    expect.stringMatching(/^Next: in [\d.]+k tokens, or /),
    "So far: no compaction by this extension",
    expect.stringMatching(/^Settings from /),
    '  summarizer: "one-pass"',
    "More: /compaction context, /compaction status --all",
  ]);
});

test("takes no credit for Pi's compactions, and does not deny them", {}, function* ({ say, session }) {
  requests(session, 1, 100_000);
  session.apply([{ type: "compaction", summary: "Pi's notes.", firstKeptEntryId: session.user("Go on.") }]);
  requests(session, 5, 20_000);
  expect((yield* say("status")).split("\n")).toContain("So far: no compaction by this extension");
});

test("shows no forgotten text in a pin", {}, function* ({ say }) {
  yield* say("pin The customer is Zelda Quarrington");
  yield* say("forget Zelda Quarrington");
  for (const command of ["status", "status --json"]) expect(yield* say(command)).toContain("customer is [forgotten]");
});

test("says at which moment an early compaction will come", {}, function* ({ say, session }) {
  const carry = (count, cacheRead) => {
    requests(session, count, cacheRead);
    // A scripted run counts only the requests of its own process.
    for (const { message } of session.manager.getBranch()) if (message) message.timestamp = Date.now();
  };
  carry(200, 60_000);
  expect(yield* say("status")).toContain("Next: a compaction when the agent has finished a request");
  carry(200, 85_000);
  expect(yield* say("status")).toContain("Next: a compaction as soon as the agent goes on");
});

test("gives the thresholds on request", {}, function* ({ say }) {
  expect(yield* say("status --all")).toMatch(
    /the agent stops: from 55k.*\n.*it works: from 80k[^]*At 112k it compacts/,
  );
  expect(yield* say("status --everything")).toContain("Use --all, --json or nothing");
});

test("names only the changed key of a group", { config: { retry: { maxRetries: 7 } } }, function* ({ say }) {
  expect((yield* say("status")).match(/^ {2}retry.*/gm)).toEqual(["  retry.maxRetries: 7"]);
});

for (const [unit, cost, amount, key] of [
  ["dollars", undefined, /\$[\d.]+/, "savedUsd"],
  ["tokens for a model with no prices", FREE, /[\d.]+k tokens/, "savedTokens"],
])
  test(`gives the saving in ${unit}`, {}, function* ({ say, session, compact }) {
    session.model = { ...session.model, cost: cost ?? session.model.cost };
    requests(session, 1, 100_000);
    yield* compact;
    requests(session, 1, 20_000);
    session.tool(RECALL_TOOL, { query: "tax" }, "Nothing.");
    expect(yield* say("status")).toMatch(new RegExp(`So far: 1 compaction · about ${amount.source} saved · 1 lookup`));
    expect(Object.keys(JSON.parse(yield* say("status --json"))).filter((each) => each.startsWith("saved"))).toEqual([
      key,
    ]);
  });

test("gives scripts one object", { config: { compactAt: false } }, function* ({ say, session, compact }) {
  session.tool("read", { path: "a.ts" }, "export const a = 1;");
  for (let n = 0; n < 40; n++) session.tool("read", { path: `${n}.txt` }, `Line ${n}. `.repeat(600));
  yield* compact;
  session.tool("read", { path: "a.ts" }, "export const a = 1;");
  requests(session, 1, 30_000);
  const figures = JSON.parse(yield* say("status --json"));
  expect(figures).toMatchObject({ contextTokens: expect.closeTo(30_000, -3), compactions: 1, recalls: 0, rereads: 1 });
  expect(figures).not.toHaveProperty("startTokens");
});

for (const [config, tokens, line] of [
  [{}, 29_990, "Next: in 62.4k tokens, or in 25k if that saves money"],
  [{ compactAt: "50k" }, 29_990, "Next: in 20k tokens, at 50k, a summary is begun in the background"],
  [{ compactAt: "50k" }, 60_000, "Next: as soon as the agent goes on, a summary is begun in the background"],
  [{ compactAt: false }, 29_990, "Next: in about 81.6k tokens, when Pi asks"],
  [{}, 153_000, "Next: a compaction before the next request"],
])
  test(`at ${tokens} tokens, says "${line}"`, { config }, function* ({ say, session }) {
    requests(session, 1, tokens);
    expect((yield* say("status")).split("\n")).toContain(line);
  });
