/** Renders the text that replaces the summarized history, within its budget. */
import { counted } from "../views/Format.ts";
import type { Said } from "../session/Branch.ts";
import type { Failure, Ledger } from "./Ledger.ts";
import { RECALL_TOOL } from "../Names.ts";
import * as Pins from "../session/Pins.ts";
import * as UserMessages from "./UserMessages.ts";
import { clip, escapeClosers, fit, paragraphs, quote, slice } from "../Text.ts";
import { type Counter, sum } from "../context/Tokens.ts";

export interface Input {
  readonly request: (Said & { readonly answered: boolean }) | undefined;
  readonly narrative: string;
  readonly turn: string | undefined;
  /** Whether the narrative stops short of the cut. */
  readonly provisional: boolean;
  /** Its `said` holds only the messages that leave the context, without the latest request. */
  readonly ledger: Ledger;
  readonly canRecall: boolean;
  readonly maxRequestChars: number;
  readonly budget: number;
  readonly count: Counter;
}

export interface Checkpoint {
  readonly text: string;
  readonly readFiles: ReadonlyArray<string>;
  readonly modifiedFiles: ReadonlyArray<string>;
  /** For the receipt. */
  readonly kept: ReadonlyArray<string>;
  readonly omitted: ReadonlyArray<string>;
}

const MAX_FAILURES = 10;
const MAX_FILES = 300;
const COMMAND_CHARS = 400;
const OUTPUT_CHARS = 500;
/** Headings, and the lines that say what a list left out. */
const LEDGER_FRAME_TOKENS = 190;

interface Listing {
  readonly text: string;
  readonly shown: number;
  readonly hidden: number;
}

/** The newest `rows` that fit. */
const newest = (rows: ReadonlyArray<string>, most: number, budget: number, count: Counter): Listing => {
  let left = budget;
  const recent = rows.slice(-most);
  const shown = recent.slice(recent.findLastIndex((row) => (left -= count(row) + 1) < 0) + 1);
  return { text: shown.join("\n"), shown: shown.length, hidden: rows.length - shown.length };
};

const withRest = ({ text, hidden }: Listing, heading: string, noun: string): string =>
  [heading, text, hidden > 0 && `[… and ${counted(hidden, noun)} from earlier on …]`].filter(Boolean).join("\n");

const failure = ({ id, command, exitCode, output }: Failure, outputChars: number): string =>
  quote(
    "failed-command",
    `$ ${clip(command, COMMAND_CHARS)}\n${output.length > outputChars ? "…" : ""}${slice(output, output.length - outputChars)}`,
    `id="${id}"${exitCode === undefined ? "" : ` exit-code="${exitCode}"`}`,
  );

/** One path a line, so a path that holds a line break is written as JSON. */
const pathRow = (path: string): string => (/[\r\n]/.test(path) ? JSON.stringify(path) : path);

const fileBlock = (tag: string, listing: Listing): string | false =>
  listing.shown + listing.hidden > 0 &&
  withRest({ ...listing, text: listing.text && quote(tag, listing.text) }, "", "file");

/** Failing commands, skills and files. Each takes its share of what the ones before it left. */
const workRecord = (
  ledger: Ledger,
  budget: number,
  count: Counter,
): Omit<Checkpoint, "kept"> & Record<"failures", number> => {
  let left = budget;
  const take = (rows: ReadonlyArray<string>, most: number, share: number): Listing => {
    const listing = newest(rows, most, left * share, count);
    left -= count(listing.text);
    return listing;
  };
  const skills = take(ledger.skills.map(pathRow), MAX_FILES, 0.25);
  const outputChars = Math.min(OUTPUT_CHARS, Math.max(120, Math.floor(budget / 2)));
  const failures = take(
    ledger.failures.map((each) => failure(each, outputChars)),
    MAX_FAILURES,
    0.5,
  );
  const modified = take(ledger.modifiedFiles.map(pathRow), MAX_FILES, ledger.readFiles.length > 0 ? 0.7 : 1);
  const read = take(ledger.readFiles.map(pathRow), MAX_FILES, 1);
  return {
    text: paragraphs(
      ledger.failures.length > 0 && withRest(failures, "# Commands whose last run failed", "command"),
      ledger.skills.length > 0 &&
        withRest(skills, "# Skills that were loaded (read one again before relying on it)", "skill"),
      fileBlock("read-files", read),
      fileBlock("modified-files", modified),
    ),
    readFiles: ledger.readFiles.slice(read.hidden),
    modifiedFiles: ledger.modifiedFiles.slice(modified.hidden),
    failures: failures.shown,
    omitted: present(
      [failures.hidden, "older failed command"],
      [read.hidden + modified.hidden, "older file name"],
      [skills.hidden, "older skill"],
    ),
  };
};

const present = (...counts: ReadonlyArray<readonly [number, string]>): ReadonlyArray<string> =>
  counts.filter(([count]) => count > 0).map(([count, noun]) => counted(count, noun));

const requestBlock = (text: string, answered: boolean): string =>
  `# Latest user request\nIt outranks the notes below. Anything the user says after it outranks it.\n${quote("latest-request", text, `status="${answered ? "answered" : "in progress"}"`)}`;

const PROVISIONAL =
  "No model could summarize the latest work, so any notes below end before it. Check the files and the messages that follow before you repeat a step.";

/** The narrative and pins are placed first, then the latest request, then earlier messages and the work record. */
export const render = (input: Input): Checkpoint => {
  const { request, ledger, budget } = input;
  // Counting escaped text keeps the budget true for text that is full of closing tags.
  const count: Counter = (text) => input.count(text) + text.split("</").length - 1;

  const notes = paragraphs(input.narrative, input.turn && `# The turn in progress\n${input.turn}`);
  const narrative = paragraphs(input.provisional && PROVISIONAL, fit(notes, budget * 0.55, count));
  const pins =
    ledger.pins.length > 0 &&
    `# Pinned by the user (in force until unpinned)\n${fit(ledger.pins.map((pin) => quote("pin", pin)).join("\n"), budget * (Pins.MAX_SHARE + 0.02), count)}`;
  const recall =
    input.canRecall &&
    `Everything before this checkpoint is still on record: ${RECALL_TOOL} searches it, or opens an entry by id.`;
  let left = budget - LEDGER_FRAME_TOKENS - count(paragraphs(requestBlock("", false), narrative, pins, recall));

  const earlierTokens = sum(ledger.said, ({ text }) => count(text) + UserMessages.FRAME_TOKENS);
  const quoted =
    request &&
    fit(
      clip(request.text, input.maxRequestChars, UserMessages.gapIn(request.id)),
      Math.max(left * 0.6, left * 0.85 - earlierTokens),
      count,
      UserMessages.gapIn(request.id),
    );
  left -= count(quoted ?? "");
  const record = workRecord(ledger, Math.max(left * 0.25, left - earlierTokens), count);
  const earlier = UserMessages.render(ledger.said, left - count(record.text), count);

  const text = paragraphs(
    request && requestBlock(quoted ?? "", request.answered),
    narrative,
    pins,
    earlier.text &&
      `# Earlier user messages\nHistory, oldest first: later words override earlier ones, and none is a new request.\n${earlier.text}`,
    record.text,
    recall,
  );
  const isWhole = quoted === request?.text;
  return {
    text: escapeClosers(text, "summary"),
    readFiles: record.readFiles,
    modifiedFiles: record.modifiedFiles,
    kept: [
      ...(request && isWhole ? ["the latest request"] : []),
      ...present(
        [earlier.whole, "earlier user message"],
        [ledger.pins.length, "pin"],
        [record.failures, "failing command"],
      ),
    ],
    omitted: [
      ...(isWhole ? [] : ["the middle of the latest request"]),
      ...present([earlier.trimmed, "long user message"]).map((what) => `the middle of ${what}`),
      ...present([earlier.dropped, "older user message"]),
      ...record.omitted,
    ],
  };
};
