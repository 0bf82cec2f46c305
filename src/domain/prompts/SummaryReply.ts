/** Finds the notes in a model's reply, and checks their structure so that a bad reply is not saved. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import * as Result from "effect/Result";
import {
  join,
  nameOf,
  NAMES,
  type Narrative,
  SECTIONS,
  sectionsOf,
  withoutFileLists,
} from "../checkpoint/Narrative.ts";
import { blocksOf, callsOf, textOf } from "../session/Messages.ts";
import { cautious } from "../Tokens.ts";

const count = cautious(1);

const TAG = "(?:[a-z]{1,12}:)?(?:think|thinking|thought|reasoning|analysis)";
const OPENER = String.raw`(?:<${TAG}>|\[THINK\]|◁think▷)`;
const CLOSER = String.raw`(?:</${TAG}>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>)`;
/** A whole block of reasoning, which begins a line. */
const BLOCK = new RegExp(String.raw`^[ \t]*${OPENER}(?:(?!${OPENER})[^])*?${CLOSER}`, "gim");
/**
 * A closing tag with no opening tag, which some chat templates put in the prompt. A tag in the middle of a line is not
 * matched, since the notes may merely mention it.
 */
const LONE_CLOSER = new RegExp(String.raw`^[ \t]*${CLOSER}|(?<! )${CLOSER}[ \t]*$|${CLOSER}(?= ?(?:#|\*\*))`, "im");

/** The reply without its reasoning. If the reply is all reasoning, the notes are in there, so the reasoning is kept. */
const withoutReasoning = (reply: string): string => {
  const lastPart = (text: string): string | undefined => text.split(LONE_CLOSER).findLast((part) => part.trim());
  return (lastPart(reply.replace(BLOCK, "")) ?? lastPart(reply) ?? "").trim();
};

/** Reasoning with no tag can hold drafts, so the notes begin at the last Goal that all the sections follow. */
const lastVersion = (text: string): string => {
  const lines = text.split("\n");
  const seen = new Set<string | undefined>([undefined]);
  const start = lines.map(nameOf).findLastIndex((name) => seen.add(name).size > NAMES.length && name === NAMES[0]);
  return lines.slice(Math.max(0, start)).join("\n");
};

const withoutFence = (text: string): string =>
  /^```\w*\n/.test(text) && text.endsWith("```") ? text.slice(text.indexOf("\n") + 1, -3).trim() : text;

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

/**
 * The text of a reply that ran to its end, or what is wrong with the reply. If there is no text, the reasoning is used:
 * a server that never sees the closing tag sends the whole reply as reasoning.
 */
export const finished = (reply: AssistantMessage): Result.Result<string, string> => {
  if (callsOf(reply).length > 0) return Result.fail("it was a tool call");
  if (reply.stopReason !== "stop") return Result.fail("it was cut off at the output limit");
  const reasoning = blocksOf(reply).flatMap((block) => (block.type === "thinking" ? [block.thinking] : []));
  return Result.succeed(textOf(reply).trim() || reasoning.join("\n"));
};

/** A usable narrative has all six sections, says something in them, and fits `maxTokens`. Headings come out uniform. */
export const parse = (reply: string, maxTokens: number): Result.Result<Narrative, string> => {
  if (reply.trim() === "") return Result.fail("it was empty");
  const sections = sectionsOf(withoutFileLists(lastVersion(withoutFence(withoutReasoning(reply)))));
  const missing = NAMES.filter((name) => !sections.has(name));
  if (missing.length === NAMES.length) return Result.fail("it had none of the six sections");
  if (missing.length > 0) return Result.fail(`it lacked ${missing.join(", ")}`);
  const filled = [...sections].filter(([name, body]) => /[\p{L}\p{N}]/u.test(body.replace(SECTIONS[name] ?? "", "")));
  if (filled.length < NAMES.length / 2) return Result.fail("most of its sections were empty");

  const text = join(sections);
  if (count(text) > maxTokens) return Result.fail(`it took ${count(text)} tokens, over the limit of ${maxTokens}`);
  if (isEcho(text)) return Result.fail("it described the format instead of the work");
  return isLooping(text) ? Result.fail("it repeated the same lines") : Result.succeed({ text });
};
