/** Matches the patterns and globs that a model writes, in time linear in the text. RE2 is loaded only for those that need it. */
import * as Effect from "effect/Effect";
import { escape } from "effect/RegExp";
import * as Result from "effect/Result";
import { ToolFailed } from "../../services/Subagent.ts";

export interface Pattern {
  /** Where the first match in `line` starts, or -1. It yields after each short piece of work. */
  readonly search: (line: string) => Generator<void, number>;
  /** What to add to the answer if the pattern was not taken as it was meant. */
  readonly note: string;
}

const MAX_PATTERN_CHARS = 1000;
const MAX_GLOB_CHARS = 200;
/** RE2 may run each instruction of a pattern for each character. */
const MAX_INSTRUCTIONS = 2500;
/** Instructions times characters in one piece of work. */
const PIECE_STEPS = 50_000;
const MIN_PIECE_CHARS = 250;
const PLAIN_PIECE_CHARS = 10_000;

/** Characters, escaped punctuation, `.` and `|`. With nothing to repeat, the native engine cannot backtrack far. */
const PLAIN = /^(?:[^\\^$*+?()[\]{}]|\\\W)*$/;

const loadRe2 = Effect.promise(async () => (await import("re2js")).RE2JS);

/** Searches a piece of a line, which has one character more on each side where the line goes on. */
type SearchPiece = (piece: string, hasBefore: boolean, hasAfter: boolean) => number;

/** Each piece of a long line overlaps the next by half, so only a match longer than `chars` can be missed. */
const inPieces = (chars: number, search: SearchPiece): Pattern["search"] =>
  function* (line) {
    for (let start = 0; ; start += chars) {
      const [from, to] = [Math.max(0, start - 1), start + 2 * chars + 1];
      const at = search(line.slice(from, to), start > 0, to < line.length);
      yield;
      if (at >= 0) return from + at;
      if (to >= line.length) return -1;
    }
  };

const native = (source: string, ignoreCase: boolean, note: string = ""): Pattern => {
  const pattern = new RegExp(source, ignoreCase ? "i" : "");
  return { search: inPieces(PLAIN_PIECE_CHARS, (piece) => piece.search(pattern)), note };
};

export const compilePattern = Effect.fnUntraced(function* (args: {
  readonly pattern: string;
  readonly literal?: boolean;
  readonly ignoreCase?: boolean;
}): Effect.fn.Return<Pattern, ToolFailed> {
  const { pattern, literal, ignoreCase = false } = args;
  const tooLarge = new ToolFailed({ message: "That pattern is too large. Use a shorter one, with smaller counts." });
  if (pattern.length > MAX_PATTERN_CHARS) return yield* tooLarge;
  if (literal || PLAIN.test(pattern)) return native(literal ? escape(pattern) : pattern, ignoreCase);

  const RE2 = yield* loadRe2;
  const flags = ignoreCase ? RE2.CASE_INSENSITIVE : 0;
  const compiled = Result.try(() => RE2.compile(RE2.translateRegExp(pattern), flags));
  if (Result.isFailure(compiled))
    return native(escape(pattern), ignoreCase, "\n[That is no valid RE2 pattern, so it was searched as plain text.]");
  const whole = compiled.success;
  if (whole.programSize() > MAX_INSTRUCTIONS) return yield* tooLarge;

  // A match must leave the extra characters of a piece alone, or `^`, `$` and `\b` would match where the line was cut.
  let followed: typeof whole | undefined;
  const search: SearchPiece = (piece, hasBefore, hasAfter) => {
    const program = hasAfter ? (followed ??= RE2.compile(`(?:${whole.pattern()})(?s:.)`, flags)) : whole;
    const matcher = program.matcher(piece);
    return matcher.find(Number(hasBefore)) ? matcher.start() : -1;
  };
  const chars = Math.max(MIN_PIECE_CHARS, pattern.length, Math.floor(PIECE_STEPS / whole.programSize()));
  return { search: inPieces(chars, search), note: "" };
});

/** The folder is flat, so `**` is no more than `*`. */
const globSource = (glob: string): string => {
  let depth = 0;
  return glob.replace(/^(?:\.\/|\*\*\/)+/, "").replace(/\*+|\[([!^]?)([^\]]+)\]|[^]/gu, (token, not, members) => {
    if (members) return `[${not && "^"}${members.replace(/[\\[]/g, "\\$&")}]`;
    if (token.startsWith("*")) return ".*";
    if (token === "{") return (depth++, "(?:");
    if (token === "}" && depth > 0) return (depth--, ")");
    return token === "," && depth > 0 ? "|" : token === "?" ? "." : escape(token);
  });
};

export const compileGlob = Effect.fnUntraced(function* (
  glob: string,
): Effect.fn.Return<(name: string) => boolean, ToolFailed> {
  const invalid = (): ToolFailed =>
    new ToolFailed({ message: "That glob is too long or not valid. Use one such as *.md." });
  if (glob.length > MAX_GLOB_CHARS) return yield* invalid();
  const source = `^${globSource(glob)}$`;
  // One star and no braces leave the native engine only one thing to backtrack over.
  const RE2 = /\{|\*[^*]+\*/.test(glob) ? yield* loadRe2 : undefined;
  const pattern = yield* Effect.try({ try: () => RE2?.compile(source) ?? new RegExp(source), catch: invalid });
  return (name) => pattern.test(name);
});
