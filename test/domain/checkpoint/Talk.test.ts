import { expect, it } from "vitest";
import * as Repeats from "../../../src/domain/checkpoint/Repeats.ts";
import * as Talk from "../../../src/domain/checkpoint/Talk.ts";

const reader = { canRecall: true, count: (text) => text.length / 4 };
const itemsOf = (type, texts) => texts.map((text, at) => ({ type, id: `m${at}`, at, text }));

it.each([
  "Keep the old column until the reports have moved. ",
  "Не трогай старую колонку, пока идут отчёты. ",
  "报表迁移之前，请保留旧的列。",
])("keeps a long typed message whole among newer logs of its size: %s", (sentence) => {
  const message = sentence.repeat(4000 / sentence.length);
  const logs = [1, 2, 3, 4, 5, 6].map((n) => `12:0${n}:11 [warn] retry ${n}/5 at pool.ts:8${n}\n`.repeat(100));
  const words = Talk.sized(Repeats.once(itemsOf("user", ["Hello.", message, ...logs]), []), reader);
  expect(Talk.typed(words, 2000).map(({ text }) => text)).toEqual(["Hello.", message]);
});

it("keeps every step of a skill that is too long to quote", () => {
  const steps = [1, 2, 3, 4, 5].map((n) => `${n}. Do step ${n}.`);
  const skill = itemsOf("skill", [steps.join(`\n${"Some advice. ".repeat(200)}\n`)]);
  const [{ text }] = Talk.current(skill, 400, reader).rows;
  expect(text).toContain(steps.join("\n"));
  expect(reader.count(text)).toBeLessThan(400);
});

it("keeps the newest answers whole, then the last lines of older ones, and then only their ids", () => {
  const texts = Array.from(
    { length: 130 },
    (_, n) => `${"A long report. ".repeat(100)}\nShall I go on with part ${n}?`,
  );
  const shown = new Map(
    Talk.answers(itemsOf("answer", texts), Infinity, reader).rows.map(({ at, text }) => [at, text]),
  );
  expect([129, 110, 20, 0].map((at) => shown.get(at))).toEqual([
    `<you id="m129">\n${texts[129]}\n</you>`,
    '<you id="m110">\n[…] Shall I go on with part 110?\n</you>',
    expect.stringMatching(/^<you id="m20">\n\[…\]/),
    expect.stringMatching(/^<you id="m0">\n\[…\]/),
  ]);
  expect(reader.count([...shown.values()].join("\n"))).toBeLessThanOrEqual(5500);
});

it("fills the room of a long draft with its start and its end, around its headings", () => {
  const draft = [1, 2, 3, 4].map((n) => `## Part ${n}\n${`Sentence ${n}. `.repeat(400)}`).join("\n");
  const [{ text }] = Talk.current(itemsOf("answer", [draft]), 2000, reader).rows;
  expect(text).toMatch(/Sentence 1\.[^]*## Part 2\n## Part 3[^]*Sentence 4\./);
  expect(reader.count(text)).toBeGreaterThan(1800);
  expect(reader.count(text)).toBeLessThanOrEqual(2000);
});
