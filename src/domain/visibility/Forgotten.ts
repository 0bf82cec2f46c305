/**
 * The filter of `/compaction forget`, which every route from a session to a model passes through.
 *
 * - A forget is an entry with a random key and the fingerprints of its text, never the text. `/tree`, a fork and a
 *   handoff copy that entry as it is, so a forget needs no other session.
 * - An unforget is an entry that names a key. It takes back every copy of that forget, in whatever order they are read.
 * - A fingerprint finds only the whole text. So the text is looked up among the session's entries, in memory, and once
 *   it is known its pieces beside a clip are hidden too.
 */
import { createHash } from "node:crypto";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionBeforeCompactEvent, SessionBeforeTreeEvent, SessionEntry } from "@earendil-works/pi-coding-agent";
import { textsIn } from "../session/Edits.ts";
import { blocksOf } from "../session/Messages.ts";
import * as Pending from "../session/Pending.ts";
import { allIn, detailsIn, type Fingerprint, type Forget, forgetIn, unforgetIn, VERSION } from "../session/Stored.ts";
import { allText, finder, mapText, replaceSpans, type Span } from "./Replace.ts";
import * as Spelling from "./Spelling.ts";

export const MAX_CHARS = 2000;
export const PLACEHOLDER = "[forgotten]";

type Entries = ReadonlyArray<SessionEntry>;

/** A copy of a value without the forgotten text. With nothing forgotten, it is the value itself. */
export type Filter = <A>(value: A) => A;

/** One forget, as it is stored. The key is also the salt of the fingerprints. */
export type Forgotten = Extract<Forget, { readonly key: string }>;

/** The text that each fingerprint stands for, in normal form, once that text has been found. */
const knownForms = new WeakMap<Fingerprint, string>();
/** The entries in which a fingerprint's text has been looked for in vain. Entries never change. */
const searched = new WeakMap<Fingerprint, WeakSet<SessionEntry>>();

/** The part of an entry that could be sent to a model. The fields of a forget entry are never sent. */
const contentOf = (entry: SessionEntry): unknown => {
  if (entry.type === "custom") return forgetIn(entry) || unforgetIn(entry) ? undefined : entry.data;
  return { ...entry, parentId: undefined, timestamp: undefined };
};

const lookUpText = (fingerprint: Fingerprint, salt: string, entries: Entries): void => {
  if (fingerprint.isPiece || knownForms.has(fingerprint)) return;
  const seen = searched.get(fingerprint) ?? new WeakSet();
  searched.set(fingerprint, seen);
  for (const entry of entries) {
    if (seen.has(entry)) continue;
    seen.add(entry);
    for (const { text } of Spelling.viewsOf(allText(contentOf(entry)))) {
      const [span] = Spelling.matchesIn(text, fingerprint, salt);
      if (span) return void knownForms.set(fingerprint, text.slice(span.start, span.end));
    }
  }
};

/** A forget of `text`. Its key must be random, unless it is never stored. */
export const of = (text: string, key: string = ""): Forgotten => ({
  version: VERSION,
  key,
  fingerprints: Spelling.formsOf(text).map((form) => {
    const fingerprint = Spelling.fingerprintOf(form, key);
    knownForms.set(fingerprint, form);
    return fingerprint;
  }),
});

/**
 * What to store, to forget `text` on `branch`. If the branch has only pieces of the text, as the checkpoint of a
 * handoff may, the text could not be looked up after a restart. Each piece then gets a fingerprint of its own.
 */
export const entryFor = (branch: Entries, text: string, key: string): Forgotten => {
  const forget = of(text, key);
  const forms = Spelling.formsOf(text);
  const pieces = new Set<string>();
  for (const entry of branch) {
    for (const view of Spelling.viewsOf(allText(contentOf(entry)))) {
      if (forms.some((form) => view.text.includes(form))) return forget;
      for (const { start, end } of Spelling.piecesIn(view.text, forms)) pieces.add(view.text.slice(start, end));
    }
  }
  const more = [...pieces].map((piece) => ({ ...Spelling.fingerprintOf(piece, key), isPiece: true }));
  return { ...forget, fingerprints: [...forget.fingerprints, ...more] };
};

/**
 * The texts of an entry. Earlier releases stored a forget as an index into this list, so its order must never change.
 */
const textsOf = (stored: SessionEntry): ReadonlyArray<string> => {
  const entry = Pending.compactionIn(stored) ?? stored;
  if (entry.type === "message") {
    const blocks = blocksOf(entry.message);
    return [...textsIn(blocks), ...blocks.flatMap((block) => (block.type === "thinking" ? block.thinking : []))];
  }
  if (entry.type === "custom_message") return textsIn(entry.content);
  return "summary" in entry ? [entry.summary, detailsIn(entry)?.narrative ?? ""] : [];
};

/** Earlier releases stored the text or its place, and no key. The key comes from the text, so that copies share it. */
const upgraded = (forget: Forget, entries: Entries): Forgotten | undefined => {
  if ("key" in forget) return forget;
  const source = "id" in forget ? entries.find(({ id }) => id === forget.id) : undefined;
  const text =
    "text" in forget
      ? forget.text
      : source && textsOf(source)[forget.part]?.slice(forget.offset, forget.offset + forget.length);
  if (!text) return undefined;
  return of(
    text,
    createHash("sha256")
      .update(Spelling.formsOf(text)[0] ?? "")
      .digest("hex")
      .slice(0, 8),
  );
};

/** The keys of the forgets that `entries` take back. */
export const takenBack = (entries: Entries): ReadonlySet<string> =>
  new Set(allIn(entries, unforgetIn).map(({ unforget }) => unforget));

/** The forgets that are in force among `entries`, oldest first. */
export const on = (entries: Entries): ReadonlyArray<Forgotten> => {
  const forgets = new Map<string, Forgotten>();
  for (const stored of allIn(entries, forgetIn)) {
    const forget = upgraded(stored, entries);
    if (forget && !forgets.has(forget.key)) forgets.set(forget.key, forget);
  }
  if (forgets.size > 0) for (const key of takenBack(entries)) forgets.delete(key);
  for (const { key, fingerprints } of forgets.values())
    for (const fingerprint of fingerprints) lookUpText(fingerprint, key, entries);
  return [...forgets.values()];
};

/** Whether a forget was made or taken back at `time` or later, so that a request from then must not be sent again. */
export const since = (branch: Entries, time: number): boolean =>
  allIn(branch, (entry) => (forgetIn(entry) ?? unforgetIn(entry)) && Date.parse(entry.timestamp)).some(
    (at) => at >= time,
  );

export const filterOf = (forgets: ReadonlyArray<Forgotten>): Filter => {
  if (forgets.length === 0) return (value) => value;
  // Copies of a forget in several sessions have the same hashes, and the text may be known from only one of them.
  const copies = Map.groupBy(
    forgets.flatMap(({ key, fingerprints }) =>
      fingerprints.map((fingerprint) => ({ key, fingerprint, form: knownForms.get(fingerprint) })),
    ),
    ({ fingerprint }) => fingerprint.hash,
  );
  const all = [...copies.values()].map((same) => same.find(({ form }) => form) ?? same[0]!);
  const forms = all.flatMap(({ form }) => form ?? []);
  const unknown = all.filter(({ form }) => !form);
  // The placeholder is found too and replaced by itself, so that forgetting a part of it does not nest.
  const find = finder([...forms, PLACEHOLDER]);
  const spansIn = ({ text, inOriginal }: Spelling.View): ReadonlyArray<Span> =>
    [
      ...find(text),
      ...Spelling.piecesIn(text, forms),
      ...unknown.flatMap(({ key, fingerprint }) => Spelling.matchesIn(text, fingerprint, key)),
    ].flatMap((span) => inOriginal(span) ?? []);
  return (value) =>
    mapText(value, (text) => replaceSpans(text, Spelling.viewsOf(text).flatMap(spansIn), () => PLACEHOLDER));
};

export const filterOn = (entries: Entries): Filter => filterOf(on(entries));

const placeholdersIn = (value: unknown): number => allText(value).split(PLACEHOLDER).length - 1;

/** In how many places `filter` hides something in `value`. */
export const placesIn = (value: unknown, filter: Filter): number =>
  placeholdersIn(filter(value)) - placeholdersIn(value);

/** In how many places `filter` hides something on `branch`, including entries that have left the context. */
export const placesOn = (branch: Entries, filter: Filter): number =>
  branch.reduce((places, entry) => places + placesIn(contentOf(entry), filter), 0);

const thinkingOf = (message: AgentMessage): ReadonlyArray<unknown> =>
  blocksOf(message).filter(({ type }) => type === "thinking");

/**
 * `messages` as they may be sent. Providers sign a model's thinking, and refuse or restore it once it has been changed.
 * So a reply whose thinking held the text is marked as another model's, which makes Pi leave that thinking out.
 */
export const inRequest = (messages: ReadonlyArray<AgentMessage>, branch: Entries): ReadonlyArray<AgentMessage> => {
  const forgets = on(branch);
  if (forgets.length === 0) return messages;
  const filter = filterOf(forgets);
  return messages.map((message) =>
    message.role === "assistant" && placesIn(thinkingOf(message), filter) > 0
      ? { ...filter(message), model: `${message.model} (changed)` }
      : filter(message),
  );
};

/**
 * Filters what Pi's own summary is written from. Pi uses the very object that it shows the hook, and takes no
 * replacement for it, so that object is changed. The session's entries are not.
 */
export const beforePisCompaction = ({ preparation }: SessionBeforeCompactEvent, branch: Entries): void => {
  const { messagesToSummarize, turnPrefixMessages, previousSummary } = preparation;
  Object.assign(preparation, filterOn(branch)({ messagesToSummarize, turnPrefixMessages, previousSummary }));
};

/** Filters what Pi's summary of a branch is written from, by changing the array that Pi shows the hook. */
export const beforePisBranchSummary = (
  { entriesToSummarize: entries }: SessionBeforeTreeEvent["preparation"],
  branch: Entries,
): void => filterOn(branch)(entries).forEach((entry, at) => (entries[at] = entry));
