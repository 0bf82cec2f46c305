import { describe, expect, it } from "vitest";
import { type Kind, KINDS, text } from "../../../harness/content.ts";
import { tokensIn } from "../../../harness/provider.ts";
import { correction, isExpected, plateau } from "../../../src/domain/context/ReportedUsage.ts";
import * as Usage from "../../../src/domain/session/Usage.ts";
import { testModel } from "../../../src/layers/testing/memorySession.ts";
import { memorySession } from "../../../src/testing.ts";
import { situationOf } from "../../support/fixtures.ts";

const local = testModel({ baseUrl: "http://localhost:11434/v1", cost: Usage.none.cost });

/** Plays turns in which the provider gives `report(truth, turn)` as the prompt's size, and stores each as the hook does. */
const play = (report, { kind = "code" as Kind, model = testModel(), turns = 16, chars = () => 9000 } = {}) => {
  const session = memorySession({ model });
  const content = text("prose", 8000);
  session.manager.appendMessage({ role: "system", content, timestamp: 0 });
  let truth = tokensIn(content);
  return Array.from({ length: turns }, (_, turn) => {
    const said = text(kind, chars(turn), turn);
    session.user(said);
    truth += tokensIn(said) + 12;
    const { size } = situationOf(session);
    const reply = session.manager.getEntry(
      session.assistant({ text: "Seen.", usage: { input: Math.round(report(truth, turn)), output: 3 } }),
    ).message;
    const corrected = isExpected(reply.usage, size.used) ? undefined : correction(reply.usage, size, model);
    if (corrected !== undefined) reply.usage = Usage.corrected(reply.usage, corrected);
    return { corrected, error: Math.abs(Usage.prompt(reply.usage) / truth - 1), cutAt: plateau(size, model) };
  });
};

const runningTotal =
  (total = 0) =>
  (truth) =>
    (total += truth);

it.each([
  ["one absurd count", (truth, turn) => (turn === 6 ? 2 ** 31 : truth)],
  ["an absurd first count", (truth, turn) => (turn === 0 ? 700_000 : truth)],
  ["two absurd counts in a row", (truth, turn) => (turn === 6 || turn === 7 ? 700_000 : truth)],
  ["one count that is tripled", (truth, turn) => (turn === 9 ? truth * 3 : truth)],
  ["every third count doubled", (truth, turn) => (turn % 3 === 2 && turn > 2 ? truth * 2 : truth)],
  ["counts that are a hundred times too large", (truth) => truth * 100],
  ["a count that is always 1", () => 1],
  ["a running total", runningTotal()],
  ["a running total that began in another session", runningTotal(400_000)],
])("keeps the size within a third of the truth despite %s", (_, report) => {
  expect(Math.max(...play(report).map(({ error }) => error))).toBeLessThan(1 / 3);
});

describe.each(KINDS)("honest counts of %s are left alone", (kind) => {
  it.each([
    ["as they are", (truth) => truth, undefined],
    ["from a tokenizer that counts half as much again", (truth) => truth * 1.5, undefined],
    ["from one that counts a quarter less", (truth) => truth * 0.75, undefined],
    ["with a hidden preamble", (truth) => truth + 12_000, undefined],
    ["when each turn doubles the context", (truth) => truth, (turn) => (turn < 4 ? 4000 * 2 ** turn : 100)],
    ["over tiny turns", (truth) => truth, () => 20],
  ])("%s", (_, report, chars) => {
    const turns = play(report, { kind, chars, model: local, turns: 9 });
    expect(turns.filter(({ corrected, cutAt }) => corrected ?? cutAt)).toEqual([]);
  });
});

it("believes a lasting rise from its second report", () => {
  const turns = play((truth, turn) => truth + (turn >= 8 ? 15_000 : 0));
  expect(turns.slice(9).filter(({ corrected }) => corrected)).toEqual([]);
});

it.each([
  ["an exact cut", testModel(), (truth) => Math.min(truth, 16_384), 16_384],
  ["a cut at 4k", local, (truth) => Math.min(truth, 4096), 4096],
  ["a local server that drops whole messages", local, (truth, n) => Math.min(truth, 16_000 - (n % 3) * 900), 16_000],
  ["no hosted count that wavers", testModel(), (truth, n) => Math.min(truth, 16_000 - (n % 3) * 900), undefined],
])("takes for silent truncation %s", (_, model, report, window) => {
  expect(play(report, { model }).at(-1).cutAt).toBe(window);
});
