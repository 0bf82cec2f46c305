import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { Line } from "../../domain/session/Branch.ts";
import * as Visible from "../../domain/visibility/Visible.ts";
import { History } from "../../services/History.ts";

/** The usual history, less each message that `isVisible` rejects. */
export const filteredHistory = (isVisible: (line: Line) => boolean): Layer.Layer<History> =>
  Layer.succeed(History, { read: (branch) => Effect.sync(() => Visible.lines(branch).filter(isVisible)) });
