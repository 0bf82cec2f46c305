import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { EntryType } from "../../src/domain/Names.ts";
import * as Forgotten from "../../src/domain/visibility/Forgotten.ts";
import { makeInheritForgets } from "../../src/programs/carryOver.ts";
import { memorySession, memorySessionFiles, testLayer } from "../../src/testing.ts";

it.effect("gives the handoff of an earlier release its parent's forgets, once, and without their text", () =>
  Effect.gen(function* () {
    const [old, session] = [memorySession(), memorySession()];
    const append = ({ manager }, type, data) => manager.appendCustomEntry(type, { version: 1, ...data });
    const leaf = append(old, EntryType.forget, { id: old.user("It is heron-81."), part: 0, offset: 6, length: 8 });
    append(session, EntryType.origin, { file: "old", leaf, hasForgotten: true, words: [] });
    const branch = () => JSON.parse(JSON.stringify(session.manager.getBranch()));
    const layer = testLayer(session.layer, memorySessionFiles({ old: old.manager }));
    const start = () => Effect.provide(makeInheritForgets(branch), layer);

    yield* start();
    yield* start();
    expect(branch()).toHaveLength(2);
    expect(JSON.stringify(branch())).not.toContain("heron");
    expect(Forgotten.filterOn(branch())("Use Heron-81.")).toBe("Use [forgotten].");

    append(session, EntryType.forget, { unforget: Forgotten.on(branch())[0].key });
    yield* start();
    expect(Forgotten.on(branch())).toEqual([]);
  }),
);
