/** `/compaction context`. */
import * as Effect from "effect/Effect";
import * as ContextView from "../../domain/views/ContextView.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Viewer } from "../../services/Viewer.ts";
import { sync } from "../refresh.ts";

const contentsNow = Effect.gen(function* () {
  const session = yield* PiSession;
  const { snapshot, size, budget } = yield* sync();
  return ContextView.of(snapshot, size, budget.window, yield* session.activeTools);
});

export const context = Effect.fnUntraced(function* (form: "json" | undefined) {
  const viewer = yield* Viewer;
  const contents = yield* contentsNow;
  if (form === "json") return { json: ContextView.json(contents) };
  return (yield* viewer.browse(ContextView.chart(contents))) === false ? ContextView.text(contents) : undefined;
});
