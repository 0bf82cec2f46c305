/** The extension, plus a record of what the model wrote for it and of what the agent was last sent. */
import { appendFileSync, writeFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { textOf } from "../../src/domain/session/Messages.ts";
import { makeExtension, ModelClient } from "../../src/index.ts";

export interface Written {
  readonly purpose: string;
  readonly outcome: string;
  readonly input?: number;
  readonly cached?: number;
  readonly text: string;
}

const record = (written: Written): Effect.Effect<void> =>
  Effect.sync(() => appendFileSync("written.jsonl", `${JSON.stringify(written)}\n`));

const layer = Layer.effect(
  ModelClient,
  Effect.map(ModelClient, (live) =>
    ModelClient.of({
      complete: (request, onOutput) =>
        live.complete(request, onOutput).pipe(
          Effect.tap((reply) =>
            record({
              purpose: request.purpose,
              outcome: reply.stopReason,
              input: reply.usage.input,
              cached: reply.usage.cacheRead,
              text: textOf(reply),
            }),
          ),
          Effect.tapError(({ _tag, message }) => record({ purpose: request.purpose, outcome: _tag, text: message })),
        ),
    }),
  ),
);

export default (pi: ExtensionAPI): void => {
  void makeExtension({ layer })(pi);
  pi.on("before_provider_request", ({ payload }) => writeFileSync("request.json", JSON.stringify(payload)));
};
