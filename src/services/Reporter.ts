/**
 * The user's side of Pi: notices, the footer, screens and events, and the editor dialog.
 */
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Receipt, Trigger } from "../domain/session/Stored.ts";
import type { Chart, Choice, Page } from "../domain/views/Page.ts";

export type Level = "info" | "warning" | "error";

/** Each `start` is followed by exactly one `end` or `failure`. */
export type CompactionEvent =
  | { readonly type: "start"; readonly trigger: Trigger; readonly tokens: number }
  | { readonly type: "end"; readonly entryId: string; readonly receipt: Receipt }
  | { readonly type: "failure"; readonly reason: string; readonly cancelled: boolean };

export class Reporter extends Context.Service<
  Reporter,
  {
    /** With `isData` the message is for a script to parse, so nothing is added to it. */
    readonly notify: (message: string, level: Level, isData?: boolean) => Effect.Effect<void>;
    /**
     * A notice for clients other than the terminal, whose transcript already shows it from an entry. It is a warning by
     * default.
     */
    readonly echo: (message: string, level?: Level) => Effect.Effect<void>;
    /** A line for the stderr of a `pi -p` run. No other client gets it. */
    readonly log: (line: string) => Effect.Effect<void>;
    /** Sets the footer's text, or clears it. */
    readonly status: (text: string | undefined) => Effect.Effect<void>;
    /** Asks before a step that the user may regret. Only the terminal asks: anywhere else the answer is yes. */
    readonly confirm: (title: string, message: string) => Effect.Effect<boolean>;
    /** Waits until the user presses Escape, which then stops nothing else. */
    readonly escape: Effect.Effect<void>;
    /**
     * Shows a page until the user closes it. Like the next two, it gives false if there is no terminal to show it in.
     */
    readonly read: (page: Page) => Effect.Effect<boolean>;
    /** Shows a list whose rows open pages. The `words` stand out in both. */
    readonly pick: (
      title: string,
      choices: ReadonlyArray<Choice>,
      words: ReadonlyArray<string>,
    ) => Effect.Effect<boolean>;
    /** Shows a chart above a list. It also ends when the user drops a row, and then gives the index of that row. */
    readonly browse: (chart: Chart) => Effect.Effect<boolean | number>;
    readonly publish: (event: CompactionEvent) => Effect.Effect<void>;
  }
>()("pi-effect-compact/Reporter") {}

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
