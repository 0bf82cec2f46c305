import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { matchesKey, type TUI } from "@earendil-works/pi-tui";
import { NAME } from "../domain/Names.ts";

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

/** Calls `stop` for an Escape that Pi has no use for. While the agent works, Pi's own abort tells of it. */
export const onSpareEscape = (ctx: ExtensionContext, stop: () => void): void =>
  void ctx.ui.onTerminalInput(
    (data) => void (matchesKey(data, "escape") && ctx.isIdle() && isAtEmptyPrompt(ctx) && stop()),
  );
