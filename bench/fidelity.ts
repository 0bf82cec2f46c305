/** Cuts a session, compacts it, and counts how much of what it went on to use is still at hand. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { migrateSessionEntries, parseSessionEntries, SessionManager } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { tokensIn } from "../harness/provider.ts";
import { beforeCompact, recall } from "../src/index.ts";
import { testModel } from "../src/layers/testing/memorySession.ts";
import { type MemorySession, memorySession, testLayer } from "../src/testing.ts";
import { type Fact, neededLater, visibleText } from "./scorer.ts";
import { percent, printTable, type Row, type Sample } from "./table.ts";

const CUTS = [0.4, 0.55, 0.7, 0.85];

interface Cut {
  readonly past: ReadonlyArray<AgentMessage>;
  readonly facts: ReadonlyArray<Fact>;
}

/** The nearest index from `at` that is not inside a tool batch. */
const boundary = (messages: ReadonlyArray<AgentMessage>, at: number): number => {
  const found = messages.findIndex(({ role }, index) => index >= at && role !== "toolResult");
  return found < 0 ? messages.length : found;
};

/** The session's own compactions are left out, so that each cut starts from the whole history. */
const cutsOf = (session: string): ReadonlyArray<Cut> => {
  const entries = parseSessionEntries(session);
  migrateSessionEntries(entries);
  const messages = SessionManager.inMemory("/", undefined, entries)
    .getBranch()
    .flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
  return CUTS.map((share) => {
    const at = boundary(messages, messages.length * share);
    return { past: messages.slice(0, at), facts: neededLater(messages.slice(0, at), messages.slice(at)) };
  });
};

const replay = (session: MemorySession, messages: ReadonlyArray<AgentMessage>): void => {
  for (const message of messages) if (!("summary" in message)) session.manager.appendMessage(message);
};

/** The end of `text` that counts `tokens`. */
const tailOf = (text: string, tokens: number): string => {
  let chars = tokens * 4;
  for (let pass = 0; pass < 4; pass++)
    chars = Math.min(text.length, Math.round((chars * tokens) / tokensIn(text.slice(-chars))));
  return text.slice(-chars);
};

type Score = Record<"facts" | "tail" | "context" | "exact" | "hinted" | "either" | "eitherHinted", number>;

const score = Effect.fnUntraced(function* (
  session: MemorySession,
  { past, facts }: Cut,
  compactions: number,
  total: Score,
) {
  for (let round = 0; round < compactions; round++) {
    replay(
      session,
      past.slice(
        boundary(past, (past.length * round) / compactions),
        boundary(past, (past.length * (round + 1)) / compactions),
      ),
    );
    const result = yield* beforeCompact({ reason: "manual", instructions: undefined });
    if (result?.compaction) session.apply([{ type: "compaction", ...result.compaction }]);
  }
  const context = visibleText(session.manager.buildSessionProjection().messages);
  const tail = tailOf(visibleText(past), tokensIn(context));
  for (const { text, hint } of facts) {
    // An answer with no match repeats the query, so only excerpts count.
    const finds = (query: string): ReturnType<typeof recall> =>
      Effect.map(recall({ query }), (answer) => (answer.includes("<excerpt") ? answer : ""));
    const [isKept, exact, hinted] = [
      context.includes(text),
      (yield* finds(text)).includes(text),
      (yield* finds(hint)).includes(text),
    ];
    const hits = {
      facts: true,
      tail: tail.includes(text),
      context: isKept,
      exact,
      hinted,
      either: isKept || exact,
      eitherHinted: isKept || hinted,
    };
    for (const [name, isHit] of Object.entries(hits)) total[name as keyof Score] += Number(isHit);
  }
});

export const fidelity = async (samples: ReadonlyArray<Sample>): Promise<void> => {
  const rows: Array<Row> = [];
  for (const [name, file] of samples) {
    const cuts = cutsOf(file);
    for (const compactions of [1, 5, 10]) {
      const total: Score = { facts: 0, tail: 0, context: 0, exact: 0, hinted: 0, either: 0, eitherHinted: 0 };
      for (const cut of cuts) {
        const session = memorySession({ model: testModel({ contextWindow: 200_000 }) });
        await Effect.runPromise(Effect.provide(score(session, cut, compactions, total), testLayer(session.layer)));
      }
      const { facts, ...shares } = total;
      rows.push([name, compactions, facts, ...Object.values(shares).map((hits) => percent(hits, facts))]);
    }
  }
  printTable(
    "Fidelity (the scripted summary holds no facts)",
    [
      "Session",
      "Compactions",
      "Facts",
      "Tail only",
      "In context",
      "Recall, exact",
      "Recall, hint",
      "Context or exact",
      "Context or hint",
    ],
    rows,
  );
};
