import * as Effect from "effect/Effect";
import * as Checkpoint from "../../domain/checkpoint/Checkpoint.ts";
import * as Contents from "../../domain/checkpoint/Contents.ts";
import type * as Notes from "../../domain/checkpoint/Notes.ts";
import { cautious } from "../../domain/context/Tokens.ts";
import { RECALL_TOOL } from "../../domain/Names.ts";
import { History } from "../../services/History.ts";
import { PiSession } from "../../services/PiSession.ts";
import type { Situation } from "./measureContext.ts";

/** The checkpoint for a cut before `cut`, from the session as it is now so that it opens with the newest request. */
export const renderCheckpoint = Effect.fnUntraced(function* (
  { snapshot, size, config, budget }: Situation,
  cut: string,
  written: Notes.Written | undefined,
): Effect.fn.Return<Checkpoint.Checkpoint, never, PiSession> {
  const branch = snapshot.branch();
  const lines = yield* (yield* History).read(branch);
  return Checkpoint.render(Contents.of(branch, lines, cut, written), {
    canRecall: yield* (yield* PiSession).hasTool(RECALL_TOOL),
    maxRequestChars: config.maxVerbatimUserChars,
    budget: budget.checkpoint,
    count: cautious(size.scale),
  });
});
