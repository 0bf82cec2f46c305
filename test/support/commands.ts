import { it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { textOf } from "../../src/domain/session/Messages.ts";
import { beforeCompact, confirmCommit, runCommand } from "../../src/index.ts";
import { measureContext } from "../../src/programs/situation.ts";
import { memorySession, usableSummary } from "../../src/testing.ts";
import { withTurns, world } from "./fixtures.ts";

/** Each summary differs from the last: "summary 1", "summary 2". */
const numbered = (_, attempt) => Effect.succeed(usableSummary(`summary ${attempt + 1}`));

/** A test of commands on a headless session of about 56,000 tokens, whose first message is `opening`. */
export const commandTest = (name, { opening = "Begin.", config, ...options }, body) =>
  it.effect(name, () => {
    const session = memorySession({ headless: true });
    session.user(opening);
    session.assistant("Noted.");
    withTurns(session, 15);
    const w = world({ session, script: numbered, config: { summarizer: "one-pass", ...config }, ...options });
    const say = (args) => Effect.map(runCommand("compaction", args), () => w.notices.at(-1));
    const compact = Effect.gen(function* () {
      session.apply([(yield* beforeCompact({ reason: "manual", instructions: undefined })).compaction]);
      yield* confirmCommit;
    });
    const context = Effect.map(measureContext(), ({ snapshot }) =>
      snapshot.context.flatMap(({ messages }) => messages.map(textOf)).join("\n"),
    );
    const lastRequest = () => JSON.stringify(w.requests.at(-1).conversation);
    return w.provide(Effect.gen(() => body({ ...w, say, compact, context, lastRequest })));
  });
