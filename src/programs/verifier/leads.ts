import * as Effect from "effect/Effect";
import * as Leads from "../../domain/checkpoint/Leads.ts";
import * as Transcript from "../../domain/prompts/Transcript.ts";
import type { Case } from "../../domain/prompts/VerifierPrompt.ts";

/** Compares the draft with all that it may draw on. The agent shares Pi's one thread, so it gets a turn after each message. */
export const findLeads = Effect.fn("findLeads")(function* ({
  brief,
  draft,
  previous,
  span,
  tail,
}: Case): Effect.fn.Return<Leads.Leads> {
  const known = new Set(Leads.vocabularyOf(`${brief.request ?? ""}\n${previous ?? ""}`));
  for (const { message } of [...span, ...tail]) {
    for (const word of Leads.vocabularyOf(Transcript.body(message))) known.add(word);
    yield* Effect.yieldNow;
  }
  return Leads.of(draft, span, known);
});
