/** Reads and changes JSON with comments and trailing commas. Start-up uses this, so it must not load Effect. */
import { applyEdits, modify, type Node, parseTree, printParseErrorCode, visit } from "jsonc-parser";
import * as Format from "../Format.ts";

/**
 * Settings nest only four deep. The parser recurses, so without a limit a deeply nested file could overflow the stack.
 */
const MAX_DEPTH = 64;

/** The tree has no root if the text holds only comments and spaces. */
export type Parsed = { readonly root: Node | undefined; readonly problem?: string };

export const parse = (source: string): Parsed => {
  // Replacing the byte order mark with a space keeps every offset the same as in `source`.
  const text = source.replace(/^\uFEFF/, " ");
  const options = { allowTrailingComma: true, allowEmptyContent: true };
  const stop = (cause: string, offset: number): never => {
    const lines = source
      .slice(0, offset)
      .replace(/^\uFEFF/, "")
      .split(/\r\n?|\n/);
    const near = JSON.stringify(text.slice(offset, offset + 12));
    const found = offset < text.length ? `near ${Format.printable(near)}` : "at the end of the file";
    throw new SyntaxError(
      `expected JSON in UTF-8, but at line ${lines.length}, column ${(lines.at(-1) ?? "").length + 1}: ${cause} (${found})`,
    );
  };
  let depth = 0;
  const enter = (offset: number): void => void (++depth > MAX_DEPTH && stop("it nests too deeply", offset));
  const leave = (): void => void depth--;
  const onError = (code: number, offset: number): void =>
    stop(
      printParseErrorCode(code)
        .replace(/(?<=.)[A-Z]/g, " $&")
        .toLowerCase(),
      offset,
    );
  try {
    visit(text, { onObjectBegin: enter, onArrayBegin: enter, onObjectEnd: leave, onArrayEnd: leave, onError }, options);
    return { root: parseTree(text, [], options) };
  } catch (error) {
    return { root: undefined, problem: (error as Error).message };
  }
};

export interface Member {
  readonly key: string;
  readonly value: Node;
}

/** The members of an object, in order and with repeated keys. */
export const members = (object: Node): ReadonlyArray<Member> =>
  (object.children ?? []).map((property) => {
    const [key, value] = property.children as [Node, Node];
    return { key: String(key.value), value };
  });

/**
 * Sets `value` at `path` in `text`, which must be valid. If `value` is undefined, the member is removed together with
 * the comments beside it.
 *
 * The library's `modify` is given only the innermost existing value on the path. Given the whole text, it would pick
 * the first of two equal keys although the last one counts, and it would fail on a `null`.
 */
export const set = (text: string, path: ReadonlyArray<string>, value: unknown): string => {
  const { root, problem } = parse(text);
  const eol = /\r\n?|\n/.exec(text)?.[0] ?? "\n";
  if (problem) return text;
  if (!root) return set(`${text}${/^\uFEFF?$|[\r\n]$/.test(text) ? "" : eol}{}${eol}`, path, value);

  let [node, rest] = [root, [...path]];
  while (node.type === "object") {
    const member = members(node).findLast(({ key }) => key === rest[0]);
    if (!member) break;
    [node, rest] = [member.value, rest.slice(1)];
  }
  if (value === undefined) return rest.length > 0 ? text : applyEdits(text, modify(text, [...path], undefined, {}));
  const [before, after] = [text.slice(0, node.offset), text.slice(node.offset + node.length)];
  const object = node.type === "object" && rest.length > 0 ? text.slice(node.offset, node.offset + node.length) : "";

  // The formatter rewrites the whole line that a member is added to, so it is used only if members have their own
  // lines.
  const hasOwnLines = /^\{[ \t]*(?:\/\/|[\r\n])/.test(object) || (node === root && object === "{}");
  const indent = /^[ \t]*/.exec(before.split(/[\r\n]/).at(-1) ?? "")?.[0] ?? "";
  const step = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { eol, insertSpaces: !step.includes("\t"), tabSize: step.length };
  const source = hasOwnLines ? indent + object : object;
  // A new member goes first. At the end it would separate the last member from the comment on that member's line.
  const edits = modify(source, rest, value, { getInsertionIndex: () => 0, ...(hasOwnLines && { formattingOptions }) });
  return before + applyEdits(source, edits).trimStart() + after;
};
