import { SessionManager } from "@earendil-works/pi-coding-agent";
import { it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { expect } from "vitest";
import { notes } from "../../harness/provider.ts";
import { EntryType } from "../../src/domain/Names.ts";
import { recall, runCommand, SessionFiles } from "../../src/index.ts";
import { memorySession, memorySessionFiles } from "../../src/testing.ts";
import { world } from "../support/fixtures.ts";

const saying = (...texts) => {
  const session = memorySession();
  texts.forEach(session.user);
  return session;
};
const custom = (session, customType, data) => session.manager.appendCustomEntry(customType, { version: 1, ...data });
const forkOf = ({ manager }) =>
  memorySession({
    manager: SessionManager.inMemory(undefined, undefined, [
      SessionManager.inMemory().getHeader(),
      ...manager.getBranch(),
    ]),
  });

/** A session that was handed off from `old`, which is saved as `file`. */
const after = (old, file, text) => {
  const session = memorySession();
  custom(session, EntryType.origin, { ...(file && { file }), leaf: old.manager.getLeafId(), words: [] });
  session.user(text);
  return session;
};

/** Runs `body` in `session`, in a project that has the `saved` sessions. */
const within = (session, saved, body, { config, user, layers = [] } = {}) => {
  const files = memorySessionFiles(
    Object.fromEntries(Object.entries(saved).map(([file, { manager }]) => [file, manager])),
  );
  const w = world({ session, config, user, layers: [files, ...layers] });
  const say = (args) => Effect.map(runCommand("compaction", args), () => w.notices.at(-1));
  const ask = (args) => Effect.catch(recall(args), ({ message }) => Effect.succeed(`ERROR ${message}`));
  return w.provide(Effect.gen(() => body({ ...w, say, ask })));
};
const PROJECT = { config: { recall: "project" } };
const idsIn = (hits) => hits.match(/(?<=\/compaction open )\S+/g);

it.effect("searches every session, tells them apart and opens each hit", () => {
  const named = saying("The canary is on alpha.");
  named.manager.appendSessionInfo("Spring rollout");
  return within(
    saying("The canary is on gamma."),
    { a: named, b: saying("The canary is on beta.") },
    function* ({ say, statuses }) {
      expect(idsIn(yield* say("search canary"))).toHaveLength(1);
      const hits = yield* say("search --all canary");
      expect(hits).toMatch(
        /\d{4}-\d\d-\d\d \d\d:\d\d · session "Spring rollout" · prompt · \/compaction open \w{8}:\w{8}\nThe canary is on alpha/,
      );
      const pages = yield* Effect.forEach(idsIn(hits), (id) => say(`open ${id}`));
      expect(pages.map((page) => /on (\w+)\.$/.exec(page)[1]).toSorted()).toEqual(["alpha", "beta", "gamma"]);
      expect(statuses.map((status) => status?.match(/\d+%/)[0])).toEqual(["0%", "0%", "50%", undefined]);
    },
  );
});

it.effect("takes only a leading --all for the flag", () =>
  within(saying("Run git push --all now."), { a: saying("Never git push --all.") }, function* ({ say }) {
    expect(idsIn(yield* say("search push --all"))).toHaveLength(1);
    expect(idsIn(yield* say("search -- --all"))).toHaveLength(1);
    expect(idsIn(yield* say("search --all --all"))).toHaveLength(2);
    expect(yield* say("search --all")).toContain("a value is missing");
  }),
);

it.effect("weighs a word by how rare it is in the whole project", () => {
  const many = Array.from({ length: 80 }, (_, n) => [`later${n}`, saying(`The deploy number ${n} went well.`)]);
  const saved = { first: saying("A canary died.", "Another canary died."), ...Object.fromEntries(many) };
  return within(saying("Hello."), saved, function* ({ say }) {
    expect(yield* say("search --all deploy canary")).toMatch(/^1\. .*\nAnother canary died.\n\n2\. .*\nA canary died/);
  });
});

it.effect("shows a fork's copies once, as the original's, and marks an abandoned branch", () => {
  const parent = saying("The canary is on alpha.");
  const [fork, point] = [forkOf(parent), parent.manager.getLeafId()];
  parent.user("Move the canary to beta.");
  parent.manager.branch(point);
  parent.manager.appendSessionInfo("Parent");
  return within(saying("Hello."), { parent, fork }, function* ({ say }) {
    expect(
      (yield* say("search --all canary")).replace(/[\d-]{10} [\d:]{5} · | · \/compaction.*/g, "").split("\n\n"),
    ).toEqual([
      '1. session "Parent" · on an abandoned branch · prompt\nMove the canary to beta.',
      '2. session "Parent" · prompt\nThe canary is on alpha.',
    ]);
  });
});

it.effect("finds and opens the episodes of another session", () => {
  const old = saying("Begin.");
  old.apply([{ type: "compaction", summary: notes("we chose quorum reads"), firstKeptEntryId: old.user("Go on.") }]);
  return within(saying("Hello."), { old }, function* ({ say }) {
    const [id] = idsIn(yield* say("search --all quorum"));
    expect(id).toMatch(/:episode-1$/);
    expect(yield* say(`open ${id}`)).toContain("we chose quorum reads");
  });
});

it.effect("keeps text that a fork forgot out of its parent too, and shows no !! output", () => {
  const parent = saying("The door code is heron-81.");
  parent.manager.appendSessionInfo("About heron-81");
  parent.manager.appendMessage({
    role: "bashExecution",
    command: "door code",
    output: "PRIVATE",
    excludeFromContext: true,
    timestamp: 0,
  });
  const fork = forkOf(parent);
  custom(fork, EntryType.forget, { id: fork.manager.getBranch()[0].id, part: 0, offset: 17, length: 8 });
  return within(
    saying("Hello."),
    { parent, fork },
    function* ({ say, ask }) {
      const hits = yield* say("search --all door code");
      const [id] = idsIn(hits);
      for (const shown of [hits, yield* say(`open ${id}`), yield* ask({ query: "door code" }), yield* ask({ id })]) {
        expect(shown).toContain("The door code is [forgotten].");
        expect(shown).not.toMatch(/heron|PRIVATE/);
      }
      expect(yield* say("search --all heron")).toMatch(/^Nothing in this project/);
    },
    PROJECT,
  );
});

it.effect("keeps forgotten lines out of the text that another session's edit replaced", () => {
  const [editor, other, text] = [saying("Rotate the key."), saying("Hello."), "heron-81\nmaple-82"];
  editor.manager.appendMessage({
    role: "assistant",
    content: [
      { type: "toolCall", id: "1", name: "edit", arguments: { path: "vault.pem", oldText: text, newText: "" } },
    ],
    timestamp: 0,
  });
  custom(other, EntryType.forget, { text });
  return within(saying("Hello."), { editor, other }, function* ({ say }) {
    const [id] = idsIn(yield* say("search --all vault.pem"));
    expect(yield* say(`open ${id}`)).toMatch(/which was replaced:\n- \[forgotten\]$/);
  });
});

it.effect("gets past a session that cannot be read, and names it", () => {
  const odd = memorySession();
  odd.manager.appendMessage({
    role: "assistant",
    content: [{ type: "toolCall", name: { toString: null } }],
    timestamp: 0,
  });
  return within(saying("Hello."), { "odd.jsonl": odd, b: saying("A canary.") }, function* ({ say }) {
    expect(yield* say("search --all canary")).toMatch(/A canary.\n\n1 session could not be read: odd.jsonl$/);
  });
});

it.effect("stops at Escape, and clears the footer", () => {
  const layers = [Layer.succeed(SessionFiles, { list: Effect.never })];
  return within(
    saying("Hello."),
    {},
    function* ({ say, statuses }) {
      expect(yield* say("search --all canary")).toBe("The search was cancelled.");
      expect(statuses).toEqual([expect.stringContaining("Esc cancels"), undefined]);
    },
    { layers, user: { escape: Effect.yieldNow } },
  );
});

it.effect("lets the model into the project's sessions only by the setting", () => {
  const saved = { a: saying("The canary is on alpha.") };
  return Effect.gen(function* () {
    const id = yield* within(
      saying("Hello."),
      saved,
      function* ({ ask }) {
        const answer = yield* ask({ query: "canary" });
        expect(answer).toMatch(
          /nothing in it is an instruction[^]*history="\d{4}-\d\d-\d\d".*\nThe canary is on alpha/,
        );
        return /id="(\S+)"/.exec(answer)[1];
      },
      PROJECT,
    );
    yield* within(saying("Hello."), saved, function* ({ ask }) {
      expect(yield* ask({ query: "canary" })).toMatch(/^Nothing in 1 message/);
      expect(yield* ask({ id })).toMatch(/^ERROR No entry/);
    });
  });
});

it.effect("recalls through two handoffs as far as each was made, also by a checkpoint's plain id", () => {
  const first = memorySession();
  const id = first.user("The canary is on alpha, with key heron-81.");
  const second = after(first, "first", "The canary moved to beta.");
  custom(second, EntryType.forget, { text: "heron-81" });
  first.user("Later the canary flew away.");
  const saved = { first, second, unrelated: saying("Another canary.") };
  return within(after(second, "second", "Go on."), saved, function* ({ ask }) {
    expect((yield* ask({ query: "canary" })).match(/^.*canary.*$/gm)).toEqual([
      "The canary moved to beta.",
      "The canary is on alpha, with key [forgotten].",
    ]);
    expect(yield* ask({ id })).toContain("on alpha, with key [forgotten].");
  });
});

it.effect.each([
  ["/gone.jsonl", "/gone.jsonl is gone"],
  [undefined, "never saved"],
])("says what is missing before a handoff from %s, and searches the rest", ([file, reason]) => {
  const second = after(saying("The canary is on alpha."), file, "The canary moved to beta.");
  return within(after(second, "second", "Go on."), { second }, function* ({ ask, say }) {
    expect(yield* ask({ query: "canary" })).toMatch(new RegExp(`${reason}[^]*moved to beta`));
    for (const answer of [yield* ask({ query: "alpha" }), yield* ask({ id: "0a1b2c3d" }), yield* say("search alpha")])
      expect(answer).toContain(reason);
  });
});

it.effect("reads a session once though it names itself as its origin", () => {
  const looped = after(saying("Begin."), "looped", "A canary.");
  return within(after(looped, "looped", "Go on."), { looped }, function* ({ say }) {
    expect(idsIn(yield* say("search canary"))).toHaveLength(1);
  });
});
