/** Carries out the policy's decisions at the three places where a compaction or a continuation can be saved. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { BoundaryResult, SessionBeforeCompactResult, SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import { lastReply } from "../../domain/policy/ReplyOutcome.ts";
import * as Format from "../../domain/views/Format.ts";
import { replyIn } from "../../domain/session/Messages.ts";
import * as Policy from "../../domain/policy/Policy.ts";
import { Memory } from "../../services/Memory.ts";
import type { NoModel, Note } from "../../services/PiSession.ts";
import { commit } from "../compaction/commit.ts";
import { delegate } from "../compaction/delegate.ts";
import { awaitJob, dropIfStale, dropJob, type Services, startJob } from "../compaction/job.ts";
import { confirm, expectLanding } from "../compaction/pendingCommit.ts";
import { measureContext, type Observed, observe, type Occasion } from "../compaction/observe.ts";
import { recordSetback } from "../compaction/report.ts";
import { learn, rescue, unlearn } from "../overflow/rescue.ts";
import { loadSettings } from "./loadSettings.ts";
import { answerTo, continuation, declareTools } from "../tools/compact.ts";

/** More than the longest path through the policy: rescue, start, fail, start offline, commit, continue. */
const MAX_STEPS = 12;

export interface Boundary {
  /** What earlier extensions drafted. */
  readonly entries: ReadonlyArray<SessionBoundaryDraft>;
  readonly pending: ReadonlyArray<AgentMessage>;
}

const look = Effect.fnUntraced(function* (
  drafts: ReadonlyArray<SessionBoundaryDraft>,
  occasion: Occasion,
): Effect.fn.Return<Observed, NoModel, Services> {
  const situation = yield* measureContext(drafts);
  const hasLearnt = situation.config.enabled && (yield* learn(situation, occasion.moment === "turn"));
  const hasDropped = yield* dropIfStale(situation);
  return yield* observe(hasLearnt || hasDropped ? yield* measureContext(drafts) : situation, occasion);
});

const tell = Effect.fnUntraced(function* (
  observed: Observed,
  { tell: told }: Extract<Policy.Decision, { _tag: "Wait" }>,
): Effect.fn.Return<void, never, Services> {
  if (!told) return;
  const { size, budget, plan, used, outcome, requested, moment } = observed;
  const isFull = told.kind === "stuck" && outcome === "overflow" && size.fixed > budget.ceiling / 2;
  const why = `. The system prompt and tools alone take about ${Format.tokens(size.fixed)} tokens, and this model has room for ${Format.tokens(budget.ceiling)}. Shorten them, or use a model with a larger window`;
  yield* (yield* Memory).update({ requested: false });
  if (told.kind === "stuck") yield* unlearn;
  yield* recordSetback(
    { kind: told.kind, reason: told.text + (isFull ? why : ""), cut: plan?.cut ?? "", tokens: used },
    requested || moment === "manual",
  );
});

const start = (
  observed: Observed,
  decision: Extract<Policy.Decision, { _tag: "Start" }>,
  instructions: string | undefined,
): Effect.Effect<void, never, Services> => {
  const cut = observed.plan?.cut ?? "";
  return decision.summarizer === "pi"
    ? delegate(observed, decision.trigger, cut, instructions)
    : startJob(observed, decision, cut, instructions);
};

const asDraft = (note: Note): SessionBoundaryDraft => ({ type: "custom_message", ...note });

/** `turn_end`: between two tool batches, with the run still going. */
export const afterTurn = Effect.fnUntraced(function* ({
  entries,
  pending,
}: Boundary): Effect.fn.Return<BoundaryResult, NoModel, Services> {
  const memory = yield* Memory;
  const since = yield* Clock.currentTimeMillis;
  const { unsaved } = yield* memory.update({ unsaved: [] });
  // Earlier extensions' edits come last, so that they outrank a rescue which did not know of them.
  const drafts = [...unsaved, ...entries];

  for (let step = 0; step < MAX_STEPS; step++) {
    const observed = yield* look(drafts, { moment: "turn", pending });
    const decision = Policy.decide(observed);
    const { call } = observed.attempts;
    if (decision._tag === "Start") {
      yield* start(observed, decision, call?.instructions);
    } else if (decision._tag === "Commit") {
      yield* awaitJob(decision.rung);
      const current = yield* look(drafts, { moment: "turn", pending });
      const compaction = yield* commit(current, drafts, since);
      if (compaction) drafts.push(compaction);
    } else if (decision._tag === "Rescue") {
      drafts.push(...(yield* rescue(observed, decision.retry)));
    } else if (decision._tag === "Wait" && decision.tell) {
      yield* tell(observed, decision);
    } else {
      yield* declareTools(observed);
      return decision._tag === "Continue" && call
        ? { entries: [...drafts, asDraft(answerTo(call))], continue: true }
        : { entries: drafts };
    }
  }
  return { entries: drafts };
});

/** Pi hides a failed or cut-off reply before it tries a compaction, and does not bring it back if none happens. */
const unhide = ({ snapshot, attempts }: Observed): ReadonlyArray<SessionBoundaryDraft> => {
  const entry = lastReply(snapshot);
  const reply = entry && replyIn(entry);
  const isHidden = snapshot.context.some(({ sourceEntry, messages }) => sourceEntry === entry && messages.length === 0);
  return reply &&
    isHidden &&
    !attempts.sinceReply.retrying &&
    (reply.stopReason === "length" || reply.stopReason === "error")
    ? [{ type: "context_edit", targetId: entry.id, replacement: { content: reply.content } }]
    : [];
};

/** `agent_before_settle`: the run is about to end. Escape cannot stop work here, so nothing slow happens. */
export const beforeSettling = Effect.fnUntraced(function* ({
  entries,
  pending,
}: Boundary): Effect.fn.Return<BoundaryResult, NoModel, Services> {
  yield* confirm;
  const observed = yield* look(entries, { moment: "settle", pending });
  const decision = Policy.decide(observed);
  const drafts = [...entries, ...(observed.config.enabled ? unhide(observed) : [])];
  if (decision._tag === "Wait") yield* tell(observed, decision);
  if (decision._tag !== "Continue") return { entries: drafts };
  const { call } = observed.attempts;
  const note = {
    retry: undefined,
    handoff: call && answerTo(call),
    "output cap": continuation(AgentNotes.afterOutputCap),
    compaction: continuation(AgentNotes.afterCompaction(observed.config.resumeMessage)),
  }[decision.cause];
  return { entries: note ? [...drafts, asDraft(note)] : drafts, continue: true };
});

export interface Ask {
  readonly reason: "manual" | "threshold" | "overflow";
  readonly instructions: string | undefined;
}

/** `session_before_compact`: answers with a compaction, a cancel, or nothing, which lets Pi write its own. */
export const whenAsked = Effect.fnUntraced(
  function* ({
    reason,
    instructions,
  }: Ask): Effect.fn.Return<SessionBeforeCompactResult | undefined, NoModel, Services> {
    const since = yield* Clock.currentTimeMillis;
    yield* (yield* Memory).update({ asked: true });
    yield* confirm;
    yield* loadSettings;
    if (instructions?.trim()) yield* dropJob("/compact brought its own instructions");

    let attempted = false;
    for (let step = 0; step < MAX_STEPS; step++) {
      const observed = yield* look([], { moment: reason, attempted });
      const decision = Policy.decide(observed);
      attempted ||= decision._tag !== "Wait";
      if (decision._tag === "Start") {
        yield* start(observed, decision, instructions ?? observed.attempts.call?.instructions);
      } else if (decision._tag === "Commit") {
        yield* awaitJob(decision.rung);
        const compaction = yield* commit(yield* look([], { moment: reason }), [], since);
        if (compaction) return { compaction: { ...compaction, tokensBefore: observed.used } };
      } else if (decision._tag === "Wait") {
        yield* tell(observed, decision);
        if (decision.reason === "declined") yield* expectLanding(observed, reason);
        return decision.reason === "declined" || decision.reason === "disabled" ? undefined : { cancel: true };
      }
    }
    return { cancel: true };
  },
  Effect.onInterrupt(() => dropJob("it was aborted")),
  Effect.ensuring(Memory.use((memory) => memory.update({ asked: false }))),
);
