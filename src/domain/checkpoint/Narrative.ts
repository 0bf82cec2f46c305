/** The model's part of the checkpoint, and the structural check that keeps a bad reply from being saved. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import * as Result from "effect/Result";
import { callsOf, textOf } from "../session/Messages.ts";
import { cautious, sum } from "../context/Tokens.ts";

/** Each section, and what the model is asked to put in it. */
export const SECTIONS: Readonly<Record<string, string>> = {
  Goal: "what the user wants achieved, newest aim first",
  "Constraints & Preferences": "rules and wishes that still hold",
  Progress: "what is done, what is half done and what is blocked",
  "Key Decisions": "choices made and approaches ruled out, each with its reason",
  "Next Steps": "what remains, in order",
  "Critical Context": "exact paths, names, commands, values and error text that the work needs",
};

export const TURN_SECTION = "Current Turn";

export interface Narrative {
  readonly text: string;
  /** Where the work on the latest request stands, if the cut falls inside that work. */
  readonly turn?: string | undefined;
}

const letters = (text: string): string =>
  text
    .toLowerCase()
    .replaceAll("&", "and")
    .replace(/[^\p{L}]/gu, "");

const HEADINGS = new Map([...Object.keys(SECTIONS), TURN_SECTION].map((name) => [letters(name), name]));
const MAX_HEADING_CHARS = 60;
const count = cautious(1);

/** The section that `line` opens, however the model dressed it: `### 1. Goal`, `**Goal:**`, `## GOAL`. */
const headingOf = (line: string): string | undefined =>
  line.length < MAX_HEADING_CHARS && /^(?:#|\*\*|\d\. ?\*\*)/.test(line) ? HEADINGS.get(letters(line)) : undefined;

/** Small models write `1. Goal: text` or `**Goal:** text`. This gives such a heading a line of its own. */
const withHeadingLines = (text: string): string =>
  /^#+ *Goal *$/im.test(text)
    ? text
    : text.replace(/^[\d.#* ]{0,8}([a-z &]{4,30})\**:\** */gim, (label, name: string) =>
        HEADINGS.has(letters(name)) ? `## ${name}\n` : label,
      );

/** Drops what some servers leave around the answer: a reasoning block before it, or a code fence. */
const unwrap = (reply: string): string => {
  const text = (/^\s*<think>/.test(reply) ? reply.slice(reply.indexOf("</think>") + "</think>".length) : reply).trim();
  return /^```\w*\n/.test(text) && text.endsWith("```") ? text.slice(text.indexOf("\n") + 1, -3).trim() : text;
};

/** The ledger writes these lists, so a copy in the narrative could only go stale. */
export const withoutFileLists = (text: string): string =>
  text.replace(/^<(read|modified)-files>\n[^<]*<\/\1-files>$/gm, "").trim();

const isLooping = (text: string): boolean => {
  const lines = text
    .split(/\n|(?<=\.) /)
    .map((line) => line.replace(/^[\s\d.*-]+/, ""))
    .filter((line) => line.length > 20);
  return lines.length >= 12 && new Set(lines).size < lines.length / 3;
};

/** A small model can fill the sections with a description of its instructions. One such phrase may be chance. */
const isEcho = (text: string): boolean =>
  [/handover note/i, /six (?:markdown )?headings/i, /short bullets/i].filter((phrase) => phrase.test(text)).length > 1;

/** The text of a reply that ran to its end, or what is wrong with it. */
export const finished = (reply: AssistantMessage): Result.Result<string, string> => {
  if (callsOf(reply).length > 0) return Result.fail("it was a tool call");
  return reply.stopReason === "stop"
    ? Result.succeed(textOf(reply))
    : Result.fail("it was cut off at the output limit");
};

const checked = (text: string, maxTokens: number): Result.Result<string, string> => {
  if (count(text) > maxTokens) return Result.fail(`it took ${count(text)} tokens, over the limit of ${maxTokens}`);
  if (isEcho(text)) return Result.fail("it described the format instead of the work");
  return isLooping(text) ? Result.fail("it repeated the same lines") : Result.succeed(text);
};

/** A usable narrative has all six sections, says something in them, and fits `maxTokens`. Headings come out uniform. */
export const parse = (reply: string, maxTokens: number): Result.Result<Narrative, string> => {
  const sections = new Map<string, Array<string>>();
  let current: Array<string> = [];
  for (const line of withHeadingLines(withoutFileLists(unwrap(reply))).split(/\r?\n/)) {
    const name = headingOf(line);
    if (name !== undefined && !sections.has(name)) sections.set(name, (current = []));
    else current.push(line);
  }
  const body = (name: string): string => (sections.get(name) ?? []).join("\n").trim();
  const names = Object.keys(SECTIONS);
  const missing = names.filter((name) => !sections.has(name));
  if (reply.trim() === "") return Result.fail("it was empty");
  if (missing.length > 0) {
    return Result.fail(
      missing.length === names.length ? "it had none of the six sections" : `it lacked ${missing.join(", ")}`,
    );
  }
  const isFilled = (name: string): boolean =>
    /[\p{L}\p{N}]/u.test(
      body(name)
        .toLowerCase()
        .replace(SECTIONS[name] ?? "", ""),
    );
  if (sum(names, (name) => Number(isFilled(name))) < names.length / 2)
    return Result.fail("most of its sections were empty");

  const text = names.map((name) => `## ${name}\n${body(name)}`).join("\n\n");
  const turn = body(TURN_SECTION) || undefined;
  return Result.map(checked(`${text}\n${turn ?? ""}`, maxTokens), () => ({ text, turn }));
};

/** A usable turn checkpoint has a list or headings, which a refusal has not. Its headings nest under its own. */
export const parseTurn = (reply: string, maxTokens: number): Result.Result<string, string> => {
  const text = withoutFileLists(unwrap(reply)).replace(/^#{1,2} /gm, "### ");
  return /^(?:#|[-*] |\d+\. )/m.test(text) ? checked(text, maxTokens) : Result.fail("it was not a list");
};
