/**
 * A `Snapshot` is all that the domain knows of Pi: the model, Pi's settings and the session's entries at one instant.
 */
import type { ModelThinkingLevel, ProviderResponse } from "@earendil-works/pi-ai";
import type { ProjectedSessionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Model } from "./Models.ts";

/** Pi's own compaction settings, for the current model. */
export interface PiSettings {
  readonly autoCompact: boolean;
  readonly reserveTokens: number;
  readonly keepRecentTokens: number;
  /** How many times Pi sends a request again after an error that may pass. */
  readonly retries: number;
  /** Pi's `httpIdleTimeoutMs`. */
  readonly idleTimeoutMs: number;
}

/** The session at one instant. */
export interface Snapshot {
  readonly model: Model;
  /** A virtual model is selected. `model` answered last, and the next request may go to another. */
  readonly isRouted?: boolean;
  readonly thinking: ModelThinkingLevel;
  readonly systemPrompt: string;
  readonly pi: PiSettings;
  /** How long the provider keeps a prompt cached, if Pi knows. */
  readonly cacheMs: number | undefined;
  /** Whether this Pi lets the extension write and announce a compaction. If not, it can only answer Pi's own. */
  readonly canCommit: boolean;
  /** Another extension takes text out of the agent's payloads. */
  readonly isRedacted: boolean;
  /** The working folder. */
  readonly cwd: string;
  /** The status and headers with which the provider answered the agent's latest request, if Pi saw them. */
  readonly lastResponse: ProviderResponse | undefined;
  /** Print or JSON mode: Pi exits when the run ends. */
  readonly headless: boolean;
  /** The latest compaction, then every entry that is still in context. */
  readonly context: ReadonlyArray<ProjectedSessionEntry>;
  /** Every entry from the root. Its cost grows with compacted history, so an ordinary turn never calls it. */
  readonly branch: () => ReadonlyArray<SessionEntry>;
}

/** Starts the id of an entry that is not saved yet. Pi will give it another, so nothing may refer to it. */
export const UNSAVED = "unsaved:";
