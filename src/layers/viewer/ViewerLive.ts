/** Shows each screen as an overlay that fills the terminal. The screens themselves are loaded on first use. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Viewer } from "../../services/Viewer.ts";
import type * as Screens from "./screens.ts";

/** An overlay is told its exact height, which a component in the editor's place has to share with widgets. */
const WHOLE_SCREEN = { overlay: true, overlayOptions: { width: "100%", maxHeight: "100%" } } as const;

export const ViewerLive = (ctx: ExtensionContext): Layer.Layer<never> => {
  const show = <A = never>(
    make: (screens: typeof Screens, host: Screens.Host, done: (result: A) => void) => Component,
  ): Effect.Effect<A | true> =>
    Effect.promise(async (signal) => {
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
  return ctx.mode === "tui"
    ? Layer.succeed(Viewer, {
        read: (page) => show(({ reader }, host) => reader(host, page)),
        pick: (title, choices, words) => show(({ picker }, host) => picker(host, title, choices, words)),
        browse: (chart) => show<number>(({ browser }, host, drop) => browser(host, chart, drop)),
      })
    : Layer.empty;
};
