/**
 * The settings. `Settings` reads them and saves to the user's file, and `SettingsFiles` chooses where a command's
 * change goes.
 */
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type * as Config from "../domain/settings/Config.ts";
import type { Overrides } from "../domain/settings/Config.ts";

/** `message` names the file, and the key and what was expected where there is one. */
export class SettingsError extends Data.TaggedError("SettingsError")<{ readonly message: string }> {}

export interface Loaded {
  /** Just `{ enabled: false }` while there is an `error`. */
  readonly file: Config.File;
  /**
   * The file that each top-level key came from. If a project's file is in force, nested keys are listed too, dotted.
   */
  readonly sources: Readonly<Record<string, string>>;
  /** What `file` was merged from, if a project's file is in force. */
  readonly scopes?: { readonly user: Config.File; readonly project: Config.File } | undefined;
  readonly warnings: ReadonlyArray<string>;
  readonly error?: string | undefined;
  /** A threshold that an older extension's file holds but has switched off. */
  readonly dormant?: Config.Threshold | undefined;
}

export class Settings extends Context.Service<
  Settings,
  {
    /** As last loaded. */
    readonly current: Effect.Effect<Loaded>;
    readonly reload: Effect.Effect<Loaded>;
    /**
     * Sets the value at `path` in the user's file, or removes it if undefined. It applies at once, and nothing else in
     * the file changes.
     */
    readonly save: (path: ReadonlyArray<string>, value: unknown) => Effect.Effect<void, SettingsError>;
  }
>()("pi-effect-compact/Settings") {}

export type SettingsScope = "user" | "project";

export interface Saved {
  /** The file that was written. */
  readonly path: string;
  /** The other file, if that still decides the key for this model. */
  readonly overriddenBy?: string;
}

export class SettingsFiles extends Context.Service<
  SettingsFiles,
  {
    /**
     * Sets `key` in the user's or the project's file, or removes it if `value` is undefined. If an entry of that file
     * sets the key for the model, the change goes there, since it would otherwise have no effect.
     */
    readonly set: <K extends keyof Overrides>(
      scope: SettingsScope,
      key: K,
      value: Overrides[K],
      modelKey: string,
    ) => Effect.Effect<Saved, SettingsError>;
  }
>()("pi-effect-compact/SettingsFiles") {}
