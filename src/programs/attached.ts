/**
 * Other extensions can attach hidden messages to a prompt, such as plan mode's order not to edit. No checkpoint stores
 * them, because such an order holds only while its extension goes on sending it. If a compaction has removed those of
 * the user's last prompt, they are put back into each request before the `context` hooks run. Their extension can then
 * take them out again, as it would have without the compaction.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import * as Runs from "../domain/checkpoint/Runs.ts";
import { EntryType, NAME } from "../domain/Names.ts";
import { isBookkeeping } from "../domain/session/Branch.ts";
import { textOf } from "../domain/session/Messages.ts";
import { type RunStart, VERSION } from "../domain/session/Stored.ts";
import { fit } from "../domain/Text.ts";
import { cautious } from "../domain/Tokens.ts";
import { History } from "../services/History.ts";
import { PiSession } from "../services/PiSession.ts";
import { RunState } from "../services/RunState.ts";
import { measureContext, type Situation } from "./situation.ts";

/** The share of a checkpoint's budget that the messages may take together. */
const SHARE = 0.3;

/** Whether `withAttached` put the message into the request. */
export const isPutBack = (message: AgentMessage): boolean => NAME in message;

/** Notes that `message` is about to begin a run. Only a prompt of the user's ends what was attached before. */
export const noteRunStart = Effect.fnUntraced(function* ({ snapshot, config }: Situation, message: AgentMessage) {
  const run = yield* RunState;
  const session = yield* PiSession;
  yield* run.update(({ attached, promptEntry }) => ({
    attached: undefined,
    promptEntry: message.role === "user" ? undefined : (attached?.since ?? promptEntry),
  }));
  if (!config.enabled || message.role !== "custom" || message.customType.startsWith(NAME)) return;
  const last = snapshot.context.flatMap(({ messages }) => messages).findLast(({ role }) => role !== "custom");
  if (last?.role === "toolResult") yield* session.append(EntryType.run, { version: VERSION } satisfies RunStart);
});

/** What is attached is read from the branch once, at the first request of a run. */
const attachedNow = Effect.gen(function* () {
  const run = yield* RunState;
  const session = yield* PiSession;
  const known = yield* run.current;
  if (known.attached) return known.attached;
  const attached = Runs.attachedOn((yield* session.snapshot()).branch(), known.promptEntry);
  yield* run.update(() => ({ attached }));
  return attached;
});

/**
 * The message as its extension sent it, since a hook may know its own by the details or the form of the content. The
 * count does not follow the provider's, because a clip that moved with each reply would lose the prompt cache.
 */
const putBack = (message: AgentMessage, { details }: { readonly details?: unknown }, room: number): AgentMessage => {
  if (message.role !== "custom") return message;
  const text = fit(textOf(message), room, cautious(1));
  const clipped = typeof message.content === "string" ? text : [{ type: "text" as const, text }];
  return Object.assign({ [NAME]: true }, message, {
    details,
    content: text === textOf(message) ? message.content : clipped,
  });
};

/**
 * `messages` with the attached messages that a compaction has removed. They follow the checkpoint. An earlier run's go
 * before it once it holds a later message of an extension's, which may have overruled them.
 */
export const withAttached = Effect.fnUntraced(function* (messages: ReadonlyArray<AgentMessage>) {
  const history = yield* History;
  const { ofThisRun, earlier } = yield* attachedNow;
  const attached = ofThisRun.union(earlier);
  const at = messages.findIndex(({ role }) => role === "compactionSummary");
  if (at < 0 || attached.size === 0) return messages;
  const { snapshot, budget, config } = yield* measureContext();
  const inContext = new Set(snapshot.context.map(({ sourceEntry }) => sourceEntry.id));
  const gone = attached.difference(inContext);
  if (!config.enabled || gone.size === 0) return messages;

  const branch = snapshot.branch();
  const notes = (yield* history.read(branch)).filter(
    (line) => line.message.role === "custom" && !isBookkeeping(line) && !inContext.has(line.id),
  );
  const lastOther = notes.findLastIndex(({ id }) => !gone.has(id));
  const room = (budget.checkpoint * SHARE) / gone.size;
  const [before, after]: [Array<AgentMessage>, Array<AgentMessage>] = [[], []];
  notes.forEach(({ id, message }, index) => {
    const entry = gone.has(id) && branch.findLast((each) => each.id === id);
    if (!entry) return;
    (earlier.has(id) && index < lastOther ? before : after).push(
      putBack(message, "details" in entry ? entry : {}, room),
    );
  });
  return messages.toSpliced(at, 1, ...before, messages[at]!, ...after);
});
