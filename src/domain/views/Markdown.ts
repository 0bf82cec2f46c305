/**
 * Exports a checkpoint as a Markdown document for a person or another agent. The state of the work and the pins come
 * first, and then the history.
 *
 * A Markdown viewer would hide the checkpoint's tags and format the quoted text, so the user's text and all output
 * become code blocks. Text that a model wrote stays Markdown, with HTML and images escaped.
 */
import type { Parts } from "../checkpoint/Checkpoint.ts";
import * as Format from "../Format.ts";
import { paragraphs } from "../Text.ts";

const INTRODUCTION =
  "An export of a Pi coding session. A model wrote the notes, and the messages are quoted word for word. Ids refer to entries of that session.";

/** What `Text.quote` writes. The text cannot close its own tag, so the first closing tag is the end. */
const QUOTED = /^<([a-z-]+)((?: [^\n]*)?)>\n([^]*?)\n<\/\1>$/gm;

/** Who speaks in each tag. The text of a tag that is not among `PROSE` is shown as it is. */
const LABELS: Readonly<Record<string, string>> = {
  "user-message": "User",
  "user-answer": "User",
  you: "Agent",
  "your-question": "Agent",
  shell: "The user's command",
  "extension-message": "Extension",
  skill: "Skill",
  todos: "The agent's to-do list",
  episode: "Notes",
  "modified-files": "Changed files",
};
const PROSE = new Set(["you", "your-question", "episode"]);

const codeBlock = (text: string): string => {
  const longest = (text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}text\n${text}\n${fence}`;
};

/** A model's Markdown, with its headings below the document's own and each of its code blocks closed. */
const prose = (text: string): string => {
  let fence: string | undefined;
  const lines = text.split(/\r\n?|\n/).map((line) => {
    const [, marks, rest = ""] = /^ {0,3}(`{3,}(?!.*`)|~{3,})(.*)/.exec(line) ?? [];
    const isCode = fence !== undefined || marks !== undefined;
    if (fence === undefined) fence = marks;
    else if (marks?.startsWith(fence) && !rest.trim()) fence = undefined;
    if (isCode) return line;
    return line
      .replace(/^#{1,2} /, "### ")
      .replace(/\\.|(?<!`)(`+)(?!`).{1,500}?(?<!`)\1(?!`)|<|!(?=\[)/g, (found) =>
        found.length > 1 ? found : `\\${found}`,
      );
  });
  return [...lines, ...(fence ? [fence] : [])].join("\n");
};

const plain = (text: string): string => Format.brief(text, 200).replace(/[\\`*_[\]<>#!]/g, "\\$&");

const quotation = (tag: string, attributes: string, escaped: string): string => {
  const text = escaped.replace(new RegExp(`<\\\\/(?=\\s*${tag}\\s*>)`, "gi"), "</");
  const about = [...attributes.matchAll(/ (\w+)="([^"]*)"/g)]
    .filter(([, key]) => key !== "note")
    .map(([, key, value = ""]) => plain(key === "images" || key === "times" ? `${key}: ${value}` : value));
  const label = LABELS[tag] && `**${LABELS[tag]}**${about.length > 0 ? ` (${about.join(", ")})` : ""}`;
  return paragraphs(label, PROSE.has(tag) ? prose(text).replace(/^/gm, "> ") : codeBlock(text));
};

/** A part under `title`, without the heading and the line of advice that are meant for the agent. */
const section = (title: string, part: string): string | false => {
  const pieces = part.replace(/^# .*\n(?:[^<\n].*\n)?/, "").split(QUOTED);
  const blocks = pieces.map((piece, at) => {
    if (at % 4 === 0) return piece.trim() && codeBlock(piece.trim());
    return at % 4 === 1 && quotation(piece, pieces[at + 1] ?? "", pieces[at + 2] ?? "");
  });
  return part !== "" && paragraphs(`## ${title}`, ...blocks);
};

export const of = (parts: Parts, project: string, day: string): string =>
  `${paragraphs(
    `# ${plain(project)}: where the work stood on ${day}`,
    INTRODUCTION,
    parts.state && `## Where the work stands\n\n${prose(parts.state)}`,
    section("Pinned by the user", parts.pins),
    section("The latest request", parts.request),
    section("What was done and decided", parts.episodes),
    section("The conversation", parts.conversation),
    ...parts.lists.split(/\n\n(?=# )/).map((list) => section(/^# (.*)/.exec(list)?.[1] ?? "", list)),
  )}\n`;
