/** Which saved sessions a search may read, and what it must leave out of them. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { EntryType } from "../../domain/Names.ts";
import * as SessionFile from "../../domain/session/SessionFile.ts";
import { handoffIn } from "../../domain/session/Stored.ts";
import type { Reach } from "../../domain/settings/Config.ts";
import * as Forgotten from "../../domain/visibility/Forgotten.ts";
import { SessionFiles } from "../../services/SessionFiles.ts";

export interface Source {
  readonly header: SessionFile.Header;
  /** Where it was handed off from. Without it, all of its branches are read. */
  readonly leaf?: string;
}

interface OtherSessions {
  /** Oldest first. */
  readonly sources: ReadonlyArray<Source>;
  /** The file of the session at which the handoffs could be followed no further, or "" if that was never saved. */
  readonly lost: string | undefined;
  readonly filter: Forgotten.Filter;
}

/** The forgets that hold in one session, and the keys of those that were taken back there. */
interface Forgets {
  readonly inForce: ReadonlyArray<Forgotten.Forgotten>;
  readonly takenBack: ReadonlySet<string>;
}

const forgetsAmong = (entries: ReadonlyArray<SessionEntry>): Forgets => ({
  inForce: Forgotten.on(entries),
  takenBack: Forgotten.takenBack(entries),
});

/** Forks and handoffs copy a forget, and taking back any copy takes back them all. */
const inForceAcross = (sessions: ReadonlyArray<Forgets>): ReadonlyArray<Forgotten.Forgotten> => {
  const takenBack = new Set(sessions.flatMap((session) => [...session.takenBack]));
  return sessions.flatMap(({ inForce }) => inForce).filter(({ key }) => !takenBack.has(key));
};

/** The sessions that `branch` was handed off from, and the forgets that hold in them. */
export const handoffsTo = Effect.fnUntraced(function* (branch: ReadonlyArray<SessionEntry>) {
  const files = yield* SessionFiles;
  const sources: Array<Source> = [];
  const forgets: Array<Forgets> = [];
  let lost: string | undefined;
  for (let origin = branch.map(handoffIn).find(Boolean); origin;) {
    const { file = "", leaf } = origin;
    if (sources.some(({ header }) => header.file === file)) break;
    const session = yield* Effect.orElseSucceed(files.read(file), () => undefined);
    if (!session) {
      lost = file;
      break;
    }
    sources.unshift({ header: session.header, leaf });
    forgets.unshift(forgetsAmong(session.entries));
    origin = SessionFile.branchOf(session, leaf).map(handoffIn).find(Boolean);
  }
  return { sources, lost, forgets, forgotten: inForceAcross(forgets) };
});

const forgetsIn = Effect.fnUntraced(function* ({ file }: SessionFile.Header) {
  const files = yield* SessionFiles;
  if (!(yield* files.mentions(file, `"${EntryType.forget}"`))) return forgetsAmong([]);
  const { entries } = yield* Effect.orElseSucceed(files.read(file), () => ({ entries: [] }));
  return forgetsAmong(entries);
});

/**
 * Forks and handoffs copy text from one file to another, and people paste it again, so what was forgotten in any session
 * of the project is left out of them all. A forget on `branch` holds even if another session has taken its copy back.
 */
export const otherSessions = Effect.fn("otherSessions")(function* (branch: ReadonlyArray<SessionEntry>, reach: Reach) {
  const files = yield* SessionFiles;
  const { sources, lost, forgets } = yield* handoffsTo(branch);
  const project = reach === "project" || sources.length > 0 ? yield* files.list : [];
  const own = forgetsAmong(branch);
  const elsewhere = yield* Effect.forEach(project, forgetsIn);
  const filter = Forgotten.filterOf([...own.inForce, ...inForceAcross([own, ...forgets, ...elsewhere])]);
  if (reach === "session") return { sources, lost, filter } satisfies OtherSessions;
  // `pi --session FILE` works on a file that can lie outside the project's folder.
  const outside = sources.filter(({ header }) => !project.some(({ file }) => file === header.file));
  const all: ReadonlyArray<Source> = [...outside, ...project.map((header) => ({ header }))];
  return { sources: all, lost, filter } satisfies OtherSessions;
});
