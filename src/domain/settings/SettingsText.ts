/**
 * Decodes a settings file leniently. The JSON tree is walked together with the Schema, and each value is given the
 * first of its `readings` that the Schema accepts. A bad value is an error that names its key, and an unknown or
 * repeated key is a warning.
 */
import * as Predicate from "effect/Predicate";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as SchemaAST from "effect/SchemaAST";
import type { Node } from "jsonc-parser";
import * as Format from "../Format.ts";
import { capped, didYouMean } from "./Hints.ts";
import * as Jsonc from "./Jsonc.ts";

export interface Decoded<A> {
  readonly value: A;
  readonly warnings: ReadonlyArray<string>;
}

/** The values that a typed word may mean: `" One Pass "` may be `"one-pass"`, `"20,000"` 20000, and `"Off"` false. */
export const readings = (typed: string): ReadonlyArray<unknown> => {
  const word = typed.trim().toLowerCase();
  const joined = word.replace(/\s+/g, "");
  const digits = /^[1-9]\d{0,2}(?:[,_\s]\d{3})+$/.test(word) ? word.replace(/\D/g, "") : word;
  // "200.000" is two hundred to some and two hundred thousand to others, so it has no reading.
  const isNumber = /^[+-]?(?:\d+|\d*\.\d+)$/.test(digits) && !/^[1-9]\d{0,2}\.000$/.test(digits);
  return [
    typed.trim(),
    word.replace(/[\s_]+/g, "-"),
    ...(/\d\s+\d/.test(word) ? [] : [joined]),
    ...(isNumber ? [Number(digits)] : []),
    ...(["true", "on", "yes"].includes(word) ? [true] : ["false", "off", "no"].includes(word) ? [false] : []),
  ];
};

/** The values that a JSON node may mean. Every list in the settings is a list of strings, so nothing deeper is read. */
const candidates = (node: Node): ReadonlyArray<unknown> => {
  const trimmed = ({ value }: Node): unknown => (Predicate.isString(value) ? value.trim() : value);
  if (Predicate.isString(node.value)) return [...readings(node.value), [trimmed(node)]];
  return [node.type === "array" ? node.children?.map(trimmed) : node.value];
};

const objectPart = (ast: SchemaAST.AST): SchemaAST.Objects | undefined =>
  (SchemaAST.isUnion(ast) ? ast.types : [ast]).find(SchemaAST.isObjects);

/** The keys of `shape`, and those one level down, which are often written a level too high. */
const keysOf = (shape: SchemaAST.Objects): ReadonlyArray<string> =>
  shape.propertySignatures.flatMap(({ name, type }) => [
    String(name),
    ...(objectPart(type)?.propertySignatures ?? []).map((inner) => `${String(name)}.${String(inner.name)}`),
  ]);

/** A problem or a warning. It is a function so that its text is built only if it is shown. */
type Finding = () => string;

const listed = (findings: ReadonlyArray<Finding>): ReadonlyArray<string> => capped(findings, (word) => word());

const named = (path: ReadonlyArray<string>): string => `"${Format.brief(path.join("."), 80)}"`;

/** Decodes `text` against `schema` key by key, so that each problem carries its key. `null` leaves a key unset. */
export const decode = <S extends Schema.Top>(schema: S, text: string): Result.Result<Decoded<S["Type"]>, string> => {
  const warnings: Array<Finding> = [];
  const problems: Array<Finding> = [];

  const readLeaf = (ast: SchemaAST.AST, node: Node, path: ReadonlyArray<string>): unknown => {
    const value = candidates(node).find(Schema.is(Schema.make<Schema.Top>(ast)));
    if (value !== undefined) return value;
    problems.push(() => {
      const expected = SchemaAST.resolve(ast)?.["expected"] ?? "an object";
      const got = Format.brief(text.slice(node.offset, node.offset + node.length), 60);
      return `${path.length > 0 ? `${named(path)}: ` : ""}expected ${String(expected)}, got ${got}`;
    });
    return undefined;
  };

  const read = (ast: SchemaAST.AST, node: Node, path: ReadonlyArray<string>): unknown => {
    const shape = objectPart(ast);
    if (!shape || node.type !== "object") return readLeaf(ast, node, path);
    const fields = new Map<string, unknown>();
    for (const { key, value } of Jsonc.members(node)) {
      const at = [...path, key];
      const field = shape.propertySignatures.find((property) => property.name === key) ?? shape.indexSignatures[0];
      if (!field) warnings.push(() => `unknown key ${named(at)} is ignored${didYouMean(key, keysOf(shape), ".")}`);
      if (fields.has(key)) warnings.push(() => `${named(at)} is set twice, and the last value counts`);
      if (field) fields.set(key, value.type === "null" ? undefined : read(field.type, value, at));
    }
    return Object.fromEntries([...fields].filter(([, value]) => value !== undefined));
  };

  const { root, problem } = Jsonc.parse(text);
  if (problem) return Result.fail(problem);
  const value = root ? read(schema.ast, root, []) : {};
  return problems.length > 0
    ? Result.fail(listed(problems).join("; "))
    : Result.succeed({ value: value as S["Type"], warnings: listed(warnings) });
};
