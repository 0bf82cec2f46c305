/**
 * Shows a receipt, the record of one compaction, as lines of text. `brief` is always shown, and `details` on request.
 * Pi loads this module as it starts, so it imports nothing that needs Effect.
 */
import * as Format from "../Format.ts";
import type { Breakdown, Receipt } from "../session/Stored.ts";

// --- The verifier's corrections, with a repeated change shown once ---

/** A line before and after, as the words that differ and those around them. */
interface Change {
  readonly head: string;
  readonly was: string;
  readonly now: string;
  readonly tail: string;
}

const sharedStart = (a: ReadonlyArray<string>, b: ReadonlyArray<string>): number => {
  const at = a.findIndex((word, index) => word !== b[index]);
  return at < 0 ? a.length : at;
};

const compare = (before: string, after: string): Change => {
  const [a = [], b = []] = [before, after].map((line) => line.match(/[\p{L}\p{N}]+|./gu) ?? []);
  const head = sharedStart(a, b);
  const tail = sharedStart(a.slice(head).toReversed(), b.slice(head).toReversed());
  const middle = (words: ReadonlyArray<string>): string => words.slice(head, words.length - tail).join("");
  return { head: a.slice(0, head).join(""), was: middle(a), now: middle(b), tail: a.slice(a.length - tail).join("") };
};

const shared = ({ head, tail }: Change): number => head.length + tail.length;

/**
 * The verifier's changes as labelled lines. An added line is shown as a correction of the most similar removed line, if
 * the two share at least half of the shorter one.
 */
export const correctionsIn = ({ corrections }: Receipt): ReadonlyArray<readonly [label: string, text: string]> => {
  const removed = new Set(corrections?.removed);
  const changes: Array<Change> = [];
  const added: Array<string> = [];
  for (const line of new Set(corrections?.added)) {
    const [best] = [...removed]
      .map((old) => ({ old, ...compare(old, line) }))
      .filter((change) => shared(change) * 2 >= Math.min(change.old.length, line.length))
      .toSorted((a, b) => shared(b) - shared(a));
    if (best && removed.delete(best.old)) changes.push(best);
    else added.push(line);
  }
  const told = new Map<string, readonly [Change, number]>();
  for (const change of changes) {
    const key = `${change.was}\n${change.now}`;
    const [first, count] = told.get(key) ?? [change, 0];
    told.set(key, [first, count + 1]);
  }
  return [
    ...[...told.values()].map(([{ head, was, now, tail }, count]) => {
      const places = count > 1 ? ` (in ${Format.counted(count, "place")})` : "";
      return ["Corrected", `${head}[${`${was} → ${now}`.trim()}]${tail}${places}`] as const;
    }),
    ...added.map((line) => ["Added", line] as const),
    ...[...removed].map((line) => ["Removed", line] as const),
  ];
};

// --- The receipt ---

type Tone = "accent" | "warning" | "muted" | "dim" | "text";
export type Paint = (tone: Tone, text: string) => string;

export const plain: Paint = (_, text) => text;

export const FIRST_EARLY =
  "This compaction began early, which is meant to cost less. To wait until the context fills up, run /compaction at 80%.";

const BAR = 28;
const PARTS: ReadonlyArray<readonly [keyof Breakdown, string]> = [
  ["system", "system prompt"],
  ["checkpoint", "checkpoint"],
  ["user", "prompts"],
  ["assistant", "replies"],
  ["tools", "tool output"],
];

const size = (parts: Breakdown): string => Format.tokens(PARTS.reduce((sum, [part]) => sum + parts[part], 0));

/**
 * The sizes before and after. Pi's own compaction box is shown just above the receipt, so the size before is left out
 * if Pi's figure for it differs.
 */
const sizes = ({ before, after, piTokens }: Receipt): string =>
  piTokens && Format.tokens(piTokens) !== size(before)
    ? `to ${size(after)} tokens`
    : `${size(before)} → ${size(after)} tokens`;

/** What is always shown: one line, the reason unless the user asked for it, and any warnings. */
export const brief = (receipt: Receipt, paint: Paint, hint: string = ""): ReadonlyArray<string> => {
  const { waitedMs, cost, why, trigger, firstEarly, warnings } = receipt;
  const wait = Format.seconds(waitedMs);
  const facts = [wait === "0s" ? "no wait" : `waited ${wait}`, ...(cost > 0 ? [`cost ${Format.dollars(cost)}`] : [])];
  return [
    `${paint("accent", "Compacted")} ${paint("text", sizes(receipt))}${paint("muted", ` · ${facts.join(" · ")}`)}${hint}`,
    ...(why && trigger !== "manual" ? [paint("muted", `Why: ${Format.brief(why, 300)}`)] : []),
    ...(firstEarly ? [paint("text", FIRST_EARLY)] : []),
    ...warnings.map((warning) => paint("warning", Format.brief(warning, 400))),
  ];
};

/** One row a part: the solid bar is what remains, and the light one what was freed. */
const chart = ({ before, after }: Receipt, paint: Paint): ReadonlyArray<string> => {
  const largest = Math.max(1, ...PARTS.flatMap(([part]) => [before[part], after[part]]));
  const cells = (tokens: number): number => Math.ceil((tokens / largest) * BAR);
  const row = (label: string, was: string, now: string): string =>
    `${label.padEnd(13)} ${was.padStart(6)} ${now.padStart(6)}  `;
  return [
    paint("dim", `${row("", "before", "after")}█ after  ░ freed`),
    ...PARTS.map(
      ([part, label]) =>
        paint("muted", row(label, Format.tokens(before[part]), Format.tokens(after[part]))) +
        paint("accent", "█".repeat(cells(after[part]))) +
        paint("dim", "░".repeat(Math.max(0, cells(before[part]) - cells(after[part])))),
    ),
  ];
};

const AUTHORS: Readonly<Record<Receipt["rung"], string>> = {
  verified: "checked against the history",
  "one-pass": "not checked against the history",
  offline: "none, as the checkpoint was made without a model",
  pi: "written by Pi or another extension",
};

/** What is shown on request, under `brief`. */
export const details = (receipt: Receipt, paint: Paint): ReadonlyArray<string> => {
  const { rung, kept, omitted, back, requests, cachedTokens, elapsedMs, retries = [] } = receipt;
  const cached = cachedTokens > 0 ? `, ${Format.tokens(cachedTokens)} tokens read from the cache` : "";
  const facts: ReadonlyArray<readonly [string, string]> = [
    ["Kept word for word", kept.join(", ")],
    ["Left out, but searchable", omitted.join(", ")],
    ["Summary", AUTHORS[rung]],
    ...correctionsIn(receipt),
    ["Took", requests > 0 ? `${Format.counted(requests, "request")} in ${Format.seconds(elapsedMs)}${cached}` : ""],
    [`Retried ${Format.counted(retries.length, "time")}`, [...new Set(retries)].join("; ")],
    ["Go back", back ? `/compaction undo, or pick "${back.label}" in /tree` : ""],
  ];
  return [
    "",
    ...chart(receipt, paint),
    "",
    ...facts.flatMap(([label, text]) =>
      text ? `${paint("muted", `${label}:`)} ${paint("text", Format.brief(text, 500))}` : [],
    ),
  ];
};
