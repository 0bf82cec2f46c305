import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import * as ContinuedAnswer from "../../domain/context/ContinuedAnswer.ts";
import { isQuiet } from "../../domain/policy/Observation.ts";
import * as Policy from "../../domain/policy/Policy.ts";
import { CompactionJob } from "../../services/CompactionJob.ts";
import { RunState } from "../../services/RunState.ts";
import { measureContext, type Situation } from "../decide/measureContext.ts";
import { observe } from "../decide/observe.ts";
import { staleness } from "../job/abandon.ts";

/** In mid-run, a summary can wait for Pi's question, and background work can begin with the next reply. */
const canWait = Effect.fnUntraced(function* (situation: Situation) {
  const jobs = yield* CompactionJob;
  const { job, outcome, pressure } = situation;
  if (outcome !== "working" || (job === "ready" && pressure === "early") || staleness(yield* jobs.state, situation))
    return false;
  const observed = yield* observe(situation, { moment: "turn" });
  const decision = Policy.decide(observed);
  return job === "ready" || job === "drafting" || job === "verifying"
    ? decision._tag === "Wait" && decision.reason === "left to Pi"
    : decision._tag === "Compact" && decision.waitFor === "nothing" && observed.piAsks !== "now";
});

/** `message_end`: whether the boundary after `message` could have anything to do. */
export const needsBoundary = Effect.fnUntraced(function* (message: AgentMessage) {
  const run = yield* RunState;
  const { unsaved } = yield* run.current;
  if (unsaved.length > 0) return true;
  const situation = yield* measureContext([{ type: "message", message }]);
  const { size, snapshot } = situation;
  // Pi's own list of messages takes in a compaction that Pi did not write only at a boundary that has a listener.
  const replies = size.items.filter((item) => item.message.role === "assistant" && !item.carried).length;
  if (size.previous && replies <= 1) return true;
  if (snapshot.headless && ContinuedAnswer.isContinuation(snapshot)) return true;
  return !isQuiet(situation) && !(yield* canWait(situation));
});
