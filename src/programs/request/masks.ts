/** Learns what other extensions' `context` hooks hide from the model, so that summaries and recall hide it too. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as Effect from "effect/Effect";
import * as Request from "../../domain/context/Request.ts";
import { EntryType } from "../../domain/Names.ts";
import * as Masks from "../../domain/visibility/Masks.ts";
import { PiSession } from "../../services/PiSession.ts";
import { RunState } from "../../services/RunState.ts";
import { measureContext, type Situation } from "../decide/measureContext.ts";

/** Compares the context with the `messages` that the hooks let through. Says whether they hid nothing. */
export const recordMasks = Effect.fnUntraced(function* (
  { size, snapshot }: Situation,
  messages: ReadonlyArray<AgentMessage>,
) {
  const session = yield* PiSession;
  const run = yield* RunState;
  const { unsaved, lastRequest } = yield* run.current;
  const edited = Request.editedBy(unsaved);
  const { context } = snapshot;
  // Unread entries are found by their place, since a queued message has the time at which it was typed.
  const read = context.findLastIndex(({ sourceEntry }) => sourceEntry.id === lastRequest?.wholeLeaf) + 1;
  const unread = new Set(context.slice(read).map(({ sourceEntry }) => sourceEntry.id));
  const items = size.items.filter(({ id }) => !edited.has(id));
  const { masks, isWhole } = Masks.compare(items, messages, Masks.on(context), unread);
  yield* Effect.forEach(masks, (mask) => session.append(EntryType.mask, mask));
  return isWhole;
});

/**
 * Masks are learnt from the agent's requests, because the hooks keep state and should not run more often than that. In
 * a session that has sent no request yet, this runs them once. It comes before anything is summarized.
 */
export const learnMasks = Effect.gen(function* () {
  const session = yield* PiSession;
  const run = yield* RunState;
  const { lastRequest } = yield* run.current;
  if (lastRequest) return;
  const situation = yield* measureContext();
  const { context, canCommit } = situation.snapshot;
  const newest = situation.size.items.at(-1)?.id;
  if (!canCommit || !situation.config.enabled || !(yield* run.isFirst(`masks up to ${newest}`))) return;
  yield* recordMasks(situation, yield* session.runContextHooks(context.flatMap(({ messages }) => messages)));
});
