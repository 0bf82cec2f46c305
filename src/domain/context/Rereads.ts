/**
 * What the agent fetched again after it had left the context. Results are compared line by line, so it makes no
 * difference which tool or command fetched the text, in which parts, or whether some of it had changed meanwhile.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { textsIn } from "../session/Edits.ts";
import { callsOf } from "../session/Messages.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { sum } from "../Tokens.ts";
import { meaningOf } from "../tools/KnownTools.ts";
import type { ContextSize } from "./ContextSize.ts";

/** The lines of `content`, without the line numbers and indentation that some tools add. */
const linesOf = (content: unknown): ReadonlyArray<string> =>
  textsIn(content).flatMap((text) => text.replace(/^[ \t]*(?:\d+[\t:→][ \t]*)?/gm, "").match(/.+/g) ?? []);

const charsOf = (lines: ReadonlyArray<string>): number => sum(lines, (line) => line.length);

/** For each tool result that has more reread text than new text, the share of it that is reread, by entry id. */
export const on = (entries: ReadonlyArray<SessionEntry>): ReadonlyMap<string, number> => {
  const places = new Map(entries.map(({ id }, at) => [id, at]));
  const lastSeen = new Map<string, number>();
  const edited = new Set<number | undefined>();
  const shares = new Map<string, number>();
  let firstKept = 0;
  const hasLeft = (at: number | undefined): boolean => at !== undefined && (at < firstKept || edited.has(at));
  entries.forEach((entry, at) => {
    if (entry.type === "compaction") firstKept = places.get(entry.firstKeptEntryId) ?? 0;
    if (entry.type === "context_edit") edited.add(places.get(entry.targetId));
    if (entry.type !== "message") return;
    const { message } = entry;
    // A call's arguments hold the files that the agent wrote.
    const lines = linesOf(message.role === "toolResult" ? message.content : callsOf(message));
    if (message.role === "toolResult") {
      const again = charsOf(lines.filter((line) => hasLeft(lastSeen.get(line))));
      if (again > charsOf(lines.filter((line) => !lastSeen.has(line)))) shares.set(entry.id, again / charsOf(lines));
    }
    for (const line of lines) lastSeen.set(line, at);
  });
  return shares;
};

/**
 * The tokens that the last compaction removed and the agent then fetched again. The agent would probably fetch them
 * again after the next compaction too.
 */
export const inContext = ({ snapshot, size }: { snapshot: Snapshot; size: ContextSize }): number => {
  if (!size.previous) return 0;
  const branch = snapshot.branch();
  const cuts = branch.flatMap((entry) => (entry.type === "compaction" ? entry.firstKeptEntryId : []));
  const cutBefore = cuts.findLast((cut) => cut !== size.previous?.firstKeptEntryId);
  const from = branch.findLastIndex(({ id }) => id === cutBefore);
  const shares = on(branch.slice(Math.max(0, from)));
  return sum(size.items, ({ id, tokens }) => tokens * (shares.get(id) ?? 0));
};

const PRINTS_FILES = /\b(?:cat|bat|head|tail|sed|awk|nl|less|more|type|Get-Content)\s/;

/** The names of the files that a call shows, without their folders, which a command may give in any form. */
const filesShownBy = (tool: string, args: unknown): ReadonlyArray<string> => {
  const meaning = meaningOf({ tool, args });
  const words =
    meaning.kind === "shell" && PRINTS_FILES.test(meaning.command) ? meaning.command.split(/[\s"';|&<>()]+/) : [];
  const paths = meaning.kind === "read" ? meaning.paths : words.filter((word) => /\.[a-z]\w*$/i.test(word));
  return [...new Set(paths.map((path) => path.split(/[/\\]/).at(-1) ?? path))];
};

/** How many times a file was read again, unchanged, after its text had left the context. */
export const count = (branch: ReadonlyArray<SessionEntry>, shares: ReadonlyMap<string, number>): number => {
  const files = new Map<string, ReadonlyArray<string>>();
  const known = new Map<string, Set<string>>();
  return sum(branch, (entry) => {
    if (entry.type !== "message") return 0;
    const { message } = entry;
    for (const call of callsOf(message)) files.set(call.id, filesShownBy(call.name, call.arguments));
    if (message.role !== "toolResult" || message.isError) return 0;
    // Pi ends a part of a file with a note in brackets, which differs from part to part.
    const lines = linesOf(message.content).filter((line, at, all) => at < all.length - 1 || !/^\[.*\]$/.test(line));
    const names = files.get(message.toolCallId) ?? [];
    const before = names.flatMap((name) => known.get(name) ?? []);
    const isSame = shares.has(entry.id) && lines.every((line) => before.some((seen) => seen.has(line)));
    for (const name of names)
      known.set(
        name,
        lines.reduce((seen, line) => seen.add(line), known.get(name) ?? new Set<string>()),
      );
    return isSame ? before.length : 0;
  });
};
