/**
 * `/compaction forget` and `unforget`. Each appends one entry, and the filter in `domain/visibility/Forgotten.ts` does
 * the rest whenever something is sent.
 */
import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Format from "../../domain/Format.ts";
import { EntryType } from "../../domain/Names.ts";
import { detailsIn, type Unforget, VERSION } from "../../domain/session/Stored.ts";
import * as Forgotten from "../../domain/visibility/Forgotten.ts";
import { formsOf, MIN_CHARS } from "../../domain/visibility/Spelling.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { searchHistory } from "../history.ts";
import { dropJob } from "../job.ts";
import { refuse } from "../notices.ts";
import { measureContext } from "../situation.ts";
import { renderAgain } from "./revise.ts";

const { MAX_CHARS, PLACEHOLDER } = Forgotten;

/** A text that occurs in more places than this may be a common word, so the user is asked first. */
const MAX_PLACES_UNASKED = 20;

/** Hides `typed` from every model from now on, and says in how many places it occurs. */
export const forget = Effect.fnUntraced(function* (typed: string) {
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const { escape } = yield* Reporter;
  // People put quotes around a phrase.
  const text = typed.replace(/^(["'`])(\S.{2,}\S)\1$/s, "$2");
  if (text.length < MIN_CHARS || text.length > MAX_CHARS || formsOf(text).length === 0)
    return yield* refuse(`Nothing was forgotten: give from ${MIN_CHARS} to ${MAX_CHARS} characters of the text.`);
  const situation = yield* measureContext();
  const branch = situation.snapshot.branch();
  if (Forgotten.filterOn(branch)(text) === PLACEHOLDER) return "That text is forgotten already.";

  const entry = Forgotten.entryFor(branch, text, randomUUID());
  const filter = Forgotten.filterOf([entry]);
  const here = Forgotten.placesOn(branch, filter);
  // Recall can bring text from other sessions, so a text that occurs only there is worth forgetting too.
  const found = here > 0 ? undefined : yield* Effect.raceFirst(searchHistory(situation, text, "project"), escape);
  const elsewhere = Forgotten.placesIn(
    found?.hits.map(({ document }) => document.text),
    filter,
  );
  if (here + elsewhere === 0)
    return yield* refuse("Nothing was forgotten: that text was not found. /compaction search finds how it is spelt.");
  const places =
    here > 0 ? Format.counted(here, "place") : `at least ${Format.counted(elsewhere, "place")} in other sessions`;

  if (here + elsewhere > MAX_PLACES_UNASKED) {
    const question = `Hide "${Format.brief(text, 40)}" in ${places}?`;
    const effect = `The model will see ${PLACEHOLDER} there and wherever it comes up later, even inside a longer word.`;
    if (!(yield* reporter.confirm(question, effect))) return "Nothing was forgotten.";
  }
  yield* session.append(EntryType.forget, entry);
  // A job that is running holds the text, and would send it again with its next request.
  yield* dropJob("some text was forgotten");
  const underWay = (yield* session.isIdle) ? "" : " So has any request that is under way, such as Pi's own summary.";
  return `Forgotten in ${places}: the model sees ${PLACEHOLDER} there. /compaction unforget takes this back. The session file still has the original.${underWay}`;
});

/** Takes back the newest forget. The answer does not show the text, since it may be a secret. */
export const unforget = Effect.fnUntraced(function* () {
  const session = yield* PiSession;
  const { snapshot, size } = yield* measureContext();
  const branch = snapshot.branch();
  const forgets = Forgotten.on(branch);
  const newest = forgets.at(-1);
  if (!newest) return yield* refuse("There is no forget to take back.");
  yield* session.append(EntryType.forget, { version: VERSION, unforget: newest.key } satisfies Unforget);
  // A job that is running has read the history without the text.
  yield* dropJob("a forget was taken back");

  // A checkpoint that was written while the forget held has the placeholder in its own text. What it quotes comes back
  // when it is rendered again, but what a model wrote for it does not.
  const at = branch.findLastIndex(({ id }) => id === size.previous?.id);
  const wasInForce = at >= 0 && Forgotten.on(branch.slice(0, at)).some(({ key }) => key === newest.key);
  const hasGaps = wasInForce && size.previous?.summary.includes(PLACEHOLDER);
  const isRendered = hasGaps && detailsIn(size.previous) !== undefined && (yield* Effect.isSuccess(renderAgain()));
  const after = yield* measureContext();
  const remains = isRendered ? after.size.previous?.summary.includes(PLACEHOLDER) : hasGaps;

  const places = Forgotten.placesOn(branch, Forgotten.filterOf([newest]));
  return [
    `The newest forget is taken back: the model sees that text again${places > 0 ? `, in ${Format.counted(places, "place")}` : ""}.`,
    remains &&
      `The summary was written while it held, and still says ${PLACEHOLDER} in places. /compaction redo or edit can correct it.`,
    forgets.length > 1 && `Still in force: ${Format.counted(forgets.length - 1, "earlier forget")}.`,
  ]
    .filter(Boolean)
    .join(" ");
});
