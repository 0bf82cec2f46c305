/**
 * The commands that look at the session: `status`, `last`, `show`, `context`, `search` and `open`. In the terminal
 * some of them open a screen, and every other client gets text.
 */
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as ContextSize from "../../domain/context/ContextSize.ts";
import * as Format from "../../domain/Format.ts";
import * as AgentNotes from "../../domain/prompts/AgentNotes.ts";
import * as Labels from "../../domain/search/Labels.ts";
import { MAX_QUERY_CHARS } from "../../domain/search/Search.ts";
import { detailsIn, receiptIn } from "../../domain/session/Stored.ts";
import * as Config from "../../domain/settings/Config.ts";
import type { Reach } from "../../domain/settings/Config.ts";
import { paragraphs } from "../../domain/Text.ts";
import * as ContextView from "../../domain/views/ContextView.ts";
import * as ReceiptView from "../../domain/views/ReceiptView.ts";
import * as Savings from "../../domain/views/Savings.ts";
import * as SearchView from "../../domain/views/SearchView.ts";
import * as StatusView from "../../domain/views/StatusView.ts";
import * as Forgotten from "../../domain/visibility/Forgotten.ts";
import { activeJob, CompactionJob, totalOf } from "../../services/CompactionJob.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { Settings } from "../../services/Settings.ts";
import { keepWords } from "../checkpoint.ts";
import { openRecord, searchHistory } from "../history.ts";
import { refuse } from "../notices.ts";
import { sync } from "../refresh.ts";
import { measureContext, observe } from "../situation.ts";
import { drop } from "./drop.ts";
import { savingsTerms } from "./report.ts";

/** `/compaction status`. */
export const status = Effect.fnUntraced(function* (form: "all" | "json" | undefined) {
  const jobs = yield* CompactionJob;
  const settings = yield* Settings;
  const observed = yield* observe(yield* sync(), { moment: "manual" });
  const { snapshot } = observed;
  const job = activeJob(yield* jobs.state);
  const view: StatusView.Status = {
    ...observed,
    totals: Savings.totalsOf(snapshot, yield* savingsTerms(snapshot.branch(), snapshot.pi), totalOf(job?.spent ?? [])),
    settings: yield* settings.current,
    defaults: Config.resolve({}, "", Config.timeoutsFor(snapshot.pi.idleTimeoutMs)),
    now: yield* Clock.currentTimeMillis,
  };
  return form === "json" ? { json: StatusView.json(view) } : StatusView.text(view, form === "all");
});

// `/compaction last` and `/compaction show`, which look at the latest compaction.

export const last = Effect.fnUntraced(function* () {
  const { snapshot, size } = yield* measureContext();
  const receipt = snapshot
    .branch()
    .flatMap((entry) => {
      const details = detailsIn(entry);
      return receiptIn(entry) ?? (details && !details.saves && !details.revision ? details.receipt : []);
    })
    .at(-1);
  if (!receipt) return "There is no compaction with a receipt on this branch yet.";
  const { brief, details, plain } = ReceiptView;
  const undone = detailsIn(size.previous)?.revision === "undo" ? ["This compaction has been undone."] : [];
  return [...brief(receipt, plain), ...details(receipt, plain), ...undone].join("\n");
});

export const show = Effect.fnUntraced(function* () {
  const reporter = yield* Reporter;
  const before = yield* measureContext();
  const { size, snapshot } = before.config.enabled && (yield* keepWords(before)) ? yield* measureContext() : before;
  const summary = snapshot.context[0]?.messages.at(-1);
  if (size.previous?.summary === AgentNotes.nothingRemoved)
    return "There is no checkpoint: it was undone, and the model sees the whole conversation.";
  if (!size.previous || !summary) return "There is no checkpoint yet: the model sees the whole conversation.";
  const stored = paragraphs(size.previous.summary, ContextSize.wordsBeside(snapshot.context).get(summary));
  const text = Forgotten.filterOn(snapshot.branch())(stored) || "The checkpoint is empty.";
  const title = "Checkpoint: what the model sees in place of the older messages";
  return (yield* reporter.read({ title, text })) ? "" : text;
});

// `/compaction context`. In the terminal it is a screen, which closes for each drop and opens again on the new context,
// so that another extension can show a dialog meanwhile. Other clients get text.

const LABEL_CHARS = 78;

const contentsNow = Effect.gen(function* () {
  const session = yield* PiSession;
  const { snapshot, size, budget } = yield* sync();
  return ContextView.of(snapshot, size, budget.window, yield* session.activeTools);
});

export const context = Effect.fnUntraced(function* (form: "json" | undefined) {
  const reporter = yield* Reporter;
  let contents = yield* contentsNow;
  if (form === "json") return { json: ContextView.json(contents) };
  let chosen = yield* reporter.browse(ContextView.chart(contents));
  if (chosen === false) return ContextView.text(contents);

  const dropped: Array<string> = [];
  while (typeof chosen === "number") {
    const { id = "", label = "" } = contents.largest[chosen] ?? {};
    const notice: string = yield* drop([id]).pipe(
      Effect.map((answer) => `${Labels.fit(label, LABEL_CHARS)}\n${answer}`),
      Effect.tap((told) => Effect.sync(() => dropped.push(told))),
      Effect.catchTag("CommandRefused", ({ message }) => Effect.succeed(message)),
    );
    contents = yield* contentsNow;
    chosen = yield* reporter.browse({ ...ContextView.chart(contents), selected: chosen, notice });
  }
  // This answer goes to the transcript, so that the user can still see what was dropped once the screen has closed.
  return dropped.join("\n");
});

// `/compaction search` and `/compaction open`.

export const search = Effect.fnUntraced(function* (query: string, reach: Reach) {
  const reporter = yield* Reporter;
  if (query.length > MAX_QUERY_CHARS)
    return yield* refuse(
      `That is ${query.length} characters, and the limit is ${MAX_QUERY_CHARS}. Search for its most distinctive part.`,
    );
  const situation = yield* measureContext();
  const found = yield* Effect.raceFirst(searchHistory(situation, query, reach), Effect.as(reporter.escape, undefined));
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
