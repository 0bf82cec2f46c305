import * as Result from "effect/Result";
import { expect, it } from "vitest";
import { text } from "../../../harness/content.ts";
import { split } from "../../../src/domain/checkpoint/Narrative.ts";
import { format } from "../../../src/domain/prompts/SummaryPrompt.ts";
import * as SummaryReply from "../../../src/domain/prompts/SummaryReply.ts";
import { clean } from "../../../src/domain/prompts/VerifierPrompt.ts";
import { usableSummary } from "../../../src/testing.ts";

const good = usableSummary("a fact");
const draft = usableSummary("a musing");
const translated = (notes) => notes.replace(/## .*/g, (_, at) => `## Überschrift ${at}`);

it.each([
  ["a preamble", `Here are the notes:\n\n${good}`],
  ["a code fence", `\`\`\`markdown\n${good}\n\`\`\``],
  ["a reasoning block", `<think>\n## Goal\nhmm\n</think>\n${good}`],
  ["a whole draft before a lone closing tag", `${draft}\n</think>\n\n${good}`],
  ["a closing tag on the line of the first heading", `${draft} </thinking>${good}`],
  ["a translated draft before a lone closing tag", `${translated(draft)}[/THINK]\n${translated(good)}`],
  ["reasoning after it", `${good}\n<think>\nWas that right?\n</think>`],
  ["nothing outside the reasoning block", `<think>\n${good}\n</think>`],
  ["an untagged draft", `${draft}\nNo, again.\n${good}`],
  ["translated headings under a title of their level", `## Übergabe\n\n${translated(good)}`],
  ["bold headings", good.replace(/## (.*)/g, "**$1:**")],
  ["numbered headings with 'and'", good.replaceAll("## ", "### 1. ").replace("&", "and")],
  ["labels in place of headings", good.replace(/## (.*)\n/g, "1. $1: ")],
  ["translated headings", translated(good)],
  ["translated bold headings under a title", `# 交接\n${good.replace(/## .*/g, "**标题：**")}`],
  ["CRLF", good.replaceAll("\n", "\r\n")],
  ["a copied file list", `${good}\n<read-files>\na.ts\n</read-files>`],
])("reads a summary with %s as the clean one", (_, reply) => {
  expect(Result.getOrThrow(SummaryReply.parse(reply, 1000)).text).toBe(good);
});

it("keeps a reasoning tag that the notes only mention", () => {
  const notes = usableSummary("The parser drops <think>…</think> blocks, `</think>` and a lone </think>");
  expect(SummaryReply.parse(notes, 1000).success.text).toBe(notes);
});

it("keeps an extra heading as a sub-heading", () => {
  const { text: notes } = SummaryReply.parse(`${good}\n## Open questions\n- Which port?`, 1000).success;
  expect(notes).toBe(`${good}\n### Open questions\n- Which port?`);
});

it("keeps translated headings above their text if one is extra, since it could be any of them", () => {
  const parts = ["目标", "背景", "约束", "进展", "关键决策", "后续步骤", "上下文"].map(
    (name) => `## ${name}\n- ${name}。`,
  );
  const { state, episode } = split(SummaryReply.parse(parts.join("\n"), 1000).success.text);
  for (const part of parts) expect(state + episode).toContain(`#${part}`);
});

it("does not take a sub-heading for the section of that name", () => {
  const notes = good.replace("## Progress\n", "$&### Next steps\n- An old plan.\n");
  const { state, episode } = split(SummaryReply.parse(notes, 1000).success.text);
  expect([state, episode].map((part) => part.includes("An old plan."))).toEqual([false, true]);
  expect(state).toContain("## Next Steps\n- a fact");
});

it("reads the reasoning field only if the reply has no text", () => {
  const thinking = { type: "thinking", thinking: draft };
  const read = (words) =>
    SummaryReply.finished({
      role: "assistant",
      stopReason: "stop",
      content: [thinking, { type: "text", text: words }],
    });
  expect([read("\n").success, read(good).success]).toEqual([draft, good]);
});

it.each([
  ["", "empty"],
  [`${draft}\n</think>\nI can't help with that.`, "none of the six"],
  ["I can't help with that.", "none of the six"],
  [good.replace("## Next Steps", "Next"), "lacked Next Steps"],
  [good.replaceAll("- a fact", ""), "sections were empty"],
  [usableSummary("The user wants handover notes under all six headings."), "described the format"],
  [format(1000, 0), "sections were empty"],
  [`${good}\n${text("prose", 9000)}`, "over the limit"],
  [good + "\n- The agent read the file again and again.".repeat(20), "repeated"],
])("rejects an unusable reply (%#)", (reply, fault) => {
  expect(SummaryReply.parse(reply, 1000).failure).toContain(fault);
});

it("cleans the verifier's traces and keeps the facts beside them", () => {
  const summary = [
    "- Port 5433 is taken (see compaction-history.md).",
    "- Tests pass, as compaction-history.md shows.",
    "- The history file is 1,200 lines.",
    "- Send the draft summary to Finance.",
    "- Output goes to /tmp/build/history.md.",
  ].join("\n");
  expect(clean(summary).split("\n")).toEqual([
    "- Port 5433 is taken.",
    "- Tests pass, as the history shows.",
    "- The history file is 1,200 lines.",
    "- Send the draft summary to Finance.",
    "- Output goes to /tmp/build/history.md.",
  ]);
});
