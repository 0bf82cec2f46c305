/** Reads settings as people type them, and names whatever is wrong. */
import * as Predicate from "effect/Predicate";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as SchemaAST from "effect/SchemaAST";
import {
  applyEdits,
  findNodeAtLocation,
  getNodeValue,
  modify,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import * as Format from "../views/Format.ts";

export interface Decoded<A> {
  readonly value: A;
  readonly warnings: ReadonlyArray<string>;
}

const MAX_PROBLEMS_SHOWN = 5;

/** What a typed word stands for: `" One Pass "` is `"one-pass"`, `"20,000"` is 20000 and `"Off"` is false. */
export const readings = (typed: string): ReadonlyArray<unknown> => {
  const word = typed.trim().toLowerCase();
  const joined = word.replace(/\s+/g, "");
  const digits = /^[1-9]\d{0,2}(?:[,_\s]\d{3})+$/.test(word) ? word.replace(/\D/g, "") : word;
  // "200.000" is two hundred to some and two hundred thousand to others, so it has no reading.
  const isNumber = /^[+-]?\d*\.?\d+$/.test(digits) && !/^[1-9]\d{0,2}\.000$/.test(digits);
  return [
    typed.trim(),
    word.replace(/[\s_]+/g, "-"),
    ...(/\d\s+\d/.test(word) ? [] : [joined]),
    ...(isNumber ? [Number(digits)] : []),
    ...(["true", "on", "yes"].includes(word) ? [true] : ["false", "off", "no"].includes(word) ? [false] : []),
  ];
};

const candidates = (value: unknown): ReadonlyArray<unknown> => {
  if (Predicate.isString(value)) return [...readings(value), [value.trim()]];
  return Array.isArray(value) ? [value.map((item) => (Predicate.isString(item) ? item.trim() : item))] : [value];
};

const objectPart = (ast: SchemaAST.AST): SchemaAST.Objects | undefined =>
  (SchemaAST.isUnion(ast) ? ast.types : [ast]).find(SchemaAST.isObjects);

/** Decodes `text` against `schema` key by key, so that each problem carries its key. `null` leaves a key unset. */
export const decode = <S extends Schema.Top>(schema: S, text: string): Result.Result<Decoded<S["Type"]>, string> => {
  const warnings: Array<string> = [];
  const problems: Array<string> = [];

  const readLeaf = (ast: SchemaAST.AST, node: Node, path: ReadonlyArray<string>): unknown => {
    const given: unknown = getNodeValue(node);
    const value = candidates(given).find(Schema.is(Schema.make<Schema.Top>(ast)));
    if (value !== undefined) return value;
    const expected = SchemaAST.resolve(ast)?.["expected"] ?? "an object";
    const got = Format.brief(text.slice(node.offset, node.offset + node.length), 60);
    problems.push(`${path.length > 0 ? `"${path.join(".")}": ` : ""}expected ${String(expected)}, got ${got}`);
    return undefined;
  };

  const read = (ast: SchemaAST.AST, node: Node, path: ReadonlyArray<string>): unknown => {
    const shape = objectPart(ast);
    if (!shape || node.type !== "object") return readLeaf(ast, node, path);
    const fields = new Map<string, unknown>();
    for (const [keyNode, child] of (node.children ?? []).map((property) => property.children ?? [])) {
      const key = String(keyNode?.value);
      const name = Format.brief([...path, key].join("."), 80);
      const field = shape.propertySignatures.find((property) => property.name === key) ?? shape.indexSignatures[0];
      if (!field) warnings.push(`unknown key "${name}" is ignored`);
      if (fields.has(key)) warnings.push(`"${name}" is set twice, and the last value counts`);
      if (field && child && child.type !== "null") fields.set(key, read(field.type, child, [...path, key]));
    }
    return Object.fromEntries(fields);
  };

  return Result.flatMap(parse(text), (root) => {
    const value = root ? read(schema.ast, root, []) : {};
    return problems.length > 0
      ? Result.fail(problems.slice(0, MAX_PROBLEMS_SHOWN).join("; "))
      : Result.succeed({ value: value as S["Type"], warnings });
  });
};

const parse = (text: string): Result.Result<Node | undefined, string> => {
  const errors: Array<ParseError> = [];
  return Result.try({
    try: () => parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true }),
    catch: () => "expected JSON, but it nests too deeply to read",
  }).pipe(
    Result.flatMap((root) => {
      const [error] = errors;
      if (!error) return Result.succeed(root);
      const lines = text.slice(0, error.offset).split("\n");
      const cause = printParseErrorCode(error.error)
        .replace(/(?<=.)[A-Z]/g, " $&")
        .toLowerCase();
      const found = JSON.stringify(text.slice(error.offset, error.offset + 12));
      return Result.fail(
        `expected JSON in UTF-8, but at line ${lines.length}, column ${(lines.at(-1) ?? "").length + 1}: ${cause} (near ${found})`,
      );
    }),
  );
};

/** Valid `text` with `value` at `path`, and its comments, layout and line ends as they were. */
export const set = (text: string, path: ReadonlyArray<string>, value: unknown): string => {
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const base = parseTree(text) ? text : `${text.trimEnd()}${text.trim() && eol}{}${eol}`;
  // Of two equal keys, `modify` would change the first, but the last is the one that counts.
  const twins = findNodeAtLocation(parseTree(base) as Node, path.slice(0, -1))?.children?.filter(
    ({ children }) => children?.[0]?.value === path.at(-1),
  );
  const last = twins?.at(-1)?.children?.[1];
  if (last && value !== undefined)
    return applyEdits(base, [{ offset: last.offset, length: last.length, content: JSON.stringify(value) }]);
  const formattingOptions = {
    eol,
    insertSpaces: !indent.startsWith("\t"),
    tabSize: indent.startsWith("\t") ? 4 : indent.length,
  };
  // At the end, a new key would come between the last one and the comment on its line.
  return applyEdits(base, modify(base, [...path], value, { formattingOptions, getInsertionIndex: () => 0 }));
};
