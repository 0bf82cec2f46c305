/**
 * Everything that a checkpoint would hold if it had room. It is read from the branch each time, so nothing decays from
 * one compaction to the next. Its texts are whole, so that secrets can be taken out before anything is clipped.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Branch from "../session/Branch.ts";
import type { Line } from "../session/Branch.ts";
import * as Pins from "../session/Pins.ts";
import * as Forgotten from "../visibility/Forgotten.ts";
import * as Conversation from "./Conversation.ts";
import * as Notes from "./Notes.ts";
import * as Work from "./work/Work.ts";

export interface Contents {
  readonly conversation: Conversation.Conversation;
  /** How many of the lines leave the context. */
  readonly end: number;
  readonly notes: Notes.Notes;
  /** Whether the notes stop short of the cut. */
  readonly provisional: boolean;
  readonly pins: ReadonlyArray<string>;
  readonly work: Work.Work;
}

/** For a cut before the entry `cut`, or after all of `lines`. Paths are given relative to `cwd`. */
export const of = (
  branch: ReadonlyArray<SessionEntry>,
  lines: ReadonlyArray<Line>,
  cut: string | undefined,
  written: Notes.Written | undefined,
  cwd: string,
): Contents => {
  const end = cut === undefined ? lines.length : Branch.splitAt(branch, lines, cut)[0].length;
  // Pins, and words from other branches and sessions, do not come from `lines`, which alone have been filtered.
  return Forgotten.filterOn(branch)({
    conversation: Conversation.of(branch, lines, end, written?.whole),
    end,
    notes: Notes.of(branch, written, lines),
    provisional: written?.uncoveredFrom !== undefined,
    pins: Pins.of(branch),
    work: Work.of(branch, lines, end, cwd),
  });
};
