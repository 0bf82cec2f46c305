/**
 * Learns from each request that the provider served. It can show that a wall (a limit guessed from refused requests) is
 * gone, that the provider's token count is wrong, or that the server reads less than it is sent.
 */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import * as Effect from "effect/Effect";
import * as ReportedUsage from "../../domain/context/ReportedUsage.ts";
import { amountsOf } from "../../domain/context/Suspects.ts";
import * as Format from "../../domain/Format.ts";
import * as Limits from "../../domain/provider/Limits.ts";
import { isEmpty, isSent } from "../../domain/session/Messages.ts";
import { keyOf } from "../../domain/session/Models.ts";
import * as Usage from "../../domain/session/Usage.ts";
import * as WallView from "../../domain/views/WallView.ts";
import { ModelLimits } from "../../services/ModelClient.ts";
import { PiSession } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { RunState } from "../../services/RunState.ts";
import { measureContext, type Situation } from "../situation.ts";

/** A smaller window than this is too small to work in, so the user is told of it but it is not adopted. */
const SMALLEST_WINDOW = 8192;

/**
 * Records a served request. It becomes the control of the next trial, and it is evidence against each wall that it came
 * near or passed.
 */
export const noteServed = Effect.fnUntraced(function* (reply: AssistantMessage) {
  const known = yield* ModelLimits;
  const session = yield* PiSession;
  const reporter = yield* Reporter;
  const model = yield* session.findModel(`${reply.provider}/${reply.model}`);
  if (!model || !isSent(reply) || isEmpty(reply)) return;
  yield* known.learn(model, { lastServed: reply.timestamp, lastTrial: undefined });
  const { walls: before } = yield* known.of(model);
  if (Limits.wallsIn(before).length === 0) return;
  // An estimate that is too high must not pass for proof that a wall is gone.
  const estimated = amountsOf((yield* measureContext()).size);
  const request = { ...estimated, tokens: Math.min(estimated.tokens, Usage.prompt(reply.usage) || Infinity) };
  const walls = Limits.afterServing(before, request);
  yield* known.learn(model, { walls });
  for (const [measure] of Limits.wallsIn(before).filter(([each]) => !walls[each]))
    yield* reporter.notify(WallView.withdrawn(model, measure, request[measure]), "info");
});

/** The reply with its size corrected, if the provider's count cannot be right. */
export const correctUsage = Effect.fnUntraced(function* (reply: AssistantMessage) {
  const run = yield* RunState;
  const { lastRequest } = yield* run.current;
  if (lastRequest && ReportedUsage.isExpected(reply.usage, lastRequest.tokens)) return undefined;
  const { size, snapshot, config } = yield* measureContext();
  const isChecked = config.enabled && isSent(reply) && Usage.billed(reply.usage) > 0;
  const tokens = isChecked ? ReportedUsage.correction(reply.usage, size, snapshot.model) : undefined;
  return tokens === undefined ? undefined : { ...reply, usage: Usage.corrected(reply.usage, tokens) };
});

/**
 * If the server's token count stands still while the requests grow, the server is cutting them short. That count is
 * then taken as the model's real window.
 */
export const noticeTruncation = Effect.fnUntraced(function* ({ size, snapshot, limits }: Situation) {
  const known = yield* ModelLimits;
  const run = yield* RunState;
  const reporter = yield* Reporter;
  const window = ReportedUsage.plateau(size, snapshot.model);
  // An edit shrinks the prompt, which could hold the count still as well.
  if (
    !window ||
    window >= limits.window * 0.9 ||
    snapshot.context.some(({ sourceEntry }) => sourceEntry.type === "context_edit")
  )
    return;
  const canAdapt = window >= SMALLEST_WINDOW;
  if (canAdapt) yield* known.learn(snapshot.model, { window });
  if (!(yield* run.isFirst(`truncation ${keyOf(snapshot.model)}`))) return;
  yield* reporter.notify(
    `The server seems to read only ${Format.tokens(window)} tokens of each request and silently drop the rest, although ${Format.tokens(limits.window)} are declared. ${canAdapt ? "The context will now be kept under that. To use more, raise" : "Raise"} the server's context size.`,
    "warning",
  );
});
