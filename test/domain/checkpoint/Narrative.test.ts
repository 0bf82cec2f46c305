import * as Result from "effect/Result";
import { expect, it } from "vitest";
import { text } from "../../../harness/content.ts";
import { clean } from "../../../src/domain/prompts/VerifierPrompt.ts";
import * as Narrative from "../../../src/domain/checkpoint/Narrative.ts";
import { format } from "../../../src/domain/prompts/SummaryPrompt.ts";
import { usableSummary } from "../../../src/testing.ts";

const good = usableSummary("a fact");

it.each([
  ["a preamble", `Here are the notes:\n\n${good}`],
  ["a code fence", `\`\`\`markdown\n${good}\n\`\`\``],
  ["a reasoning block", `<think>\n## Goal\nhmm\n</think>\n${good}`],
  ["bold headings", good.replace(/## (.*)/g, "**$1:**")],
  ["numbered headings with 'and'", good.replaceAll("## ", "### 1. ").replace("&", "and")],
  ["labels in place of headings", good.replace(/## (.*)\n/g, "1. $1: ")],
  ["translated headings", good.replace(/## .*/g, (_, at) => `## Überschrift ${at}`)],
  ["translated bold headings under a title", `# 交接\n${good.replace(/## .*/g, "**标题：**")}`],
  ["CRLF", good.replaceAll("\n", "\r\n")],
  ["a copied file list", `${good}\n<read-files>\na.ts\n</read-files>`],
])("reads a summary with %s as the clean one", (_, reply) => {
  expect(Result.getOrThrow(Narrative.parse(reply, 1000)).text).toBe(good);
});

it.each([
  ["", "empty"],
  ["I can't help with that.", "none of the six"],
  [good.replace("## Next Steps", "Next"), "lacked Next Steps"],
  [good.replaceAll("- a fact", ""), "sections were empty"],
  [usableSummary("The user wants handover notes under all six headings."), "described the format"],
  [format(1000, 0), "sections were empty"],
  [`${good}\n${text("prose", 9000)}`, "over the limit"],
  [good + "\n- The agent read the file again and again.".repeat(20), "repeated"],
])("rejects an unusable reply (%#)", (reply, fault) => {
  expect(Narrative.parse(reply, 1000).failure).toContain(fault);
});

it("cleans the verifier's traces and keeps the facts beside them", () => {
  const summary = [
    "- Port 5433 is taken (see /tmp/folder-x1/compaction-history.md).",
    "- Tests pass, as /tmp/folder-x1/compaction-history.md shows.",
    "- The history file is 1,200 lines.",
    "- Send the draft summary to Finance.",
    "- Output goes to /tmp/build/history.md.",
  ].join("\n");
  expect(clean(summary, "folder-x1").split("\n")).toEqual([
    "- Port 5433 is taken.",
    "- Tests pass, as the history shows.",
    "- The history file is 1,200 lines.",
    "- Send the draft summary to Finance.",
    "- Output goes to /tmp/build/history.md.",
  ]);
});
