/** Draws `docs/tui.svg` from the screen of the real Pi, run in tmux on the scripted model. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createAnsiSequenceParser, createColorPalette } from "ansi-sequence-parser";
import { FINAL, history, reading } from "../harness/content.ts";
import { notes } from "../harness/provider.ts";
import { ROOT } from "../harness/sandbox.ts";
import { startTui } from "../harness/tui.ts";

const COLUMNS = 80;
const [CELL, LINE, MARGIN] = [8.4, 18, 14];
const COMPACTIONS = 3;

const { files, agent } = reading(300, { chars: 8000, delayMs: 30 });
let [previous, compactions] = [0, 0];

await using tui = await startTui({
  columns: COLUMNS,
  rows: 60,
  window: 200_000,
  session: history(60_000),
  piSettings: { theme: "dark" },
  summarizer: () => ({ text: `${notes("Reviewing the billing service.")}\n- Invoices retry 5 times.` }),
  verifier: () => ({ calls: [["write_summary", { replace: [{ find: "5 times", with: "3 times" }] }]] }),
  files,
  // The task ends just after a compaction, so that its receipt is still on screen.
  agent: (exchange, index) => {
    compactions += Number(exchange.prompt < previous);
    previous = exchange.prompt;
    return compactions < COMPACTIONS ? agent(exchange, index) : { text: FINAL };
  },
});
await tui.enter("Read every file.");
await tui.sees(FINAL);
tui.press("C-o");
await tui.sees("Tool output: expanded");
await tui.enter("/compaction pin Staging is read-only.");
await tui.sees("Pin 1");
await tui.enter("/compaction status");
await tui.sees("status --all");

const plain = tui.screen().trimEnd().split("\n");
const receipt = plain.findLastIndex((line) => / Compacted (?:\S+ →|to) /.test(line));
if (receipt < 0) throw new Error(`No receipt is on screen:\n${plain.join("\n")}`);
const lines = tui.screen(true).split("\n");
const parser = createAnsiSequenceParser();
const palette = createColorPalette();
// Colours run on from line to line, so the lines above the picture are parsed too.
const rows = lines.map((line) => parser.parse(line)).slice(receipt, plain.length);

const texts = rows.flatMap((tokens, row) => {
  let column = 0;
  return tokens.flatMap(({ value, foreground }) => {
    const x = MARGIN + column * CELL;
    column += value.length;
    const content = value.trimEnd().replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    return content
      ? [
          `<text x="${x.toFixed(1)}" y="${MARGIN + (row + 0.8) * LINE}" fill="${foreground ? palette.value(foreground) : "#d4d4d4"}">${content}</text>`,
        ]
      : [];
  });
});
const size = `width="${Math.ceil(COLUMNS * CELL + 2 * MARGIN)}" height="${rows.length * LINE + 2 * MARGIN}"`;
writeFileSync(
  join(ROOT, "docs/tui.svg"),
  [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14" xml:space="preserve" style="white-space: pre">`,
    `<rect ${size} rx="6" fill="#16181d"/>`,
    ...texts,
    "</svg>\n",
  ].join("\n"),
);
