/**
 * Changes one value in JSON with comments, and no other character.
 * `modify` of `jsonc-parser` reformats the whole line, which in a minified file is everything and takes quadratic time.
 */
import { createScanner, type Node } from "jsonc-parser";
import { members, parse } from "./Jsonc.ts";

type Edit = readonly [from: number, to: number, content: string];

const endOf = ({ offset, length }: Node): number => offset + length;

/** The offset of the first token from `offset` on that is not a comment or blank, or with `orLineEnd` a line's end. */
const nextToken = (text: string, offset: number, orLineEnd: boolean = false): number => {
  const scanner = createScanner(text, false);
  const skipped = orLineEnd ? /[ \t/]/ : /[ \t/\r\n]/;
  scanner.setPosition(offset);
  do scanner.scan();
  while (skipped.test(text.charAt(scanner.getTokenOffset())));
  return scanner.getTokenOffset();
};

/** The spaces and tabs just before `offset`. */
const blanksBefore = (text: string, offset: number): string => {
  let start = offset;
  while (/[ \t]/.test(text.charAt(start - 1))) start--;
  return text.slice(start, offset);
};

const lineEnd = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? "\n";

/** The new member goes first: at the end it would come between the last one and the comment on that one's line. */
const insertion = (text: string, object: Node, member: string): Edit => {
  const [first] = object.children ?? [];
  const at = nextToken(text, object.offset + 1, true);
  const eol = lineEnd(text);
  if (!/[\r\n]/.test(text.charAt(at)))
    return [at, at, first ? `${member}, ` : object.parent ? member : `${eol}  ${member}${eol}`];
  const indent = first ? blanksBefore(text, first.offset) : `${blanksBefore(text, endOf(object) - 1)}  `;
  return [at, at, `${eol}${indent}${member}${first ? "," : ""}`];
};

/** Removes each member named `key`, with its comma, and its line if nothing else is on that. */
const removal = (text: string, object: Node, key: string): ReadonlyArray<Edit> => {
  const all = members(object).map((member) => ({ ...member, next: nextToken(text, endOf(member.property)) }));
  const lastKept = all.findLast((member) => member.key !== key);
  const hasTrailingComma = text[all.at(-1)?.next ?? 0] === ",";
  return all.flatMap((member): ReadonlyArray<Edit> => {
    const { property, next } = member;
    const comma: ReadonlyArray<Edit> = text[next] === "," ? [[next, next + 1, ""]] : [];
    if (member.key !== key) return member === lastKept && !hasTrailingComma ? comma : [];
    const start = property.offset - blanksBefore(text, property.offset).length;
    const before = /\r\n$|[\r\n]$/.exec(text.slice(Math.max(0, start - 2), start))?.[0];
    const isAlone = before && /^,?[\r\n]/.test(text.slice(endOf(property), endOf(property) + 2));
    return [[isAlone ? start - before.length : property.offset, endOf(property), ""], ...comma];
  });
};

const nested = (path: ReadonlyArray<string>, value: unknown): string =>
  path.reduceRight((inner, key) => `{ ${JSON.stringify(key)}: ${inner} }`, JSON.stringify(value));

const edits = (text: string, node: Node, path: ReadonlyArray<string>, value: unknown): ReadonlyArray<Edit> => {
  const [key, ...rest] = path;
  if (key === undefined || node.type !== "object")
    return value === undefined ? [] : [[node.offset, endOf(node), nested(path, value)]];
  if (value === undefined && rest.length === 0) return removal(text, node, key);
  // Of two equal keys, the last is the one that counts.
  const found = members(node).findLast((member) => member.key === key);
  if (found) return edits(text, found.value, rest, value);
  return value === undefined ? [] : [insertion(text, node, `${JSON.stringify(key)}: ${nested(rest, value)}`)];
};

/** Valid `text` with `value` at `path`, or with nothing there if `value` is undefined. */
export const set = (text: string, path: ReadonlyArray<string>, value: unknown): string => {
  const { root, problem } = parse(text);
  if (problem) return text;
  if (!root) return set(`${text}${/^\uFEFF?$|[\r\n]$/.test(text) ? "" : lineEnd(text)}{}${lineEnd(text)}`, path, value);
  const changes = edits(text, root, path, value);
  const parts = changes.map(([from, , content], index) => text.slice(changes[index - 1]?.[1] ?? 0, from) + content);
  return parts.join("") + text.slice(changes.at(-1)?.[1] ?? 0);
};
