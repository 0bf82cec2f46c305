/** What the policy is told. */
import type { Budget, Mode } from "../context/Budget.ts";
import type { Config } from "../settings/Config.ts";
import type { Attempts } from "./Attempts.ts";
import type { ReplyOutcome } from "./ReplyOutcome.ts";
import type { Plan } from "../context/CutPoint.ts";
import type { Thrift } from "./Thrift.ts";

/** Before a request, after a turn, before the run settles, or when Pi asks for a compaction for that reason. */
export type Moment = "request" | "turn" | "settle" | "manual" | "threshold" | "overflow";

/** The context's size and limits now. It reads no compacted history, so it is cheap enough for every turn. */
export interface Measurement {
  readonly config: Config;
  readonly mode: Mode;
  readonly budget: Budget;
  readonly used: number;
  readonly worst: number;
  readonly outcome: ReplyOutcome;
  /** `delegated`: Pi will write the summary once the run has stopped. */
  readonly job: "none" | "drafting" | "verifying" | "ready" | "delegated";
  /** `/compaction now` is waiting for a boundary. */
  readonly requested: boolean;
  /** Some message must be shortened for the next request to fit. */
  readonly mustShorten: boolean;
  /** Old context has cost enough to make an early compaction pay. */
  readonly pays: boolean;
  /** The start point is reached, but the bill is still small beside the price of a compaction. */
  readonly thrift?: Thrift | undefined;
  /** A batch of old tool results is due to be trimmed. */
  readonly mustTrim: boolean;
  /** The latest compaction is pending, and the next boundary must save it. */
  readonly mustSave: boolean;
  /** The model has been told to compact in this cycle. */
  readonly instructed: boolean;
}

/** A measurement, and what must be folded from the whole branch or asked of Pi before acting on it. */
export interface Observation extends Measurement {
  readonly moment: Moment;
  readonly attempts: Attempts;
  readonly plan: Plan | undefined;
  /** The agent is already waiting for the job, so all of it is worth having. */
  readonly awaited: boolean;
  /** The fallback chain has already been run at this boundary. */
  readonly attempted: boolean;
  /** The server has shown a smaller window than the declared one, so a lower output limit alone may make a request fit. */
  readonly isNarrowed: boolean;
  readonly pendingInput: boolean;
  /** No further request follows unless something is added. */
  readonly stopping: boolean;
  readonly headless: boolean;
  /** Pi's own compaction would find something to summarize. */
  readonly piCanCut: boolean;
  /** When Pi will ask for a compaction: before the next request, while a reply still has room, or not in time. */
  readonly piAsks: "now" | "in time" | "too late";
  /** A run is under way, and the provider's count tells when Pi will ask. */
  readonly canWaitForPi: boolean;
  /** The last request was refused for its size, and neither it nor its output limit has become smaller since. */
  readonly wouldRepeat: boolean;
  /** The request declares the `compact` tool. */
  readonly toolDeclared: boolean;
}
