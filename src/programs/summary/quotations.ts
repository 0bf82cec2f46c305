/** Gives the check of quotations the texts of the branch, divided by who wrote them. */
import * as Effect from "effect/Effect";
import * as Conversation from "../../domain/checkpoint/Conversation.ts";
import * as Quotations from "../../domain/prompts/Quotations.ts";
import type * as Summary from "../../domain/prompts/Summary.ts";
import * as MessageText from "../../domain/session/MessageText.ts";
import * as Pins from "../../domain/session/Pins.ts";
import { History } from "../../services/History.ts";
import { PiSession } from "../../services/PiSession.ts";

/** `notes` with a mark on each quotation that the branch does not bear out. The state may quote any part of it. */
export const checkQuotations = Effect.fn("checkQuotations")(function* (
  { brief, previous }: Summary.Task,
  notes: string,
) {
  const session = yield* PiSession;
  const history = yield* History;
  const snapshot = yield* Effect.orElseSucceed(session.snapshot(), () => undefined);
  if (!snapshot) return notes;
  const branch = snapshot.branch();
  const lines = yield* history.read(branch);
  return Quotations.checked(notes, {
    // The system prompt holds the user's AGENTS.md.
    byUser: () => [
      ...Conversation.allIn(branch, lines).flatMap(({ type, text }) => (type === "user" ? text : [])),
      ...Pins.of(branch),
      brief.instructions ?? "",
      snapshot.systemPrompt,
    ],
    byAnyone: () => [...lines.map(({ message }) => MessageText.body(message)), previous?.text ?? ""],
  });
});
