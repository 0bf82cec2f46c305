/** The agent is given each of its two tools only while it has a use for it. */
import * as Effect from "effect/Effect";
import { COMPACT_TOOL, RECALL_TOOL } from "../../domain/Names.ts";
import * as Policy from "../../domain/policy/Policy.ts";
import { pointsAtRecall } from "../../domain/session/Edits.ts";
import { detailsIn, dropIn } from "../../domain/session/Stored.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { PiSession } from "../../services/PiSession.ts";
import type { Situation } from "../decide/measureContext.ts";
import { observe } from "../decide/observe.ts";

export const isCompactOffered = (situation: Situation): Effect.Effect<boolean, never, AllServices> =>
  Policy.mayBeModelDue(situation)
    ? Effect.map(observe(situation, { moment: "request" }), Policy.isModelDue)
    : Effect.succeed(false);

export const declareTools = Effect.fnUntraced(function* (situation: Situation) {
  const session = yield* PiSession;
  const { config, size, snapshot, budget } = situation;
  // A checkpoint or a shortened message points at the tool, so it stays even when compaction is switched off.
  const isPointedAt =
    detailsIn(size.previous) !== undefined ||
    snapshot.context.some(({ sourceEntry }) => dropIn(sourceEntry) || pointsAtRecall(sourceEntry));
  yield* session.declareTool(
    RECALL_TOOL,
    isPointedAt ||
      (config.enabled &&
        (config.trimOldResults === true ||
          config.recall === "project" ||
          size.previous !== undefined ||
          size.worst > budget.ceiling)),
  );
  yield* session.declareTool(COMPACT_TOOL, yield* isCompactOffered(situation));
});
