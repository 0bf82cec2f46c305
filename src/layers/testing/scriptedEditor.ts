import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Editor } from "../../services/Editor.ts";

/** An editor in which the user makes `change`. Returning undefined cancels. */
export const scriptedEditor = (change: (text: string) => string | undefined = () => undefined): Layer.Layer<Editor> =>
  Layer.succeed(Editor, { isAvailable: true, edit: (_, text) => Effect.sync(() => change(text)) });
