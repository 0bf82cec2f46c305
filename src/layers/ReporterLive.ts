/**
 * Shows notices, screens and dialogs in whichever client Pi has: the terminal, RPC, or the stderr of a headless run.
 */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { NAME } from "../domain/Names.ts";
import { Editor, Reporter } from "../services/Reporter.ts";
import { commandState, isScript, notify } from "./piHost.ts";
import type * as Screens from "./screens.ts";

/** Screens are overlays, which know their exact height. A component in the editor's place shares it with widgets. */
const WHOLE_SCREEN = { overlay: true, overlayOptions: { width: "100%", maxHeight: "100%" } } as const;

/** Shows a screen as an overlay that fills the terminal. The screens themselves are loaded on first use. */
const show = <A = never>(
  ctx: ExtensionContext,
  make: (screens: typeof Screens, host: Screens.Host, done: (result: A) => void) => Component,
): Effect.Effect<A | boolean> =>
  Effect.promise(async (signal) => {
    if (ctx.mode !== "tui") return false;
    const screens = await import("./screens.ts");
    if (signal.aborted) return true;
    return ctx.ui.custom<A | true>((tui, theme, keys, done) => {
      const close = (): void => done(true);
      signal.addEventListener("abort", close);
      return {
        ...make(screens, { tui, theme, keys, close }, done),
        // A dialog that opens meanwhile takes the keyboard. Left under the overlay, it would be answered unseen.
        set focused(isFocused: boolean) {
          if (!isFocused) queueMicrotask(close);
        },
      };
    }, WHOLE_SCREEN);
  });

export const ReporterLive = (pi: ExtensionAPI, ctx: ExtensionContext): Layer.Layer<Reporter> =>
  Layer.sync(Reporter, () => {
    let shown: string | undefined;
    return {
      notify: (message, level, isData) => Effect.sync(() => notify(ctx, message, level, isData)),
      echo: (message, level = "warning") =>
        Effect.sync(() => (ctx.mode === "tui" ? undefined : notify(ctx, message, level))),
      log: (line) => Effect.sync(() => (isScript(ctx) ? notify(ctx, line, "info") : undefined)),
      status: (text) =>
        Effect.sync(() => {
          if (text !== shown)
            ctx.ui.setStatus(NAME, text && ctx.mode === "tui" ? ctx.ui.theme.fg("muted", text) : text);
          shown = text;
        }),
      confirm: (title, message) =>
        ctx.mode === "tui"
          ? Effect.promise((signal) => ctx.ui.confirm(title, message, { signal }))
          : Effect.succeed(true),
      escape: Effect.callback((resume) => {
        const { onEscape } = commandState(ctx);
        const wake = (): void => {
          onEscape.delete(wake);
          resume(Effect.void);
        };
        onEscape.add(wake);
        return Effect.sync(() => onEscape.delete(wake));
      }),
      read: (page) => show(ctx, ({ reader }, host) => reader(host, page)),
      pick: (title, choices, words) => show(ctx, ({ picker }, host) => picker(host, title, choices, words)),
      browse: (chart) => show<number>(ctx, ({ browser }, host, drop) => browser(host, chart, drop)),
      publish: ({ type, ...payload }) => Effect.sync(() => pi.events.emit(`${NAME}:${type}`, payload)),
    };
  });

export const EditorLive = (ctx: ExtensionContext): Layer.Layer<Editor> =>
  Layer.succeed(Editor, {
    isAvailable: ctx.hasUI,
    edit: (title, text) => Effect.promise(() => ctx.ui.editor(title, text)),
  });
