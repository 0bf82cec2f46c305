/**
 * The files that were changed or read, and the skills that were loaded. A changed file is named once, in the
 * conversation at its last change. The others are listed at the end of the checkpoint.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Schema from "effect/Schema";
import { allSaid, type HistoryMessage } from "../../session/Branch.ts";
import { callsOf } from "../../session/Messages.ts";
import { allIn, detailsIn, handoffIn } from "../../session/Stored.ts";
import { paragraphs } from "../../Text.ts";
import { isSkill, type Meaning, outcomeOf } from "../../tools/KnownTools.ts";
import * as ToolUse from "../../tools/ToolUse.ts";
import { escapeUserTags, quoteInert, type Reader, type Row, takeWithin } from "../Quoting.ts";

/** A finished call, with what it would do if it succeeded. */
export interface Call extends ToolUse.ToolUse {
  readonly meaning: Meaning;
}

export interface Change {
  readonly path: string;
  /** The place of its last change, and the entry with that call. A file from an inherited list has no entry. */
  readonly at: number;
  readonly id?: string | undefined;
}

/** Each path once. */
export interface Files {
  /** The changed files, in order of priority: plans first, and then the newest. */
  readonly modified: ReadonlyArray<Change>;
  /** Read and never changed, newest first. */
  readonly read: ReadonlyArray<string>;
  readonly skills: ReadonlyArray<string>;
}

export const TOKENS = { modified: 2500, read: 600 } as const;
const MOST = { modified: 300, read: 100 } as const;
/**
 * This many changed files are shown with the id of their last change. For the others, the model can more simply read
 * the file.
 */
const MAX_POINTERS = 40;
/**
 * A file that looks like a plan has priority over newer files. It is a document, or a file that the agent kept
 * returning to.
 */
const PLANS = { most: 10, visits: 3, name: /\.(?:md|mdx|txt|rst|org|adoc)$/i } as const;

const FileLists = Schema.Struct({ readFiles: Schema.Array(Schema.String), modifiedFiles: Schema.Array(Schema.String) });
type FileLists = typeof FileLists.Type;
const hasFileLists = Schema.is(FileLists);

/** `path` without the working folder in front. A path outside that folder stays as it is. */
export const relativeTo = (cwd: string, path: string): string => {
  const isInside = cwd.length > 1 && path.startsWith(cwd) && /^[\\/]?$/.test(path.charAt(cwd.length));
  return (isInside ? path.slice(cwd.length + 1) : path.replace(/^\.\//, "")) || ".";
};

const changedBy = (meaning: Meaning): ReadonlyArray<string> =>
  meaning.kind === "edit" ? meaning.paths : ("changed" in meaning && meaning.changed) || [];

/** The paths that the calls in `lines` changed. */
export const changedIn = (lines: ReadonlyArray<HistoryMessage>): ReadonlyArray<string> => [
  ...new Set(ToolUse.allIn(lines).flatMap((use) => changedBy(outcomeOf(use)))),
];

/**
 * The file lists that come from a handoff or from compactions by Pi or other extensions. From those compactions only
 * paths that no call names are taken, because Pi's lists include failed edits.
 */
const inheritedOn = (branch: ReadonlyArray<SessionEntry>): ReadonlyArray<FileLists> => {
  const compactions = branch.filter((entry) => entry.type === "compaction");
  const handed = allIn(branch, handoffIn).length > 0 ? detailsIn(compactions[0]) : undefined;
  const foreign = compactions.flatMap((entry) =>
    !detailsIn(entry) && hasFileLists(entry.details) ? entry.details : [],
  );
  const calls =
    foreign.length > 0 ? branch.flatMap((entry) => (entry.type === "message" ? callsOf(entry.message) : [])) : [];
  const named = new Set<unknown>(calls.map((call) => call.arguments?.["path"]));
  const unnamed = (paths: ReadonlyArray<string>): ReadonlyArray<string> => paths.filter((path) => !named.has(path));
  return [
    ...(handed ? [handed] : []),
    ...foreign.map((lists) => ({ readFiles: unnamed(lists.readFiles), modifiedFiles: unnamed(lists.modifiedFiles) })),
  ];
};

/** The files of `calls`, which were made in `lines`. */
export const of = (
  branch: ReadonlyArray<SessionEntry>,
  lines: ReadonlyArray<HistoryMessage>,
  calls: ReadonlyArray<Call>,
  cwd: string,
): Files => {
  const relative = (path: string): string => relativeTo(cwd, path);
  const changes = new Map<string, Change>();
  const reads = new Set<string>();
  const visits = new Map<string, number>();
  let last: string | undefined;
  for (const { meaning, failed, at, caller } of calls.toReversed()) {
    if (failed) continue;
    for (const path of (meaning.kind === "read" ? meaning.paths : changedBy(meaning)).map(relative).toReversed()) {
      if (meaning.kind === "read") reads.add(path);
      else if (!changes.has(path)) changes.set(path, { path, at, id: caller?.id });
      if (path !== last) visits.set(path, (visits.get(path) ?? 0) + 1);
      last = path;
    }
  }
  const inherited = inheritedOn(branch);
  for (const path of inherited
    .flatMap((lists) => lists.modifiedFiles)
    .map(relative)
    .toReversed())
    if (!changes.has(path)) changes.set(path, { path, at: -1 });
  for (const path of inherited.flatMap((lists) => lists.readFiles).toReversed()) reads.add(relative(path));

  const newest = [...changes.values()];
  const plans = [
    ...newest.filter(({ path }) => PLANS.name.test(path)).slice(0, PLANS.most),
    ...newest.filter(({ path }) => (visits.get(path) ?? 0) >= PLANS.visits).slice(0, PLANS.most),
  ];
  const invoked = allSaid(lines).flatMap(({ skill }) => (skill === undefined ? [] : relative(skill)));
  return {
    modified: [...new Set([...plans, ...newest])].slice(0, MOST.modified),
    read: [...reads].filter((path) => !changes.has(path) && !isSkill(path)).slice(0, MOST.read),
    skills: [...new Set([...invoked.toReversed(), ...[...reads].filter(isSkill)])].slice(0, MOST.read),
  };
};

/** One path a line, so a path that holds a line break is written as JSON. */
const rowText = (path: string): string => escapeUserTags(/[\r\n]/.test(path) ? JSON.stringify(path) : path);

/** Wraps the changed files that stand next to each other in the conversation. */
export const modifiedFiles = (rows: ReadonlyArray<string>): string => quoteInert("modified-files", rows.join("\n"));

/**
 * The changed files that fit `room`. `others` are the conversation's other rows. Each of them splits the list of files,
 * and each further list costs another pair of tags.
 */
export const renderModified = (
  { modified }: Files,
  others: ReadonlyArray<Row>,
  room: number,
  { count }: Reader,
): { readonly rows: ReadonlyArray<Row>; readonly tokens: number } => {
  const frame = count(modifiedFiles([])) + 1;
  const lists = new Set<number>();
  const rows: Array<Row> = [];
  let tokens = 0;
  for (const { path, at, id } of modified) {
    const text = id && rows.length < MAX_POINTERS ? `${rowText(path)} [${id}]` : rowText(path);
    const list = others.filter((row) => row.at <= at).length;
    const size = count(text) + 1 + (lists.has(list) ? 0 : frame);
    if (tokens + size > Math.min(room, TOKENS.modified)) break;
    tokens += size;
    lists.add(list);
    rows.push({ at, text });
  }
  return { rows: rows.toReversed(), tokens };
};

const SKILLS = "# Skills that were loaded\nRead one again before you rely on it.";
const READ = "# Files that were read\nA command may have changed these or others.";

/** The lists of the newest skills and read files that fit `room`. */
export const renderLists = ({ skills, read }: Files, room: number, { count }: Reader): string => {
  const list = (paths: ReadonlyArray<string>, most: number, wrap: (rows: string) => string): string => {
    const shown = takeWithin(paths.map(rowText), most - count(wrap("")) - 2, (row) => count(row) + 1);
    return shown.length > 0 ? wrap(shown.toReversed().join("\n")) : "";
  };
  const most = Math.min(room, TOKENS.read);
  const loaded = list(
    skills,
    read.length > 0 ? most / 2 : most,
    (rows) => `${SKILLS}\n${rows.replace(/^(?=.)/gm, "- ")}`,
  );
  return paragraphs(
    loaded,
    list(read, most - count(loaded), (rows) => `${READ}\n${quoteInert("read-files", rows)}`),
  );
};
