/**
 * The parts of the terminal that load with Pi: how this extension's entries are drawn, and the Escape key.
 */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Box, matchesKey, Text, type TUI } from "@earendil-works/pi-tui";
import * as Format from "../domain/Format.ts";
import { EntryType, NAME } from "../domain/Names.ts";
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

/** Pi hands its screen only to a widget, so one is set and removed at once. */
const screenOf = (ctx: ExtensionContext): TUI | undefined => {
  let screen: TUI | undefined;
  ctx.ui.setWidget(NAME, (tui) => ((screen = tui), { render: () => [], invalidate: () => {} }));
  ctx.ui.setWidget(NAME, undefined);
  return screen;
};

/** Whether an empty prompt has the keyboard, with no menu, dialog or completion list for Escape to close. */
const isAtEmptyPrompt = (ctx: ExtensionContext): boolean => {
  const screen = screenOf(ctx);
  const focused = screen as
    | { getFocusedComponent?: () => { isShowingAutocomplete?: () => boolean } | null }
    | undefined;
  return (
    focused?.getFocusedComponent?.()?.isShowingAutocomplete?.() === false &&
    !screen?.hasOverlay() &&
    ctx.ui.getEditorText() === ""
  );
};

/**
 * Calls `stop` for an Escape that Pi has no use for. While the agent works, Escape aborts the run instead, and
 * `afterRun` learns of it that way.
 */
export const onSpareEscape = (ctx: ExtensionContext, stop: () => void): void =>
  void ctx.ui.onTerminalInput(
    (data) => void (matchesKey(data, "escape") && ctx.isIdle() && isAtEmptyPrompt(ctx) && stop()),
  );
