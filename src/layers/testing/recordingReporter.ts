/** The user's side of Pi, for tests: a reporter that records what it is told, and an editor that follows a script. */
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { type CompactionEvent, Editor, Reporter } from "../../services/Reporter.ts";

export interface RecordingReporter {
  readonly layer: Layer.Layer<Reporter>;
  readonly notices: ReadonlyArray<string>;
  readonly statuses: ReadonlyArray<string | undefined>;
  readonly events: ReadonlyArray<CompactionEvent>;
}

const into =
  <A>(list: Array<A>) =>
  (item: A): Effect.Effect<void> =>
    Effect.sync(() => void list.push(item));

/** A client with no terminal, whose user never presses Escape. `overrides` take the place of its members. */
export const recordingReporter = (overrides: Partial<Reporter["Service"]> = {}): RecordingReporter => {
  const notices: Array<string> = [];
  const statuses: Array<string | undefined> = [];
  const events: Array<CompactionEvent> = [];
  const layer = Layer.succeed(Reporter, {
    notify: into(notices),
    echo: into(notices),
    log: () => Effect.void,
    status: into(statuses),
    confirm: () => Effect.succeed(true),
    escape: Effect.never,
    read: () => Effect.succeed(false),
    pick: () => Effect.succeed(false),
    browse: () => Effect.succeed(false),
    publish: into(events),
    ...overrides,
  });
  return { layer, notices, statuses, events };
};

/** An editor in which the user makes `change`. Returning undefined cancels. */
export const scriptedEditor = (change: (text: string) => string | undefined = () => undefined): Layer.Layer<Editor> =>
  Layer.succeed(Editor, { isAvailable: true, edit: (_, text) => Effect.sync(() => change(text)) });
