import * as Effect from "effect/Effect";
import { NAME } from "../../domain/Names.ts";
import type { Memory } from "../../services/Memory.ts";
import type { Reporter } from "../../services/Reporter.ts";
import { Settings } from "../../services/Settings.ts";
import { notifyOnce } from "../compaction/report.ts";

/** Reads the settings again, and reports each problem once. */
export const loadSettings = Effect.gen(function* (): Effect.fn.Return<void, never, Settings | Memory | Reporter> {
  const { error, warnings } = yield* (yield* Settings).reload;
  if (error) yield* notifyOnce(`${error}. Until that is fixed, ${NAME} leaves compaction to Pi.`, "error");
  if (warnings.length > 0) yield* notifyOnce(warnings.join("\n"), "warning");
});
