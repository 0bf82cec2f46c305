/** `/compaction search` and `/compaction open`. */
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Format from "../../domain/Format.ts";
import { MAX_QUERY_CHARS } from "../../domain/search/Search.ts";
import type { Reach } from "../../domain/settings/Config.ts";
import { paragraphs } from "../../domain/Text.ts";
import * as SearchView from "../../domain/views/SearchView.ts";
import { Reporter } from "../../services/Reporter.ts";
import { measureContext } from "../decide/measureContext.ts";
import { openRecord, searchHistory } from "../history/lookUp.ts";
import { refuse } from "./CommandRefused.ts";

export const search = Effect.fnUntraced(function* (query: string, reach: Reach) {
  const reporter = yield* Reporter;
  const { escape } = yield* Reporter;
  if (query.length > MAX_QUERY_CHARS)
    return yield* refuse(
      `That is ${query.length} characters, and the limit is ${MAX_QUERY_CHARS}. Search for its most distinctive part.`,
    );
  const situation = yield* measureContext();
  const found = yield* Effect.raceFirst(searchHistory(situation, query, reach), Effect.as(escape, undefined));
  if (!found) return "The search was cancelled.";
  const title = `Best matches for "${Format.brief(query, 20)}" in this ${reach} (${SearchView.LEGEND})`;
  const sight = SearchView.sightIn(situation.snapshot);
  const choices = SearchView.choices(found, query, sight, yield* Clock.currentTimeMillis);
  return choices.length > 0 && (yield* reporter.pick(title, choices, SearchView.wordsOf(query)))
    ? SearchView.gaps(found.lost, found.unreadable)
    : SearchView.hits(found, query, reach, sight);
});

export const open = Effect.fnUntraced(function* (id: string, offset: number) {
  const reporter = yield* Reporter;
  const situation = yield* measureContext();
  const { record, lost } = yield* openRecord(situation, id, "project");
  if (!record)
    return yield* refuse(
      paragraphs(
        `No entry has the id "${Format.brief(id, 40)}". /compaction search lists ids.`,
        SearchView.gaps(lost, []),
      ),
    );
  if (offset > record.text.length)
    return yield* refuse(`Entry ${id} has only ${record.text.length} characters. Use a smaller offset.`);
  const sight = SearchView.sightIn(situation.snapshot)(record, record.text);
  return (yield* reporter.read(SearchView.whole(record, offset, sight))) ? "" : SearchView.page(record, offset, sight);
});
