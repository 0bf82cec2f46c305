/**
 * The messages about settings: how findings are listed, how a near name is suggested, and which model names match no
 * model.
 */
import * as Format from "../Format.ts";
import { type File, matcher, normal } from "./Config.ts";

/**
 * The most findings that one message lists, so that an unrelated file at the settings' path cannot flood the screen.
 */
const MAX_LISTED = 5;

/** Describes the first few of `findings`, and counts the rest. */
export const capped = <A>(findings: ReadonlyArray<A>, describe: (finding: A) => string): ReadonlyArray<string> => [
  ...findings.slice(0, MAX_LISTED).map(describe),
  ...(findings.length > MAX_LISTED ? [`and ${findings.length - MAX_LISTED} more`] : []),
];

/** Comparing two names takes the product of their lengths, so only this much of each is compared. */
const MAX_NAME_CHARS = 100;

const essence = (name: string): string =>
  name
    .slice(0, MAX_NAME_CHARS)
    .toLowerCase()
    .replace(/[\s_-]/g, "");

/** The fewest insertions, deletions and replacements that turn `a` into `b`. */
const distance = (a: string, b: string): number => {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++)
      next.push(Math.min((next[j] ?? 0) + 1, (row[j + 1] ?? 0) + 1, (row[j] ?? 0) + Number(a[i] !== b[j])));
    row = next;
  }
  return row.at(-1) ?? 0;
};

/** Suggests the nearest of `names`, if one is near. `typed` may lack a name's first part, up to `separator`. */
export const didYouMean = (typed: string, names: ReadonlyArray<string>, separator: string): string => {
  const word = essence(typed);
  const [nearest] = names
    .flatMap((name) =>
      [name, name.slice(name.indexOf(separator) + 1)].map((form) => ({ name, edits: distance(word, essence(form)) })),
    )
    .filter(({ edits }) => edits <= Math.min(4, Math.ceil(word.length / 3)))
    .toSorted((a, b) => a.edits - b.edits);
  return nearest ? ` (did you mean "${nearest.name}"?)` : "";
};

/** Warnings for the `models` keys and `summaryModels` names that match none of the `known` "provider/id" names. */
export const unknownModels = (file: File, known: ReadonlyArray<string>): ReadonlyArray<string> => {
  const names = known.map(normal);
  const exact = new Set(names);
  const isUnknown = (name: string): boolean => !exact.has(normal(name));
  const keys = Object.keys(file.models ?? {}).filter((key) =>
    key.includes("*") ? !names.some(matcher(normal(key))) : isUnknown(key),
  );
  const writers = [file, ...Object.values(file.models ?? {})].flatMap((each) => (each && each.summaryModels) || []);

  const warning = (setting: string, unknown: ReadonlyArray<string>): ReadonlyArray<string> => {
    if (unknown.length === 0) return [];
    const listed = capped(unknown, (name) => `"${Format.brief(name, 80)}"${didYouMean(name, known, "/")}`);
    return [
      `The setting "${setting}" has names that match no model, and so have no effect: ${listed.join(", ")}. Correct or remove them; pi --list-models shows the names.`,
    ];
  };
  return [...warning("models", keys), ...warning("summaryModels", [...new Set(writers)].filter(isUnknown))];
};
