/**
 * The runtime of one session: it hands each of Pi's events to its program, and the program's result back to Pi.
 *
 * `extension.ts` registers most handlers and calls the methods here. The two boundary handlers, `turn_end` and
 * `agent_before_settle`, are registered by `listen` below, and only while they could have something to do.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type {
  BeforeAgentStartEvent,
  BoundaryState,
  ContextWithSystemEvent,
  ExtensionAPI,
  ExtensionContext,
  SessionBeforeCompactEvent,
  SessionBeforeCompactResult,
  SessionBeforeTreeEvent,
  SessionTreeEvent,
} from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { RECALL_TOOL } from "../domain/Names.ts";
import { userMessage } from "../domain/session/Messages.ts";
import * as Drops from "../domain/visibility/Drops.ts";
import * as Forgotten from "../domain/visibility/Forgotten.ts";
import * as Redaction from "../domain/visibility/Redaction.ts";
import { agentRequest, isActiveSession, watchPayloads } from "../layers/piHost.ts";
import { internalsOf } from "../layers/piInternals.ts";
import { withAttached } from "../programs/attached.ts";
import { makeInheritForgets } from "../programs/carryOver.ts";
import { noteCancellation } from "../programs/commit.ts";
import {
  afterFork,
  afterNavigation,
  beforeNavigation,
  type BranchSummary,
  type Parent,
} from "../programs/hooks/navigation.ts";
import { afterCompaction, afterNothingToCompact, beforeCompact } from "../programs/hooks/piCompaction.ts";
import {
  afterRun,
  afterTurn,
  beforeRun,
  beforeSettling,
  beforeTools,
  type Boundary,
  needsBoundary,
  onInput,
  shutDown,
} from "../programs/hooks/run.ts";
import { dropJob } from "../programs/job.ts";
import { learnMasks, recordLaterMasks, refresh } from "../programs/refresh.ts";
import { beforeRequest, fitPayload } from "../programs/request/beforeRequest.ts";
import { correctUsage, noteServed } from "../programs/request/checkUsage.ts";
import { declareRecall } from "../programs/tools.ts";
import type { Replacement } from "./live.ts";
import {
  type Commands,
  makeCommands,
  makeRunner,
  makeTools,
  type Result,
  type RunProgram,
  type Tools,
} from "./runner.ts";

/** Where other extensions say why they cancelled a compaction. */
const CANCELLED_CHANNEL = "compaction:cancelled";
const isCancellation = Schema.is(Schema.Struct({ source: Schema.optional(Schema.String), reason: Schema.String }));

export interface Runtime extends Commands, Tools {
  readonly refresh: () => Result<void>;
  readonly input: () => Result<unknown>;
  readonly beforeRun: (event: BeforeAgentStartEvent) => Result<void>;
  readonly beforeRequest: (event: ContextWithSystemEvent) => Result<{ messages: ContextWithSystemEvent["messages"] }>;
  readonly beforeTools: () => Result<void>;
  readonly fitPayload: (payload: unknown) => Result<unknown>;
  /** Adds the boundary handlers if they could have anything to do after `message`, and otherwise removes them. */
  readonly afterMessage: (message: AgentMessage) => Result<void>;
  readonly beforeCompact: (event: SessionBeforeCompactEvent) => Result<SessionBeforeCompactResult>;
  readonly afterCompaction: (isSaved: boolean) => Result<void>;
  readonly afterRun: (aborted: boolean) => Result<void>;
  readonly afterNothingToCompact: () => Result<void>;
  readonly beforeNavigation: (event: SessionBeforeTreeEvent) => Result<{ cancel?: boolean; summary?: BranchSummary }>;
  readonly afterNavigation: (event: SessionTreeEvent) => Result<void>;
  readonly afterFork: (parent: Parent) => Result<void>;
  /** Whether Pi may send the last request again, to keep the cache warm. */
  readonly mayWarm: () => boolean;
  readonly correctUsage: (reply: AssistantMessage) => Result<AssistantMessage>;
  /** Stops all work, because `pi.*` now acts on another session. */
  readonly standDown: () => Promise<void>;
  readonly dispose: () => Promise<void>;
}

const boundary = ({ entries, context }: BoundaryState): Boundary => ({ entries, pending: context.pendingMessages });

export const makeRuntime = (pi: ExtensionAPI, ctx: ExtensionContext, replacement?: Replacement): Runtime => {
  const { sessionManager: manager } = ctx;
  const { branch, close, run: runAlone } = makeRunner(pi, ctx, replacement);
  const inheritForgets = makeInheritForgets(branch);
  // Nearly any program can begin a summary, so the forgets of earlier sessions are put in force before each of them.
  const runAnyway: RunProgram = (program, signal) => runAlone(Effect.andThen(inheritForgets, program), signal);
  // A session that `pi.*` does not act on is left to Pi. It keeps only recall, and the filter for forgotten text.
  const run: RunProgram = async (program, signal) =>
    isActiveSession(pi, ctx) ? runAnyway(program, signal) : undefined;
  const isHere = ({ sessionManager }: ExtensionContext): boolean => sessionManager === manager;
  let sentAt = 0;

  // Extensions that load after this one can still change a request, or the tools of a run.
  let hasRecall = false;
  let handedOn: ReadonlyArray<string> = [];
  watchPayloads(ctx);
  internalsOf(ctx)?.watch(
    "emitContext",
    () => {
      handedOn = [];
      return (messages) => Redaction.lacksAny(messages, handedOn) && run(recordLaterMasks(messages));
    },
    (messages) => run(withAttached(messages)),
  );
  internalsOf(ctx)?.watch("emitBeforeAgentStart", () => () => hasRecall && run(declareRecall));

  // The boundary handlers come and go, because Pi copies the whole branch for each boundary that has one.
  let listeners: Array<() => void> = [];
  const listen = (isWanted: boolean): void => {
    if (isWanted === listeners.length > 0) return;
    for (const stop of listeners) stop();
    listeners = isWanted
      ? [
          pi.on("turn_end", (event, at) => (isHere(at) ? run(afterTurn(boundary(event)), at.signal) : undefined)),
          pi.on("agent_before_settle", (event, at) => (isHere(at) ? run(beforeSettling(boundary(event))) : undefined)),
        ]
      : [];
  };

  const stopHearing = pi.events.on(CANCELLED_CHANNEL, (data) => {
    if (!isCancellation(data)) return;
    const reason = `${data.source ?? "Another extension"} cancelled it. ${data.reason}`;
    void run(noteCancellation({ by: "extension", reason }));
  });

  return {
    ...makeCommands(pi, ctx, run),
    ...makeTools(runAnyway),
    refresh: () => run(refresh),
    input: () => run(onInput),
    beforeRun: async (event) => {
      await run(beforeRun(event.messageType === "custom" ? event.message : userMessage(event.prompt)));
      hasRecall = isActiveSession(pi, ctx) && pi.getActiveTools().includes(RECALL_TOOL);
    },
    beforeRequest: async (event) => {
      await runAlone(inheritForgets);
      sentAt = Date.now();
      const fitted = (await run(beforeRequest(event.messages))) ?? event.messages;
      // Forgotten text is removed last and outside the program, so that it is removed even if the program fails.
      const messages = Forgotten.inRequest(fitted, branch());
      handedOn = Redaction.textsIn(messages);
      return messages === event.messages ? undefined : { messages: [...messages] };
    },
    beforeTools: () => run(beforeTools, ctx.signal),
    fitPayload: (payload) => run(fitPayload(payload, agentRequest(ctx).isWarming)),
    afterMessage: (message) => run(Effect.map(needsBoundary(message), listen)),
    beforeCompact: async (event) => {
      const { reason, customInstructions, signal } = event;
      listen(isActiveSession(pi, ctx));
      signal.addEventListener(
        "abort",
        () => void run(noteCancellation({ by: "user", reason: "the user cancelled it" })),
      );
      const result = await run(beforeCompact({ reason, instructions: customInstructions }), signal);
      Drops.beforePisCompaction(event, branch());
      Forgotten.beforePisCompaction(event, branch());
      return signal.aborted ? { cancel: true } : result;
    },
    afterCompaction: (isSaved) => run(afterCompaction(isSaved, ctx.mode === "tui")),
    afterRun: (aborted) => run(afterRun(aborted)),
    afterNothingToCompact: () => run(afterNothingToCompact),
    beforeNavigation: async ({ preparation, signal }) => {
      const summary = await run(
        Effect.andThen(preparation.userWantsSummary ? learnMasks : Effect.void, beforeNavigation(preparation)),
        signal,
      );
      Drops.beforePisBranchSummary(preparation, branch());
      Forgotten.beforePisBranchSummary(preparation, branch());
      return signal.aborted ? { cancel: true } : summary && { summary };
    },
    afterNavigation: ({ summaryEntry }) =>
      run(afterNavigation(branch(), ctx.sessionManager.getEntries(), summaryEntry)),
    afterFork: (parent) => run(afterFork(branch(), parent)),
    mayWarm: () => !Forgotten.since(branch(), sentAt),
    correctUsage: (reply) => run(Effect.andThen(noteServed(reply), correctUsage(reply))),
    standDown: async () => {
      if (isActiveSession(pi, ctx)) return;
      listen(false);
      stopHearing();
      await runAlone(dropJob("another session has started"));
    },
    dispose: async () => {
      await run(shutDown);
      listen(false);
      stopHearing();
      await close();
    },
  };
};
