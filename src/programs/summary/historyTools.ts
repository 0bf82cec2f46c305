/**
 * The verifier's `read` and `grep`. They take the parameters of Pi's tools of those names, which models know, but their
 * "files" are texts in memory. They never touch the disk, so there is nothing else that they could open.
 *
 * A model writes the patterns, and the search shares a thread with Pi. So a pattern is matched in time linear in the
 * text, and a search pauses every few milliseconds to let Pi work.
 */
import * as Effect from "effect/Effect";
import { escape } from "effect/RegExp";
import * as Result from "effect/Result";
import * as Semaphore from "effect/Semaphore";
import { type Static, type TObject, Type } from "typebox";
import * as Search from "../../domain/search/Search.ts";
import { slice } from "../../domain/Text.ts";
import type { Counter } from "../../domain/Tokens.ts";
import { type SubagentTool, ToolFailed } from "../../services/Subagent.ts";

interface Pattern {
  /** Where the first match in `line` starts, or -1. It yields after each short piece of work. */
  readonly search: (line: string) => Generator<void, number>;
  /** What to add to the answer if the pattern was not taken as it was meant. */
  readonly note: string;
}

const MAX_PATTERN_CHARS = 1000;
/** RE2 may run each instruction of a pattern for each character. */
const MAX_INSTRUCTIONS = 2500;
/** A long line is searched in pieces. The pattern's instructions times a piece's characters come to about this. */
const PIECE_STEPS = 50_000;
const MIN_PIECE_CHARS = 250;
const PLAIN_PIECE_CHARS = 10_000;

/** Characters, escaped punctuation, `.` and `|`. With nothing to repeat, the native engine cannot backtrack far. */
const PLAIN = /^(?:[^\\^$*+?()[\]{}]|\\\W)*$/;

const loadRe2 = Effect.promise(async () => (await import("re2js")).RE2JS);

/** Searches one piece of a line. On each side where the line goes on, the piece has one extra character. */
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

/** RE2 is loaded only for a pattern that the native engine could take too long over. */
const compilePattern = Effect.fnUntraced(function* (args: {
  readonly pattern: string;
  readonly literal?: boolean;
  readonly ignoreCase?: boolean;
}) {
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

const SLICE_MS = 2;
const DEFAULT_MATCHES = 40;
const MATCH_CHARS = 400;

/** Runs `steps` to their end. They share a thread with Pi, so Node's event loop gets a turn every few milliseconds. */
const inSlices = Effect.fnUntraced(function* <A>(steps: Generator<void, A>) {
  for (;;) {
    yield* Effect.yieldNow;
    const until = performance.now() + SLICE_MS;
    do {
      const step = steps.next();
      if (step.done) return step.value;
    } while (performance.now() < until);
  }
});

/** As many `rows` as fit in `tokens`. If some are left out, the note that `more` writes follows them. */
const page = (rows: ReadonlyArray<string>, tokens: number, count: Counter, more: (shown: number) => string): string => {
  let left = tokens - 40;
  const end = rows.findIndex((row, index) => (left -= count(row) + 1) < 0 && index > 0);
  return end < 0 ? rows.join("\n") : `${rows.slice(0, end).join("\n")}\n[${more(end)}]`;
};

export interface File {
  readonly name: string;
  readonly text: string;
}

/** Each match as `name:line: text`, between its lines of context. */
function* matchingLines(
  { name, text }: File,
  pattern: Pattern,
  context: number,
  limit: number,
): Generator<void, ReadonlyArray<string>> {
  const lines = text.split("\n");
  const found: Array<string> = [];
  for (const [index, line] of lines.entries()) {
    const at = yield* pattern.search(line);
    if (at < 0) continue;
    const first = Math.max(0, index - context);
    const rows = lines
      .slice(first, index + context + 1)
      .map((row, offset) =>
        first + offset === index
          ? `${name}:${index + 1}: ${slice(row, at - MATCH_CHARS / 2, Math.max(MATCH_CHARS, at + MATCH_CHARS / 2))}`
          : `${name}-${first + offset + 1}- ${slice(row, 0, MATCH_CHARS)}`,
      );
    if (found.push(rows.join("\n")) >= limit) break;
  }
  return found;
}

const nearest = ({ document, offset, excerpt }: Search.Hit<File>): string =>
  `Nearest, in ${document.name} from line ${document.text.slice(0, offset).split("\n").length}:\n${excerpt}`;

/** A tool whose `run` is typed by its `parameters`, against which the agent loop checks each call. */
export const tool = <P extends TObject>(
  name: string,
  description: string,
  parameters: P,
  run: (args: Static<P>, tokens: number) => Effect.Effect<string, ToolFailed>,
): SubagentTool => ({ name, description, parameters, run: (args, tokens) => run(args as Static<P>, tokens) });

const number = Type.Optional(Type.Number());
const flag = Type.Optional(Type.Boolean());

/** `read` and `grep` over `files`. */
export const historyTools = (files: ReadonlyArray<File>, count: Counter): ReadonlyArray<SubagentTool> => {
  // Searches take turns, or many calls at once would each add their slice to every turn of the event loop.
  const searching = Semaphore.makeUnsafe(1);

  const open = (path: string): Effect.Effect<File, ToolFailed> => {
    const file = files.find(({ name }) => name === path.replace(/^\.?\//, ""));
    const message = `There is no ${path}. The only files are ${files.map(({ name }) => name).join(" and ")}.`;
    return file ? Effect.succeed(file) : Effect.fail(new ToolFailed({ message }));
  };

  const read = tool(
    "read",
    "Read a file, from line `offset` (the first is 1).",
    Type.Object({ path: Type.String(), offset: number, limit: number }),
    Effect.fnUntraced(function* ({ path, offset = 1, limit = Infinity }, tokens) {
      const lines = (yield* open(path)).text.split("\n");
      const first = Math.max(1, Math.floor(offset));
      const more = (shown: number): string => `${lines.length} lines in all. Continue with offset ${first + shown}.`;
      const wanted = lines.slice(first - 1, first - 1 + Math.max(1, limit));
      return page(wanted, tokens, count, more) || `Nothing there: the file has ${lines.length} lines.`;
    }),
  );

  const grep = tool(
    "grep",
    "List the lines that match a regular expression (no lookaround or backreferences), or plain text with `literal`. Without `path`, every file is searched.",
    Type.Object({
      pattern: Type.String(),
      path: Type.Optional(Type.String()),
      ignoreCase: flag,
      literal: flag,
      context: number,
      limit: number,
    }),
    Effect.fnUntraced(
      function* (args, tokens) {
        const searched = !args.path || /^\.?\/?$/.test(args.path) ? files : [yield* open(args.path)];
        const pattern = yield* compilePattern(args);
        const limit = Math.max(1, args.limit ?? DEFAULT_MATCHES);
        const context = Math.min(10, Math.max(0, Math.floor(args.context ?? 0)));
        const matches = yield* Effect.forEach(searched, (file) =>
          inSlices(matchingLines(file, pattern, context, limit)),
        );
        const rows = matches.flat();
        if (rows.length === 0) rows.push("No line matches.", ...Search.rank(searched, args.pattern, 2).map(nearest));
        const found = page(rows, tokens - count(pattern.note), count, () => "More was found. Narrow the pattern.");
        return found + pattern.note;
      },
      (search) => searching.withPermit(search),
    ),
  );

  return [read, grep];
};
