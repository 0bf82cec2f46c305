// A Pi extension: pi-effect-compact with its model layer replaced by one that logs each request.
import * as Effect from "effect/Effect";
import { FileSystem } from "effect/FileSystem";
import * as Layer from "effect/Layer";
import { makeExtension, ModelClient } from "pi-effect-compact";

const Logged: Layer.Layer<ModelClient, never, ModelClient | FileSystem> = Layer.effect(
  ModelClient,
  Effect.gen(function* () {
    const live = yield* ModelClient;
    const fs = yield* FileSystem;
    const log = (line: string): Effect.Effect<void> =>
      Effect.ignore(fs.writeFileString("compaction.log", `${line}\n`, { flag: "a" }));
    return ModelClient.of({
      complete: (request, onOutput) =>
        live
          .complete(request, onOutput)
          .pipe(Effect.tap(({ usage }) => log(`${request.purpose}: ${usage.totalTokens} tokens`))),
    });
  }),
);

export default makeExtension({ layer: Logged });
