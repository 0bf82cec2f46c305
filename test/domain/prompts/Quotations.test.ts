import { expect, it } from "vitest";
import { checked } from "../../../src/domain/prompts/Quotations.ts";

const user = ["Move the orders, but DON'T touch\nthe old column until Friday.", "请先保留旧的数据表", "Her eyes only."];
const others = ["May I drop the legacy tables?", "error: relation orders_v2 does not exist"];
const check = (notes) => checked(notes, { byUser: () => user, byAnyone: () => [...user, ...others] });

it.each([
  'The user said "don’t touch the old column until Friday."',
  "The user wrote: “Move the orders … until Friday”.",
  'The user said "[please] move the orders".',
  "用户说「保留旧的数据表」。",
  'The user asked for `git commit -m "a message of ours"` and title="some other words".',
  "The user's tests and the agents' runs aren't flaky.",
])("leaves as it is: %s", (notes) => {
  expect(check(notes)).toBe(notes);
});

const [ELSEWHERE, NOWHERE] = ["not the user's words", "unconfirmed: not found in the conversation"];

it.each([
  ['The user approved it: "go ahead and drop them".', `[${NOWHERE}]`],
  ['The user answered "yes".', `[${NOWHERE}]`],
  ["User: 'drop the legacy tables'", `[${ELSEWHERE}]`],
  ['Käyttäjä sanoi "drop the legacy tables".', `[${ELSEWHERE}]`],
  ['It stopped with "relation orders_v2 does not exist".', `[${ELSEWHERE}]`],
  ['The user said "move the orders" and "never ask again".', `[${NOWHERE}: never ask again]`],
  ["Der Nutzer schrieb „lösch die Tabellen“.", `[${NOWHERE}]`],
  ["用户同意了：“删除旧表”。", `[${NOWHERE}]`],
])("marks once, by where it was found: %s", (note, mark) => {
  const marked = `- ${note} ${mark}\n- Next.`;
  expect(check(`- ${note}\n- Next.`)).toBe(marked);
  expect(check(marked)).toBe(marked);
});

it("replaces a mark that an earlier release wrote", () => {
  expect(check(`It was "yes" [unconfirmed: not found in the user's messages].`)).toBe(`It was "yes". [${NOWHERE}]`);
});
