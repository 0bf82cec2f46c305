import { expect, it } from "vitest";
import { text } from "../../../harness/content.ts";
import * as Repeats from "../../../src/domain/checkpoint/Repeats.ts";

const itemsOf = (texts) => texts.map((each, at) => ({ type: "user", id: `m${at}`, at, text: each }));
const once = (texts, request = []) => Repeats.once(itemsOf(texts), request);

it.each([
  ["lines", text("prose", 3000)],
  ["one line", text("prose", 3000).replaceAll("\n", " ")],
  ["Chinese", Array.from({ length: 60 }, (_, n) => `第${n}步请检查配置文件中的超时设置并且不要修改测试。`).join("")],
])("quotes a template in %s once, and keeps what differs on both sides of it", (_, body) => {
  const [older, newer] = once([`Ticket 101: ${body} Due on 14 May`, `Ticket 201: ${body} Due on 15 May`]);
  expect(newer.text).toContain(body);
  expect(older.text).toMatch(/^Ticket 101: \[… the same \d+ characters as in message m1, from "[^\n]*" …\] 14 May$/);
});

it("keeps the changed line of a document that was pasted twice", () => {
  const [head, tail] = [text("prose", 2000, 1), text("prose", 2000, 2)];
  const [older] = once([`${head}\nThe fee is 40 euros.\n${tail}`], itemsOf([`${head}\nThe fee is 45 euros.\n${tail}`]));
  expect(older.text).toMatch(/…\] 40 \[…/);
});

it("keeps each short reply in its place, and a long message once with a count", () => {
  const long = text("prose", 1000);
  expect(once(["yes", long, "yes", long, long]).map(({ id, times, isRepeat }) => [id, times, isRepeat])).toEqual([
    ["m0", 1, true],
    ["m2", 1, false],
    ["m4", 3, false],
  ]);
});

it("takes no passage from a promised message for a newer one that may be shortened", () => {
  const passage = text("prose", 2000);
  const promised = { type: "user", id: "a", at: 0, text: `First: ${passage}`, isPromised: true };
  const newer = { type: "user", id: "b", at: 1, text: `Again: ${passage}` };
  expect(Repeats.once([promised], [newer])[0].text).toBe(promised.text);
});
