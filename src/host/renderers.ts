/** Draws this extension's entries in the transcript. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Box, Text } from "@earendil-works/pi-tui";
import * as Format from "../domain/Format.ts";
import { EntryType } from "../domain/Names.ts";
import type { Instruction, Receipt, Rescue } from "../domain/session/Stored.ts";
import * as ReceiptView from "../domain/views/ReceiptView.ts";

export const registerRenderers = (pi: ExtensionAPI): void => {
  pi.registerEntryRenderer<Receipt>(EntryType.receipt, ({ data }, { expanded, keyText }, theme) => {
    if (!data) return undefined;
    const paint: ReceiptView.Paint = (tone, text) => theme.fg(tone, text);
    const lines = expanded
      ? [...ReceiptView.brief(data, paint), ...ReceiptView.details(data, paint)]
      : ReceiptView.brief(data, paint, paint("dim", ` (${keyText("app.tools.expand")} for more)`));
    return new Text(lines.join("\n"), 1, 0);
  });

  pi.registerEntryRenderer<Rescue>(
    EntryType.rescue,
    ({ data }, _, theme) => data && new Text(theme.fg("warning", Format.printable(data.notice)), 1, 0),
  );

  pi.registerEntryRenderer<Instruction>(EntryType.instruction, ({ data }, { expanded, keyText }, theme) => {
    if (!data) return undefined;
    const box = new Box(1, 1, (text) => theme.bg("customMessageBg", text));
    const hint = expanded ? "" : ` (${keyText("app.tools.expand")} to expand)`;
    box.addChild(
      new Text(
        theme.fg("customMessageLabel", theme.bold("[Compaction required]")) +
          theme.fg("muted", ` at ${Format.tokens(data.tokens)} tokens${hint}`),
        0,
        0,
      ),
    );
    if (expanded)
      box.addChild(
        new Text(theme.fg("customMessageText", Format.printable(data.text.slice(data.text.indexOf("\n") + 1))), 0, 0),
      );
    return box;
  });
};
