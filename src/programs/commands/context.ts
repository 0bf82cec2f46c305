/**
 * `/compaction context`. In the terminal it is a screen, which closes for each drop and opens again on the new context,
 * so that another extension can show a dialog meanwhile. Other clients get text.
 */
import * as Effect from "effect/Effect";
import * as Labels from "../../domain/search/Labels.ts";
import * as ContextView from "../../domain/views/ContextView.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { sync } from "../refresh.ts";
import { drop } from "./drop.ts";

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
  // The transcript keeps what was dropped after the screen has gone.
  return dropped.join("\n");
});
