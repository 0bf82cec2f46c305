import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import type { Shortening } from "../../domain/context/shorten/Shortening.ts";
import { EntryType } from "../../domain/Names.ts";
import { type Rescue, VERSION } from "../../domain/session/Stored.ts";
import { Reporter } from "../../services/Reporter.ts";

/** The entries that save `shortening`, and tell the user of it. With `retry`, the failed request is then sent again. */
export const rescue = Effect.fn("rescue")(function* ({ edits, notice }: Shortening, retry: boolean = false) {
  const reporter = yield* Reporter;
  const data: Rescue = { version: VERSION, edited: edits.map(({ targetId }) => targetId), retry, notice };
  yield* reporter.echo(notice);
  const record: SessionBoundaryDraft = { type: "custom", customType: EntryType.rescue, data };
  return [...edits, record];
});
