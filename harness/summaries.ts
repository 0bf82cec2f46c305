/** What the scripted model writes in a replay: as long as a capable model's summary, but with no facts. */
import { text } from "./content.ts";
import { notes, type Script } from "./provider.ts";

const FILLER = "- Filler: ";

/** About 2,000 tokens, half of them under Progress, and different each time so that no cache holds it. */
export const scriptedSummary = (seed: number): string => {
  const [progress, context] = [0, 1].map((half) => text("prose", 4600, 2 * seed + half).replace(/^/gm, FILLER));
  return `${notes("scripted").replace("## Progress\n", `## Progress\n${progress}\n`)}\n${context}`;
};

/** Looks twice, then submits. */
export const scriptedVerifier: Script = ({ turns }, index) => {
  const looks = turns.filter(({ answers }) => answers?.startsWith("look_")).length;
  const pattern = ["error", "function"][looks];
  return pattern
    ? { calls: [["grep", { pattern }, `look_${index}`]] }
    : { calls: [["write_summary", { summary: scriptedSummary(1e6 + index) }]] };
};

/** A checkpoint with each stretch of filler folded into one line. */
export const withoutFiller = (checkpoint: string): string =>
  checkpoint
    .split("\n")
    .filter((line, at, lines) => !(line.startsWith(FILLER) && lines[at - 1]?.startsWith(FILLER)))
    .map((line) => (line.startsWith(FILLER) ? "- (a real model's notes go here)" : line))
    .join("\n");
