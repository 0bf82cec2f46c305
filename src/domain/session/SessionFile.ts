/**
 * Reads Pi's session files, which may be old or damaged. Pi's own reader is of no use here: it rewrites an old file.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";

const Header = Schema.Struct({
  type: Schema.Literal("session"),
  id: Schema.String,
  timestamp: Schema.String,
  cwd: Schema.String,
});

/** What the first line of a session file says, and where the file is. */
export type Header = typeof Header.Type & { readonly file: string };

export interface SessionFile {
  readonly header: Header;
  /** The entries of every branch, in the order in which they were written. */
  readonly entries: ReadonlyArray<SessionEntry>;
}

/** The value on one line of a file, or undefined if it is not JSON. */
export const parseLine = (line: string): unknown => Option.getOrUndefined(Option.liftThrowable(JSON.parse)(line));

export const headerIn = (file: string, firstLine: unknown): Header | undefined =>
  Schema.is(Header)(firstLine) ? { ...firstLine, file } : undefined;

const Content = Schema.optional(
  Schema.NullOr(Schema.Union([Schema.String, Schema.Array(Schema.Struct({ type: Schema.String }))])),
);
const isMessage = Schema.is(Schema.Struct({ role: Schema.String, content: Content }));
const hasContent = Schema.is(Schema.Struct({ content: Content }));

/** Pi's first two formats had another name for an extension's messages. */
const renamed = (entry: SessionEntry): SessionEntry =>
  entry.type === "message" && String(entry.message.role) === "hookMessage"
    ? ({ ...entry, message: { ...entry.message, role: "custom" } } as SessionEntry)
    : entry;

/** Checks only as much as it takes to read the entry's text without an error. */
const isEntry = (value: unknown): value is SessionEntry => {
  if (!Predicate.isObject(value)) return false;
  const { type, message, summary } = value;
  if (type === "message") return isMessage(message);
  if (type === "compaction" || type === "branch_summary") return Predicate.isString(summary);
  return Predicate.isString(type) && hasContent(value);
};

/**
 * Builds a session from the parsed lines of its file, and skips lines that are not entries. An entry whose parent is
 * missing becomes the child of the entry before it. Pi's first format has no ids, so there an entry is named by its
 * line number, which is the same at every reading.
 */
export const of = (file: string, [first, ...lines]: ReadonlyArray<unknown>): SessionFile | undefined => {
  const header = headerIn(file, first);
  const entries: Array<SessionEntry> = [];
  const ids = new Set<string | null>([null]);
  for (const [index, line] of lines.entries()) {
    if (!isEntry(line)) continue;
    const id = Predicate.isString(line.id) ? line.id : `line-${index + 2}`;
    entries.push({
      ...renamed(line),
      id,
      parentId: ids.has(line.parentId) ? line.parentId : (entries.at(-1)?.id ?? null),
    });
    ids.add(id);
  }
  return header && { header, entries };
};

/** The branch that ends at `leaf`, or the branch that Pi would resume if there is no such entry. */
export const branchOf = ({ entries }: SessionFile, leaf?: string): ReadonlyArray<SessionEntry> => {
  const branch: Array<SessionEntry> = [];
  const last = entries.some(({ id }) => id === leaf) ? leaf : entries.at(-1)?.id;
  for (const entry of entries.toReversed())
    if (entry.id === (branch.length > 0 ? branch.at(-1)?.parentId : last)) branch.push(entry);
  return branch.toReversed();
};

/** The name that the user gave the session, if any. */
export const nameOf = ({ entries }: SessionFile): string | undefined => {
  const name = entries.findLast((entry) => entry.type === "session_info")?.name;
  return (Predicate.isString(name) && name.trim()) || undefined;
};
