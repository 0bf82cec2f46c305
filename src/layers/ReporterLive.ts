import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { NAME } from "../domain/Names.ts";
import { Reporter } from "../services/Reporter.ts";
import { notify } from "./notify.ts";
import { isScript } from "./script.ts";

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
      publish: ({ type, ...payload }) => Effect.sync(() => pi.events.emit(`${NAME}:${type}`, payload)),
    };
  });
