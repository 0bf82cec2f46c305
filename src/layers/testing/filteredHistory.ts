import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Branch from "../../domain/session/Branch.ts";
import type { Line } from "../../domain/session/Branch.ts";
import { History } from "../../services/History.ts";

/** The usual history, less each message that `isVisible` rejects. */
export const filteredHistory = (isVisible: (line: Line) => boolean): Layer.Layer<never> =>
  Layer.succeed(History, { read: (branch) => Effect.sync(() => Branch.visible(branch).filter(isVisible)) });
