import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Editor } from "../services/Editor.ts";

export const EditorLive = (ctx: ExtensionContext): Layer.Layer<Editor> =>
  Layer.succeed(Editor, {
    isAvailable: ctx.hasUI,
    edit: (title, text) => Effect.promise(() => ctx.ui.editor(title, text)),
  });
