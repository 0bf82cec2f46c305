import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Secret } from "../domain/visibility/Secrets.ts";

/** Finds keys, tokens and passwords. */
export class SecretScanner extends Context.Service<
  SecretScanner,
  {
    /** Each distinct secret in `text`. */
    readonly find: (text: string) => Effect.Effect<ReadonlyArray<Secret>>;
  }
>()("pi-effect-compact/SecretScanner") {}
