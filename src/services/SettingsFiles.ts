import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Overrides } from "../domain/settings/Config.ts";
import type { SettingsError } from "./Settings.ts";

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
