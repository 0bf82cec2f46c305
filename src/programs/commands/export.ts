/** `/compaction export`: the checkpoint of the whole branch, written to a new file as a document. */
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import * as DateTime from "effect/DateTime";
import * as Effect from "effect/Effect";
import { FileSystem } from "effect/FileSystem";
import type { PlatformError } from "effect/PlatformError";
import * as Format from "../../domain/Format.ts";
import * as Markdown from "../../domain/views/Markdown.ts";
import { PiSession } from "../../services/PiSession.ts";
import { renderCheckpoint } from "../commit/checkpoint.ts";
import { refuse } from "./CommandRefused.ts";
import { summarizeBranch } from "./wholeBranch.ts";

/** The first of `checkpoint-DAY.md`, `checkpoint-DAY-2.md` and so on that is not `taken`. */
const freeName = (taken: ReadonlyArray<string>, day: string): string => {
  let name = `checkpoint-${day}.md`;
  for (let n = 2; taken.includes(name); n++) name = `checkpoint-${day}-${n}.md`;
  return name;
};

/** The system's own words name the cause, such as a full disk, where Effect's say only "Unknown". */
const causeOf = ({ reason, message }: PlatformError): string =>
  reason.cause instanceof Error ? reason.cause.message : message;

export const exportTo = Effect.fn("export")(
  function* (typed: string | undefined) {
    const fs = yield* FileSystem;
    const session = yield* PiSession;
    const { cwd } = yield* session.snapshot();
    const day = DateTime.formatIsoDate(DateTime.setZone(yield* DateTime.now, DateTime.zoneMakeLocal()));
    const name = typed ?? freeName(yield* fs.readDirectory(cwd), day);
    const path = resolve(cwd, name.replace(/^~(?=[\\/]|$)/, homedir));
    // The name is checked before the summary is paid for.
    if (yield* fs.exists(path)) return yield* refuse(`Not exported: ${name} already exists. Give another name.`);
    if (!(yield* fs.exists(dirname(path)))) return yield* refuse(`Not exported: there is no folder ${dirname(name)}.`);

    const { situation, cut, written, remark } = yield* summarizeBranch("export", undefined);
    const config = { ...situation.config, redactSecrets: true };
    const { parts } = yield* renderCheckpoint({ ...situation, config }, cut, written, { canRecall: false });
    // A failed write leaves no half file. A file that someone else made meanwhile is not ours to remove.
    yield* fs
      .writeFileString(path, Markdown.of(parts, basename(resolve(cwd)), day), { flag: "wx" })
      .pipe(
        Effect.tapError(({ reason }) =>
          reason._tag === "AlreadyExists" ? Effect.void : Effect.ignore(fs.remove(path)),
        ),
      );
    return `Wrote ${path}, with the secrets that could be found redacted. Read it before you share it. ${remark}`.trim();
  },
  Effect.catchTag("PlatformError", (error) => refuse(`Not exported: ${Format.clause(causeOf(error))}.`)),
);
