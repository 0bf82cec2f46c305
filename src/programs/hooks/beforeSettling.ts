import type { BoundaryResult, SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as ContinuedAnswer from "../../domain/context/ContinuedAnswer.ts";
import { lastReply } from "../../domain/policy/ReplyOutcome.ts";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import type { Snapshot } from "../../domain/session/Snapshot.ts";
import type { AllServices } from "../../services/AllServices.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { decideNow, explainWait } from "../decide/decide.ts";
import { answerTo, continuation } from "../tools/compact.ts";
import type { Boundary } from "./afterTurn.ts";

/** Pi hides a failed or cut-off reply before it tries a compaction, and does not bring it back if none happens. */
const unhide = (snapshot: Snapshot): ReadonlyArray<SessionBoundaryDraft> => {
  const last = lastReply(snapshot);
  return last?.isHidden && ["length", "error"].includes(last.reply.stopReason)
    ? [{ type: "context_edit", targetId: last.id, replacement: { content: last.reply.content } }]
    : [];
};

/** `agent_before_settle`: the run is about to end. Escape cannot stop work here, so nothing slow happens. */
export const beforeSettling = Effect.fnUntraced(function* ({
  entries,
  pending,
}: Boundary): Effect.fn.Return<BoundaryResult, NoModel, AllServices> {
  const [observed, decision] = yield* decideNow(entries, { moment: "settle", pending });
  const isRetry = decision._tag === "Continue" && decision.cause === "retry";
  const drafts = [...entries, ...(observed.config.enabled && !isRetry ? unhide(observed.snapshot) : [])];
  if (decision._tag === "Wait") yield* explainWait(observed, decision);
  if (decision._tag !== "Continue") {
    const { snapshot } = observed;
    return { entries: snapshot.headless ? [...drafts, ...ContinuedAnswer.joined(snapshot.branch())] : drafts };
  }

  const { call } = observed.attempts;
  const { cause } = decision;
  const note =
    cause === "tool call"
      ? call && answerTo(call)
      : cause !== "retry" && continuation(AgentNotes.toResume(cause, observed.config.resumeMessage, true));
  return { entries: note ? [...drafts, { type: "custom_message", ...note }] : drafts, continue: true };
});
