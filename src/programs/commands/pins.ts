/**
 * `/compaction pin` and `unpin`. A pin is a line that every checkpoint quotes. It is stored as an entry on the branch,
 * and also sent as a message, so that the model sees it before the next checkpoint.
 */
import * as Effect from "effect/Effect";
import * as Format from "../../domain/Format.ts";
import * as Stored from "../../domain/session/Stored.ts";
import { quote } from "../../domain/Text.ts";
import { cautious, sum } from "../../domain/Tokens.ts";
import { PiSession } from "../../services/PiSession.ts";
import { recordPin } from "../carryOver.ts";
import { refuse } from "../notices.ts";
import { measureContext } from "../situation.ts";

export const pin = Effect.fnUntraced(function* (text: string) {
  if (text.length > Stored.MAX_PIN_CHARS) {
    return yield* refuse(
      `Not pinned: it has ${text.length} characters, and the limit for one pin is ${Stored.MAX_PIN_CHARS}. Shorten it, or put it in a file and pin the path.`,
    );
  }
  const { snapshot, budget, size } = yield* measureContext();
  const pins = Stored.pinsOn(snapshot.branch());
  if (pins.includes(text)) return `That is already pin ${pins.indexOf(text) + 1}.`;
  const all = [...pins, text];
  const room = Math.floor(budget.checkpoint * Stored.MAX_PINS_SHARE);
  if (
    sum(all, (each) => each.length) > Stored.MAX_ALL_PINS_CHARS ||
    sum(all, (each) => cautious(size.scale)(quote("pin", each)) + 2) > room
  ) {
    return yield* refuse(
      `Not pinned: the limit for all pins is ${Stored.MAX_ALL_PINS_CHARS} characters and, on this model, ${room} tokens. Shorten it, or unpin another.`,
    );
  }
  yield* recordPin(text, true);
  return `Pin ${all.length}: ${Format.brief(text, 200)}`;
});

export const unpin = Effect.fnUntraced(function* (position: number | undefined) {
  const session = yield* PiSession;
  const pins = Stored.pinsOn((yield* session.snapshot()).branch());
  const text = pins[(position ?? pins.length) - 1];
  if (text === undefined) {
    const message =
      pins.length === 0
        ? `Nothing is pinned${position ? `, so there is no pin ${position}` : ""}.`
        : `There is no pin ${position}. Use a number from 1 to ${pins.length}.`;
    return yield* refuse(message);
  }
  yield* recordPin(text, false);
  return `Unpinned: ${Format.brief(text, 200)}`;
});
