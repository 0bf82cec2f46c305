import { parse } from "jsonc-parser";
import { expect, it } from "vitest";
import { dice } from "../../../harness/content.ts";
import { set } from "../../../src/domain/settings/Jsonc.ts";

it.each([
  ['{"a":1,"b":{"c":2}}', "b.c", 3, '{"a":1,"b":{"c":3}}'],
  ['{"a":1,"a":2}', "a", 3, '{"a":1,"a":3}'],
  ['{"a":{"x":1},"a":{}}', "a.x", 3, '{"a":{"x":1},"a":{"x": 3}}'],
  ['{"a":null}', "a.b.c", 3, '{"a":{"b":{"c":3}}}'],
  ['{ // mine\n    "a":   1\n}', "b", 3, '{\n    "b": 3, // mine\n    "a":   1\n}'],
  ['{\n  // "a": 1\n}', "b", 3, '{\n  "b": 3\n  // "a": 1\n}'],
  ["\uFEFF", "b", 3, '\uFEFF{\n  "b": 3\n}\n'],
  ['{\r\n\t"a": {\r\n\t\t"b":  2\r\n\t}\r\n}', "a.c", 3, '{\r\n\t"a": {\r\n\t\t"c": 3,\r\n\t\t"b":  2\r\n\t}\r\n}'],
  ['{\r\n  "a": 1,\r\n  "b": 2\r\n}', "b", undefined, '{\r\n  "a": 1\r\n}'],
  ['{"a":false}', "a.b", undefined, '{"a":false}'],
])("in %j sets %s to %j", (before, path, value, after) => {
  expect(set(before, path.split("."), value)).toBe(after);
});

it("changes the one value and keeps every comment, in any layout", () => {
  for (let seed = 0; seed < 2000; seed++) {
    const d = dice(seed);
    const gap = () => d.pick(["", "", " ", "\n", "\r\n\t", "/*#,}*/", " //#,\n"]);
    const object = (depth) => {
      const value = () => (depth < 2 && d.chance(0.5) ? object(depth + 1) : d.pick(["1", "null", '"/,"', "[2]"]));
      const members = ["a", "b", "c"].filter(() => d.chance(0.6)).map((key) => `${gap()}"${key}": ${value()}${gap()}`);
      return `{${members.join(",")}${members.length > 0 && d.chance(0.3) ? "," : ""}${gap()}}`;
    };
    const before = gap() + object(0) + gap();
    const [outer, inner, value] = [d.pick(["a", "b"]), d.pick(["a", "b", "c"]), 7];
    const expected = parse(before);
    const isObject = expected[outer]?.constructor === Object;
    const held = expected[outer]?.[inner];
    expected[outer] = { ...(isObject && expected[outer]), [inner]: value };

    const after = set(before, [outer, inner], value);

    const errors = [];
    expect([parse(after, errors, { allowTrailingComma: true }), errors], before).toEqual([expected, []]);
    if (held?.constructor !== Object) expect(after.split("#").length, before).toBe(before.split("#").length);
  }
});
