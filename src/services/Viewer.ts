import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type { Chart, Choice, Page } from "../domain/views/Page.ts";

/** Each lasts until the user closes it, and is false if there is no terminal to show it in. */
export interface Screens {
  readonly read: (page: Page) => Effect.Effect<boolean>;
  /** The `words` stand out in the list and in its pages. */
  readonly pick: (
    title: string,
    choices: ReadonlyArray<Choice>,
    words: ReadonlyArray<string>,
  ) => Effect.Effect<boolean>;
  /** It also ends when the user drops a row, and then gives the index of that row. */
  readonly browse: (chart: Chart) => Effect.Effect<boolean | number>;
}

/** The terminal's screens for reading. By default there are none, and a command answers in text. */
export const Viewer: Context.Reference<Screens> = Context.Reference<Screens>("pi-effect-compact/Viewer", {
  defaultValue: () => ({
    read: () => Effect.succeed(false),
    pick: () => Effect.succeed(false),
    browse: () => Effect.succeed(false),
  }),
});
