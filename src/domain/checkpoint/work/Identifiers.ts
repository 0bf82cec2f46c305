/**
 * The names from the agent's calls that a model could not guess or look up in the project: addresses, hosts, hashes and
 * ids. Names in code are left out, since the files have them.
 */
import { present } from "../../Format.ts";
import { RECALL_TOOL } from "../../Names.ts";
import { valueText } from "../../session/Messages.ts";
import { escapeUserTags, type Reader, type Section, takeWithin } from "../Quoting.ts";
import type { Call } from "./Files.ts";

const TOKENS = 500;
const HEADING = "# Names\nAddresses and ids from your earlier calls.";
/** More names than this never fit. */
const MAX_NAMES = 120;
const MAX_NAME_CHARS = 200;
/** Only this much of a call's arguments is searched. Longer arguments are the text of a file or a script. */
const SEARCHED_CHARS = 2000;

const WORD = /\bhttps?:\/\/[^\s"'`<>()\\|;,{}$]+|(?<![\w#\\%])[A-Za-z\d][\w.@:-]*\w/g;
const NAME = new RegExp(
  [
    /^https?:\/\/\w/,
    // A host: an IP address, a name with a port, or a name under a usual top-level domain.
    /^(?:\w+@)?(?:\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|localhost:\d+|[\w.-]+\.(?:com|net|org|io|dev|cloud|internal|lan|example)(?::\d+)?)$/,
    // A ticket, unlike the name of a standard.
    /^(?!SHA|UTF|ISO|AES)[A-Z]{2,10}-\d{2,}$/,
    // A hash, or an id with a long number or with a part in which digits and letters alternate.
    /^(?=.*\d)(?=.*[a-f])[\da-f]{7,}$/,
    /^[A-Za-z][\w-]*[-_]\d{4,}$/,
    /^(?=[\w-]{8,}$).*\d[A-Za-z]+\d+[A-Za-z]*\d/,
    /^(?=[\w-]{8,}$).*\d[A-Za-z]+\d+[A-Za-z]+/,
  ]
    .map(({ source }) => source)
    .join("|"),
);

const namesIn = (text: string): ReadonlySet<string> =>
  new Set(
    (text.slice(0, SEARCHED_CHARS).match(WORD) ?? []).filter(
      (word) => word.length <= MAX_NAME_CHARS && NAME.test(word),
    ),
  );

/**
 * The arguments of the newest calls that hold names, newest first. They are whole, so that secrets can be taken out.
 */
export const sourcesIn = (calls: ReadonlyArray<Call>): ReadonlyArray<string> => {
  const uses = new Map<string, number>();
  const sources: Array<string> = [];
  for (const { meaning, tool, args } of calls.toReversed()) {
    if (uses.size >= MAX_NAMES) break;
    if (tool === RECALL_TOOL || meaning.kind === "todos" || ("paths" in meaning && meaning.paths.length > 0)) continue;
    const text = valueText(args);
    const names = [...namesIn(text)];
    // Names are ranked only by whether they were used more than once, so a third use need not be kept.
    if (names.some((name) => (uses.get(name) ?? 0) < 2)) sources.push(text);
    for (const name of names) uses.set(name, (uses.get(name) ?? 0) + 1);
  }
  return sources;
};

/**
 * Lists the names that were used more than once and then the others, each newest first. A name that already occurs in
 * the text `inView` is left out.
 */
export const render = (sources: ReadonlyArray<string>, inView: string, room: number, { count }: Reader): Section => {
  const uses = Map.groupBy(
    sources.flatMap((text) => [...namesIn(text)]),
    (name) => name,
  );
  const names = [...uses]
    .toSorted(([, a], [, b]) => Number(b.length > 1) - Number(a.length > 1))
    .map(([name]) => name)
    .filter((name) => !inView.includes(name));
  const shown = takeWithin(names, Math.min(room, TOKENS) - count(HEADING), (name) => count(` ${name}`));
  return {
    text: shown.length > 0 ? `${HEADING}\n${escapeUserTags(shown.join(" "))}` : "",
    kept: present([shown.length, "name"]),
    omitted: [],
  };
};
