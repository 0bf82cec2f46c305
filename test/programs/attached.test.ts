import * as Effect from "effect/Effect";
import { it } from "@effect/vitest";
import { buildSessionProjection } from "@earendil-works/pi-coding-agent";
import { expect } from "vitest";
import { text } from "../../harness/content.ts";
import { EntryType } from "../../src/domain/Names.ts";
import { textOf } from "../../src/domain/session/Messages.ts";
import { noteRunStart, withAttached } from "../../src/programs/attached.ts";
import { measureContext } from "../../src/programs/situation.ts";
import { memorySession } from "../../src/testing.ts";
import { world } from "../support/fixtures.ts";

const details = { mode: "plan" };

/** A test in a run whose prompt came with the hidden `content`, which a compaction has removed. */
const after = (name, content, body) =>
  it.effect(name, () => {
    const session = memorySession();
    session.user("Plan it.");
    const id = session.manager.appendCustomMessageEntry("plan", content, false, details);
    const compact = () =>
      session.apply([{ type: "compaction", summary: "Notes.", firstKeptEntryId: session.assistant("Working.") }]);
    compact();
    const sent = Effect.suspend(() => withAttached(buildSessionProjection(session.manager.getBranch()).messages));
    return world({ session }).provide(Effect.gen(() => body({ session, id, compact, sent })));
  });

const blocks = [{ type: "text", text: "Do not edit." }];

after("puts a message back with its blocks and its details", blocks, function* ({ sent }) {
  expect((yield* sent)[1]).toMatchObject({ customType: "plan", content: blocks, details });
});

after("keeps the details of one that a hook has masked", "Ask ann@example.com.", function* ({ session, id, sent }) {
  session.manager.appendCustomEntry(EntryType.mask, { version: 1, id, shown: { content: "Ask ***." } });
  expect((yield* sent)[1]).toMatchObject({ content: "Ask ***.", details });
});

after("clips a long one in the same place whatever the provider counts", text("prose", 90_000), function* (t) {
  const { content } = (yield* t.sent)[1];
  for (const input of [9000, 15_000, 22_000]) {
    t.session.user(text("prose", 20_000));
    t.session.assistant({ text: "Go on.", usage: { input, output: 3 } });
  }
  expect(content.length).toBeLessThan(30_000);
  expect((yield* t.sent)[1].content).toBe(content);
});

after("moves it before a checkpoint only when that holds the message of a later run", "Order.", function* (t) {
  const opening = Effect.map(t.sent, (messages) => messages.slice(0, 2).map(textOf));
  yield* opening;
  yield* noteRunStart(yield* measureContext(), { role: "custom", customType: "job" });
  t.session.manager.appendCustomMessageEntry("job", "Go ahead.", true);
  expect(yield* opening).toEqual(["Notes.", "Order."]);
  t.compact();
  expect(yield* opening).toEqual(["Order.", "Notes."]);
});
