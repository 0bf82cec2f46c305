/**
 * What follows the user to another branch or session.
 *
 * - After `/tree` or a fork, `carryOver` copies the forgets, unforgets, masks and pins that the new branch lacks.
 * - A handoff copies its forgets itself, but those of earlier releases did not. `makeInheritForgets` fetches them.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Format from "../domain/Format.ts";
import { EntryType, MessageType } from "../domain/Names.ts";
import * as AgentNotes from "../domain/prompts/AgentNotes.ts";
import { replyIn, textOf } from "../domain/session/Messages.ts";
import * as Stored from "../domain/session/Stored.ts";
import { detailsIn, handoffIn, maskIn, type Pin, type Unforget, VERSION } from "../domain/session/Stored.ts";
import * as Forgotten from "../domain/visibility/Forgotten.ts";
import type { SessionFiles } from "../services/History.ts";
import { PiSession } from "../services/PiSession.ts";
import { Reporter } from "../services/Reporter.ts";
import { handoffsTo } from "./history.ts";
import type { Situation } from "./situation.ts";

type Entries = ReadonlyArray<SessionEntry>;

/**
 * Copies the pins that were made on the `left` branch before its first reply, since they are about the point that the
 * user went back to. Later pins are not copied, and the user is told which those are.
 */
const carryPins = Effect.fnUntraced(function* (branch: Entries, left: Entries) {
  const reporter = yield* Reporter;
  const reply = left.findIndex((entry) => replyIn(entry));
  const here = new Set(Stored.pinsOn(branch));
  const early = new Set(Stored.pinsOn(reply < 0 ? left : left.slice(0, reply)));
  const missing = Stored.pinsOn(left).filter((pin) => !here.has(pin));
  for (const pin of missing) if (early.has(pin)) yield* recordPin(pin, true);
  const lost = missing.filter((pin) => !early.has(pin)).map((pin) => `"${Format.brief(pin, 60)}"`);
  if (lost.length > 0)
    yield* reporter.notify(
      `Pinned later on the branch that you left, and not in force here: ${lost.join(", ")}. /compaction pin adds one again.`,
      "warning",
    );
});

/** Appends those of `forgets` that `branch` neither has nor has taken back. */
const copyForgets = Effect.fnUntraced(function* (branch: Entries, forgets: ReadonlyArray<Forgotten.Forgotten>) {
  const session = yield* PiSession;
  const known = new Set([...Forgotten.on(branch).map(({ key }) => key), ...Forgotten.takenBack(branch)]);
  for (const forget of new Map(forgets.map((each) => [each.key, each])).values())
    if (!known.has(forget.key)) yield* session.append(EntryType.forget, forget);
});

/**
 * Copies onto `branch` every forget and unforget among `all` the session's entries, and those masks and pins of the
 * `old` branch that still apply.
 */
export const carryOver = Effect.fn("carryOver")(function* (branch: Entries, old: Entries, all: Entries) {
  const session = yield* PiSession;
  yield* copyForgets(branch, Forgotten.on(all));
  const takenBackHere = Forgotten.takenBack(branch);
  for (const unforget of Forgotten.takenBack(all)
    .values()
    .filter((key) => !takenBackHere.has(key)))
    yield* session.append(EntryType.forget, { version: VERSION, unforget } satisfies Unforget);

  const here = new Set(branch.map(({ id }) => id));
  const left = old.filter(({ id }) => !here.has(id));
  // A mask is recorded when it is first seen, which can be long after the entry that it hides.
  for (const mask of Stored.allIn(left, maskIn)) if (here.has(mask.id)) yield* session.append(EntryType.mask, mask);
  yield* carryPins(branch, left);
});

/**
 * Makes the step that copies the forgets of the sessions that `branch` was handed off from. The step reads those
 * sessions the first time that it runs, and only if something was forgotten in them.
 */
export const makeInheritForgets = (branch: () => Entries): Effect.Effect<void, never, PiSession | SessionFiles> => {
  let isDone = false;
  return Effect.gen(function* () {
    if (!isDone && branch().some((entry) => handoffIn(entry)?.hasForgotten)) {
      const { forgotten } = yield* handoffsTo(branch());
      yield* copyForgets(branch(), forgotten);
    }
    isDone = true;
  });
};

const announce = (content: string): Effect.Effect<void, never, PiSession> =>
  PiSession.use((session) => session.send({ customType: MessageType.pin, content, display: false }, false));

export const recordPin = Effect.fnUntraced(function* (text: string, pinned: boolean) {
  const session = yield* PiSession;
  yield* session.append(EntryType.pin, { version: VERSION, text, pinned } satisfies Pin);
  yield* announce(pinned ? AgentNotes.pinned(text) : AgentNotes.unpinned(text));
});

/**
 * Sends the pins to the model again after a summary by Pi, which knows nothing of them. Pins hold even while compaction
 * is switched off.
 */
export const restorePins = Effect.fnUntraced(function* ({ size, snapshot, config }: Situation) {
  if (config.enabled || !size.previous || detailsIn(size.previous)) return;
  const shown = new Set(size.items.flatMap(({ message }) => (message.role === "custom" ? [textOf(message)] : [])));
  yield* Effect.forEach(
    Stored.pinsOn(snapshot.branch())
      .map(AgentNotes.pinned)
      .filter((notice) => !shown.has(notice)),
    announce,
  );
});
