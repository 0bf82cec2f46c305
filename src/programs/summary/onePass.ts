import type { Message } from "@earendil-works/pi-ai";
import * as Effect from "effect/Effect";
import * as Narrative from "../../domain/checkpoint/Narrative.ts";
import * as Summary from "../../domain/checkpoint/Summary.ts";
import { userMessage } from "../../domain/session/Messages.ts";
import { keyOf } from "../../domain/session/Models.ts";
import type { ModelClient, ModelError } from "../../services/ModelClient.ts";
import { Progress } from "../../services/Progress.ts";
import { askFor, explain, type UnusableReply } from "./ask.ts";
import { standalone } from "./standalone.ts";

type Attempt = Effect.Effect<Summary.Written, ModelError | UnusableReply, ModelClient>;

/** The live request plus one instruction. Thinking stays the session's, since providers key their cache on it. */
const shared = (task: Summary.Task, live: ReadonlyArray<Message>): Attempt => {
  const { own, thinking } = task;
  const brief = Summary.briefFor(task, own);
  const instruction = userMessage(Summary.sharedPrompt(task, brief), live.at(-1)?.timestamp);
  return askFor(
    task.config,
    {
      purpose: "shared",
      model: own.model,
      conversation: { messages: [...live, instruction] },
      maxTokens: Summary.outputTokens(task, own, thinking),
      thinking,
    },
    (reply) => Narrative.parse(reply, brief.maxTokens),
  ).pipe(Effect.map((narrative) => ({ narrative, writer: own })));
};

/** A provider that is down or stalling would be so for the standalone request too, so those errors stand. */
const withOwnModel = (task: Summary.Task): Attempt =>
  task.live
    ? shared(task, task.live).pipe(
        Effect.catchTag(["UnusableReply", "ModelOverflow", "ModelRefused"], () => standalone(task, task.own)),
      )
    : standalone(task, task.own);

/** The first usable narrative: from each of `summaryModels` in turn, then from the session's model. */
export const onePass = Effect.fn("onePass")(function* (
  task: Summary.Task,
): Effect.fn.Return<Summary.Written, ModelError | UnusableReply, ModelClient> {
  const progress = yield* Progress;
  const preferred = task.preferred.map((writer) =>
    standalone(task, writer).pipe(
      Effect.tapError((error) => progress.warn(`Summary model ${keyOf(writer.model)} failed: ${explain(error)}.`)),
    ),
  );
  return yield* Effect.firstSuccessOf([...preferred, withOwnModel(task)]);
});
