/**
 * Reads the past: the present branch as the model was allowed to see it, and the project's session files.
 */
import { join, resolve } from "node:path";
import { type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { FileSystem } from "effect/FileSystem";
import * as Layer from "effect/Layer";
import * as Stream from "effect/Stream";
import * as SessionFile from "../domain/session/SessionFile.ts";
import * as Visible from "../domain/visibility/Visible.ts";
import { History, SessionFiles, type SessionReader, SessionUnreadable } from "../services/History.ts";

export const HistoryLive: Layer.Layer<History> = Layer.succeed(History, {
  read: (branch) => Effect.sync(() => Visible.lines(branch)),
});

const HEADER_CHUNK_BYTES = 4096;
/** Pi's screen and keyboard get a turn after each chunk. */
const CHUNK_BYTES = 1024 * 1024;

/**
 * The project's usual folder for sessions, and the folder that Pi saves to now. The second differs under
 * `--session-dir`, and there is none under `--no-session`. Older versions of Pi save to the folder of the file that
 * `--session` names.
 */
const foldersOf = ({ sessionManager, cwd }: ExtensionContext): ReadonlySet<string> => {
  const usual = resolve(getAgentDir(), "sessions", `--${cwd.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`);
  return new Set([usual, resolve(sessionManager.getSessionDir() || usual)]);
};

const make = (ctx: ExtensionContext, fs: FileSystem): SessionReader => {
  // Reading a named pipe would never end.
  const linesOf = (file: string, chunkSize: number): Stream.Stream<unknown, SessionUnreadable> =>
    fs.stat(file).pipe(
      Effect.map(({ type }) => (type === "File" ? fs.stream(file, { chunkSize }) : Stream.empty)),
      Stream.unwrap,
      Stream.decodeText,
      Stream.splitLines,
      Stream.filter((line) => line !== ""),
      Stream.map(SessionFile.parseLine),
      Stream.mapError(() => new SessionUnreadable({ file })),
    );

  const headerOf = (file: string): Effect.Effect<SessionFile.Header | undefined> =>
    Stream.runCollect(Stream.take(linesOf(file, HEADER_CHUNK_BYTES), 1)).pipe(
      Effect.map(([first]) => SessionFile.headerIn(file, first)),
      Effect.orElseSucceed(() => undefined),
    );

  const filesIn = (folder: string): Effect.Effect<ReadonlyArray<string>> =>
    fs.readDirectory(folder).pipe(
      Effect.map((names) => names.filter((name) => name.endsWith(".jsonl")).map((name) => join(folder, name))),
      Effect.orElseSucceed(() => []),
    );

  return {
    list: Effect.gen(function* () {
      const files = (yield* Effect.forEach(foldersOf(ctx), filesIn)).flat();
      // Projects can share a folder: `/a/b` and `/a-b` do by default, and all do under `--session-dir`.
      return (yield* Effect.forEach(files, headerOf, { concurrency: 8 }))
        .flatMap((header) => (header?.cwd && resolve(header.cwd) === resolve(ctx.cwd) ? header : []))
        .toSorted((a, b) => a.timestamp.localeCompare(b.timestamp));
    }).pipe(Effect.withSpan("SessionFiles.list")),
    read: Effect.fn("SessionFiles.read")(function* (file) {
      const lines = yield* Stream.runCollect(linesOf(file, CHUNK_BYTES));
      return SessionFile.of(file, lines) ?? (yield* new SessionUnreadable({ file }));
    }),
    mentions: (file, text) =>
      fs.readFile(file).pipe(
        Effect.map(({ buffer, byteOffset, length }) => Buffer.from(buffer, byteOffset, length).includes(text)),
        Effect.orElseSucceed(() => true),
      ),
  };
};

export const SessionFilesLive = (ctx: ExtensionContext): Layer.Layer<SessionFiles, never, FileSystem> =>
  Layer.effect(
    SessionFiles,
    FileSystem.useSync((fs) => make(ctx, fs)),
  );
