import type { SessionManager } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as SessionFile from "../../domain/session/SessionFile.ts";
import { SessionFiles, SessionUnreadable } from "../../services/SessionFiles.ts";

/** A project whose saved sessions are `managers`, oldest first, each under the name of its file. */
export const memorySessionFiles = (managers: Readonly<Record<string, SessionManager>>): Layer.Layer<SessionFiles> => {
  const saved = (file: string): SessionFile.SessionFile | undefined =>
    SessionFile.of(file, [managers[file]?.getHeader(), ...(managers[file]?.getEntries() ?? [])]);
  return Layer.succeed(SessionFiles, {
    list: Effect.sync(() => Object.keys(managers).flatMap((file) => saved(file)?.header ?? [])),
    read: (file) =>
      Effect.suspend(() => Effect.mapError(Effect.fromNullishOr(saved(file)), () => new SessionUnreadable({ file }))),
    mentions: (file, text) => Effect.sync(() => JSON.stringify(saved(file) ?? "").includes(text)),
  });
};
