/** `/compaction export`: the checkpoint of a handoff, written to a file. */
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import * as DateTime from "effect/DateTime";
import * as Effect from "effect/Effect";
import { FileSystem } from "effect/FileSystem";
import type { PlatformError } from "effect/PlatformError";
import * as Format from "../../domain/Format.ts";
import * as Markdown from "../../domain/views/Markdown.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { renderCheckpoint } from "../commit/checkpoint.ts";
import type { JobServices } from "../job/job.ts";
import { CommandRefused, refuse } from "./CommandRefused.ts";
import { summarizeBranch } from "./wholeBranch.ts";
import { PiSession } from "../../services/PiSession.ts";

/** The first of `checkpoint-DAY.md`, `checkpoint-DAY-2.md` and so on that `cwd` does not have. */
const freeName = Effect.fnUntraced(function* (
  cwd: string,
  day: string,
): Effect.fn.Return<string, PlatformError, FileSystem> {
  const taken = new Set(yield* (yield* FileSystem).readDirectory(cwd));
  let name = `checkpoint-${day}.md`;
  for (let n = 2; taken.has(name); n++) name = `checkpoint-${day}-${n}.md`;
  return name;
});

export const exportTo = Effect.fn("export")(
  function* (
    typed: string | undefined,
  ): Effect.fn.Return<string, CommandRefused | NoModel | PlatformError, JobServices | FileSystem> {
    const fs = yield* FileSystem;
    const session = yield* PiSession;
    const { cwd } = yield* session.snapshot();
    const day = DateTime.formatIsoDate(DateTime.setZone(yield* DateTime.now, DateTime.zoneMakeLocal()));
    const name = typed ?? (yield* freeName(cwd, day));
    const path = resolve(cwd, name.replace(/^~(?=[\\/]|$)/, homedir));
    // Before the summary is paid for.
    if (yield* fs.exists(path)) return yield* refuse(`Not exported: ${name} already exists. Give another name.`);
    if (!(yield* fs.exists(dirname(path)))) return yield* refuse(`Not exported: there is no folder ${dirname(name)}.`);

    const { situation, cut, written, remark } = yield* summarizeBranch("export", undefined);
    const config = { ...situation.config, redactSecrets: true };
    const { text } = yield* renderCheckpoint({ ...situation, config }, cut, written, { canRecall: false });
    yield* fs.writeFileString(path, Markdown.of(text, day), { flag: "wx" });
    return `Wrote ${path}, with the secrets that could be found redacted. Read it before you share it. ${remark}`.trim();
  },
  Effect.catchTag("PlatformError", ({ message }) => refuse(`Not exported: ${Format.clause(message)}.`)),
);
