/**
 * How the fallback chain reports its stage, cost and warnings. The job provides a listener that records them. Nobody
 * has to listen, so the default ignores everything.
 */
import type { Usage } from "@earendil-works/pi-ai";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type { Summary, Writer } from "../domain/prompts/Summary.ts";
import type { Model } from "../domain/session/Models.ts";

/** Each report is made as it happens, so that an interruption loses none of them. */
export interface Listener {
  readonly stage: (stage: string) => Effect.Effect<void>;
  /** Once for each request that ended. */
  readonly spent: (usage: Usage | undefined, model?: Model) => Effect.Effect<void>;
  /** A request failed for this reason, and will go again. */
  readonly retrying?: (reason: string) => Effect.Effect<void>;
  readonly warn: (warning: string) => Effect.Effect<void>;
  /** A summary that can be committed if there is no time for a better one. */
  readonly drafted: (summary: Summary) => Effect.Effect<void>;
  /** A provider named a smaller window than the declared one, or a cache-sharing request hit or missed. */
  readonly learnt: (writer: Writer) => Effect.Effect<void>;
}

const ignore = (): Effect.Effect<void> => Effect.void;

export const Progress: Context.Reference<Listener> = Context.Reference<Listener>("pi-effect-compact/Progress", {
  defaultValue: () => ({ stage: ignore, spent: ignore, warn: ignore, drafted: ignore, learnt: ignore }),
});
