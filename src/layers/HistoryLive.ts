import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Visible from "../domain/visibility/Visible.ts";
import { History } from "../services/History.ts";

export const HistoryLive: Layer.Layer<History> = Layer.succeed(History, {
  read: (branch) => Effect.sync(() => Visible.lines(branch)),
});
