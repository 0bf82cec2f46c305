import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";

/** Pi's editor dialog. */
export class Editor extends Context.Service<
  Editor,
  {
    /** False in print and JSON mode. */
    readonly isAvailable: boolean;
    /** The text as the user left it, or undefined if they cancelled. */
    readonly edit: (title: string, text: string) => Effect.Effect<string | undefined>;
  }
>()("pi-effect-compact/Editor") {}
