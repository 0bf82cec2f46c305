/**
 * Divides a branch into runs. A run lasts from the message that set the agent to work until the agent stopped. Pi
 * records no such boundary, so it is read from how each reply ended and from when each message was written. Where that
 * cannot tell, this extension has stored a `RunStart`.
 */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { NAME } from "../Names.ts";
import { isFromUser, replyIn } from "../session/Messages.ts";
import { runStartIn } from "../session/Stored.ts";

export type Status =
  | "in progress"
  | "answered"
  | "ended without a final reply"
  | "stopped before it was finished"
  | "failed before it was finished";

export interface Run {
  /** The ids of the messages that began it, and of those that the user sent while it went on. */
  readonly requests: Array<string>;
  status: Status;
  /** The agent's last reply in it. */
  reply?: SessionEntry;
}

type Entries = ReadonlyArray<SessionEntry>;

const STATUS: Readonly<Partial<Record<AssistantMessage["stopReason"], Status>>> = {
  stop: "answered",
  aborted: "stopped before it was finished",
  length: "stopped before it was finished",
  error: "failed before it was finished",
};

/** When another extension starts a run, at most this many of its messages count as the request. */
const MAX_JOB_MESSAGES = 3;

/** The entry's message, if another extension sent it. */
const noteIn = (entry: SessionEntry): { readonly display: boolean; readonly customType: string } | undefined => {
  const message = entry.type === "message" && entry.message.role === "custom" ? entry.message : undefined;
  const note = entry.type === "custom_message" ? entry : message;
  return note && !String(note.customType).startsWith(NAME) ? note : undefined;
};

/** The ids of the hidden messages that other extensions added to a prompt, such as plan mode's order not to edit. */
export const attachedIn = (entries: Entries): ReadonlySet<string> => {
  const attached = new Set<string>();
  let isAfterPrompt = false;
  for (const entry of entries) {
    const note = noteIn(entry);
    if (note && !note.display && isAfterPrompt) attached.add(entry.id);
    else if (note?.display || isFromUser(entry)) isAfterPrompt = true;
    else if (replyIn(entry)) isAfterPrompt = false;
  }
  return attached;
};

export const of = (branch: Entries): ReadonlyArray<Run> => {
  // Pi hides a failed reply when it sends the request again, so that reply need not have ended the run.
  const retried = new Set(
    branch.filter((entry) => entry.type === "context_edit").flatMap((edit) => (edit.replacement ? [] : edit.targetId)),
  );
  const attached = attachedIn(branch);
  const runs: Array<Run> = [];
  // Other extensions' messages begin a run only if the agent answers them before the user writes.
  let job: Array<string> = [];
  // Pi does not record that a tool ended a run, so timestamps decide. A user message that is older than the last tool
  // result was typed during the run and steers it. A newer one begins a new run.
  let busyUntil: SessionEntry | "not busy" | "unknown" = "unknown";
  let ending: Status = "ended without a final reply";

  for (const entry of branch) {
    const message = entry.type === "message" ? entry.message : undefined;
    const last = runs.at(-1);
    if (message?.role === "user") {
      const hasEnded =
        busyUntil === "not busy" || (busyUntil !== "unknown" && message.timestamp > Date.parse(busyUntil.timestamp));
      if (last?.status === "in progress" && hasEnded) last.status = ending;
      if (last?.status === "in progress") last.requests.push(entry.id);
      else runs.push({ requests: [entry.id], status: "in progress" });
      [job, busyUntil] = [[], "unknown"];
    } else if (message?.role === "assistant" && retried.has(entry.id)) {
      [busyUntil, ending] = ["not busy", STATUS[message.stopReason] ?? ending];
    } else if (message?.role === "assistant") {
      if (job.length > 0) runs.push({ requests: job, status: "in progress" });
      [job, busyUntil, ending] = [[], "unknown", "ended without a final reply"];
      const run = runs.at(-1);
      if (run) [run.status, run.reply] = [STATUS[message.stopReason] ?? "in progress", entry];
    } else if (message?.role === "toolResult" || (entry.type === "compaction" && typeof busyUntil === "object")) {
      busyUntil = entry;
    } else if (last?.status === "in progress" && runStartIn(entry)) {
      last.status = ending;
    } else if (noteIn(entry) && !attached.has(entry.id) && last?.status !== "in progress") {
      job = [...job.slice(0, MAX_JOB_MESSAGES - 1), entry.id];
    }
  }
  return runs;
};

/** Whether Pi was idle when `entry` was written. A queued message is older than the entry that it waited for. */
const beginsRun = (entry: SessionEntry, before: SessionEntry): boolean => {
  if (entry.type === "message" && isFromUser(entry)) return entry.message.timestamp >= Date.parse(before.timestamp);
  if (runStartIn(entry)) return true;
  return noteIn(entry) !== undefined && (replyIn(before)?.stopReason ?? "toolUse") !== "toolUse";
};

/** The index of the first entry after the agent's earlier work, for the last run that an entry of this `kind` began. */
const lastStart = (branch: Entries, kind: (entry: SessionEntry) => boolean): number => {
  let afterWork: Array<SessionEntry> = [];
  const work = branch.findLastIndex((entry) => {
    if (entry.type !== "message" || !["assistant", "toolResult"].includes(entry.message.role))
      return void afterWork.push(entry);
    const found = afterWork.some((each) => kind(each) && beginsRun(each, entry));
    afterWork = [];
    return found;
  });
  return work + 1;
};

/** The ids of the hidden messages that came with the user's last prompt, or with an extension's run since. */
export interface Attached {
  /** The entry with which that prompt's run began. */
  readonly since: string | undefined;
  readonly ofThisRun: ReadonlySet<string>;
  /** Of the earlier runs' messages, the newest of each type that this run lacks. */
  readonly earlier: ReadonlySet<string>;
}

/**
 * A queued message is no prompt, since Pi gives extensions no chance to add to it. One that was queued as a run ended
 * looks like a prompt on the branch, so the caller gives `since` if it knows where the last true prompt came.
 */
export const attachedOn = (branch: Entries, since?: string): Attached => {
  const known = branch.findLastIndex(({ id }) => id === since);
  const entries = branch.slice(known < 0 ? lastStart(branch, isFromUser) : known);
  const ofThisRun = attachedIn(entries.slice(lastStart(entries, () => true)));
  const all = attachedIn(entries);
  const newest = new Map(entries.filter(({ id }) => all.has(id)).map((entry) => [noteIn(entry)?.customType, entry.id]));
  return { since: entries[0]?.id, ofThisRun, earlier: new Set(newest.values()).difference(ofThisRun) };
};
