/**
 * What the agent has done, as far as code can quote it. The actions and the changed files are folded into the
 * conversation, and the files that were read and the names are listed after it.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { present } from "../../Format.ts";
import type { HistoryMessage } from "../../session/Branch.ts";
import { paragraphs } from "../../Text.ts";
import { mayChangeFiles, mayLoadSkill, meaningOf } from "../../tools/KnownTools.ts";
import * as ToolUse from "../../tools/ToolUse.ts";
import type { Reader, Row, Tally } from "../Quoting.ts";
import * as Actions from "./Actions.ts";
import * as Files from "./Files.ts";
import * as Identifiers from "./Identifiers.ts";

export interface Work {
  readonly cwd: string;
  readonly actions: Actions.Actions;
  readonly files: Files.Files;
  /** The arguments of calls that hold names. */
  readonly sources: ReadonlyArray<string>;
}

/**
 * Only this many of the newest messages, about a thousand calls, are searched for actions, names and read files, so
 * that an old session costs little more than a young one. Older calls count only if they changed a file or loaded a
 * skill.
 */
const RECENT_LINES = 2000;

/**
 * The work in the first `end` of `lines`. A run in the lines after that still replaces the earlier runs of its command.
 */
export const of = (
  branch: ReadonlyArray<SessionEntry>,
  lines: ReadonlyArray<HistoryMessage>,
  end: number,
  cwd: string,
): Work => {
  const from = end - RECENT_LINES;
  const calls = ToolUse.allIn(lines, (tool, args, at) => at >= from || mayChangeFiles(tool, args) || mayLoadSkill(args))
    .filter(({ by }) => by !== "user")
    .map((use): Files.Call => Object.assign(use, { meaning: meaningOf(use) }));
  const recent = calls.filter(({ at }) => at >= from);
  const isLeaving = ({ at }: Files.Call): boolean => at < end;
  return {
    cwd,
    actions: Actions.of(recent, end, cwd),
    files: Files.of(branch, lines.slice(0, end), calls.filter(isLeaving), cwd),
    sources: Identifiers.sourcesIn(recent.filter(isLeaving)),
  };
};

export interface Folded extends Tally {
  /** The rows of the talk and of the work, in order. */
  readonly conversation: ReadonlyArray<string>;
  readonly lists: string;
  readonly readFiles: ReadonlyArray<string>;
  readonly modifiedFiles: ReadonlyArray<string>;
}

export interface Prepared {
  /** The room in which all of it would be shown. */
  readonly wanted: number;
  /** Folds the work into the rows of `talk`. `above` is the text before the conversation. */
  readonly render: (talk: ReadonlyArray<Row>, above: string, room: number) => Folded;
}

/** Rows that stand next to each other and have the same `wrap` are wrapped together. */
interface Piece extends Row {
  readonly wrap?: (texts: ReadonlyArray<string>) => string;
}

const inOrder = (pieces: ReadonlyArray<Piece>): ReadonlyArray<string> => {
  const groups: Array<{ readonly wrap: Piece["wrap"]; readonly texts: Array<string> }> = [];
  for (const { text, wrap } of pieces.toSorted((a, b) => a.at - b.at)) {
    const last = groups.at(-1);
    if (wrap && last?.wrap === wrap) last.texts.push(text);
    else groups.push({ wrap, texts: [text] });
  }
  return groups.map(({ wrap, texts }) => (wrap ? wrap(texts) : texts.join("")));
};

/**
 * Extra room for each changed file, because the number of tags around the files is not known until the rows are laid
 * out.
 */
const TOKENS_FOR_TAGS = 12;

export const prepare = ({ cwd, actions, files, sources }: Work, reader: Reader): Prepared => {
  const { count } = reader;
  // Rows are counted one by one, which comes to more than their text as a whole.
  const roomFor = (text: string): number => (text ? count(text) * 1.25 + 10 : 0);
  const forActions = Actions.render(actions, Infinity, cwd, reader).tokens / 0.7;
  const forModified = Math.min(
    Files.TOKENS.modified,
    Files.renderModified(files, [], Infinity, reader).tokens + files.modified.length * TOKENS_FOR_TAGS,
  );
  const forNames = roomFor(Identifiers.render(sources, "", Infinity, reader).text);
  const forLists = roomFor(Files.renderLists(files, Infinity, reader)) * (files.skills.length > 0 ? 2 : 1);

  const render = (talk: ReadonlyArray<Row>, above: string, room: number): Folded => {
    let left = room;
    /** A part may take what the `later` ones do not want, and at least `share` of what is left. */
    const roomBefore = (later: number, share: number): number => Math.max(left - later, left * share);
    const acted = Actions.render(actions, roomBefore(forModified + forNames + forLists, 0.5), cwd, reader);
    left -= acted.tokens;
    const others = [...talk, ...acted.rows, ...acted.kinds];
    const modified = Files.renderModified(files, others, roomBefore(forNames + forLists, 0.6), reader);
    left -= modified.tokens;
    const conversation = inOrder([
      ...talk,
      ...acted.rows,
      ...acted.kinds.map((row) => ({ ...row, wrap: Actions.alsoRan })),
      ...modified.rows.map((row) => ({ ...row, wrap: Files.modifiedFiles })),
    ]);
    const names = Identifiers.render(sources, paragraphs(above, ...conversation), roomBefore(forLists, 0.6), reader);
    return {
      conversation,
      lists: paragraphs(Files.renderLists(files, left - count(names.text), reader), names.text),
      readFiles: files.read.toReversed(),
      modifiedFiles: files.modified
        .toReversed()
        .toSorted((a, b) => a.at - b.at)
        .map(({ path }) => path),
      kept: [...acted.kept, ...names.kept],
      omitted: present([files.modified.length - modified.rows.length, "older file name"]),
    };
  };
  return { wanted: forActions + forModified + forNames + forLists, render };
};
