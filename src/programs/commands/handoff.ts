/**
 * `/compaction handoff`: a compaction of the whole branch, whose entry goes into a new session. The conversation, the pins
 * and the episodes are stored there too, so that the new session's own checkpoints can go on from them.
 */
import * as Effect from "effect/Effect";
import * as Contents from "../../domain/checkpoint/Contents.ts";
import * as HandedOver from "../../domain/checkpoint/HandedOver.ts";
import * as Notes from "../../domain/checkpoint/Notes.ts";
import * as Format from "../../domain/Format.ts";
import { EntryType } from "../../domain/Names.ts";
import { UNSAVED } from "../../domain/session/Snapshot.ts";
import { forgetIn, Handoff, handoffIn, type Pin, total, VERSION } from "../../domain/session/Stored.ts";
import * as Forgotten from "../../domain/visibility/Forgotten.ts";
import { History } from "../../services/History.ts";
import { PiSession } from "../../services/PiSession.ts";
import { renderContents } from "../commit/checkpoint.ts";
import { compactionEntry } from "../commit/entry.ts";
import { redactorOf } from "../summary/secrets.ts";
import { refuse } from "./CommandRefused.ts";
import { summarizeBranch } from "./wholeBranch.ts";

export const handoff = Effect.fn("handoff")(function* (goal: string | undefined) {
  const history = yield* History;
  const session = yield* PiSession;
  const sessionFile = yield* session.file;
  const { situation, drafts, cut, written, rung, remark } = yield* summarizeBranch("handoff", goal);
  const branch = situation.snapshot.branch();
  const lines = yield* history.read(branch);
  const contents = Contents.of(branch, lines, cut, written, situation.snapshot.cwd);
  const rendered = yield* renderContents(situation, lines, contents);

  // The new branch has no earlier compaction to read the episodes from, and no span that is still to be summarized.
  const { uncoveredFrom: _left, ...notes } = written;
  const earlier = Notes.of(branch, { ...written, narrative: "" }, lines).episodes;
  const compaction = yield* compactionEntry(
    { cut, rung, written: { ...notes, earlier, follows: null } },
    rendered,
    situation.size,
    drafts,
  );

  const origin: Handoff = {
    version: VERSION,
    ...(sessionFile && { file: sessionFile }),
    leaf: branch.findLast(({ id }) => !id.startsWith(UNSAVED))?.id ?? "",
    ...(branch.some((entry) => forgetIn(entry) || handoffIn(entry)?.hasForgotten) && { hasForgotten: true }),
    words: [],
  };
  const pins = contents.pins.map((text): Pin => ({ version: VERSION, text, pinned: true }));
  const forgets = Forgotten.on(branch);
  const messages = HandedOver.messagesOf(branch, lines);
  const hide = yield* redactorOf(situation.config, lines, [messages, contents]);
  const size = Format.tokens(total(compaction.details.receipt.after));
  const isStarted = yield* session.newSession({
    messages: hide(messages),
    entries: [
      {
        customType: EntryType.origin,
        data: { ...origin, conversation: hide(HandedOver.conversationOf(contents.conversation)) },
      },
      ...pins.map((pin) => ({ customType: EntryType.pin, data: hide(pin) })),
      ...forgets.map((data) => ({ customType: EntryType.forget, data })),
    ],
    compaction,
    tokensBefore: situation.used,
    prompt: goal,
    notice: [
      `This is a new session, which goes on from a checkpoint: ${size} tokens in place of ${Format.tokens(situation.used)}.`,
      sessionFile && "The model can still search the old one, and /resume opens it.",
      remark,
      goal && !situation.snapshot.headless && "Your goal is in the editor: Enter sends it.",
    ]
      .filter(Boolean)
      .join(" "),
  });
  return isStarted ? undefined : yield* refuse("No handoff: another extension did not let Pi start a new session.");
});
