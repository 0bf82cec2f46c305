/**
 * What the working agent is told: its two tools, and the hidden notes. None of it may read as if the user had written
 * it.
 */
import { COMPACT_TOOL } from "../Names.ts";
import { paragraphs, quote } from "../Text.ts";

// --- Tool descriptions ---

export const RECALL_DESCRIPTION =
  "Look up what is not in your context: anything from earlier in this session, including the middle of long tool results, and from this project's earlier sessions where the user has allowed that. `query` returns ranked excerpts with entry ids. `id` returns one entry or episode, page by page, with its images.";

export const COMPACT_DESCRIPTION =
  "Replace the older conversation with a summary, then continue the task from `message`. Record the state of the work first, and make this the only tool call in your response. It changes no files, processes or permissions.";

/** Recognises this extension's tools by their description, since another extension may have a tool of the same name. */
export const isOwnTool = ({ description }: { readonly description: string }): boolean =>
  description === RECALL_DESCRIPTION || description === COMPACT_DESCRIPTION;

// --- Hidden notes and tool results ---

export type ResumeCause = "output cap" | "compaction";

const NOT_THE_USER = "This note is automatic: it is not a new request from the user, and it grants no permission.";

const afterOutputCap = `Your reply reached the output limit. Continue from the exact point where it stopped, without repeating it. If you were about to call a tool, make the whole call. ${NOT_THE_USER}`;

/** `custom` is the user's `resumeMessage`. */
export const toResume = (cause: ResumeCause, custom: string | undefined, wasCompacted: boolean): string => {
  if (cause === "output cap") return afterOutputCap;
  const usual = wasCompacted
    ? "The context was compacted. Take the next step of the task, and repeat nothing that is done. If the task is complete, say so and stop."
    : "The task was paused for a compaction that did not happen. Carry on from where you stopped.";
  return paragraphs(custom ?? usual, NOT_THE_USER);
};

export const beforeQueuedInput = `The task was paused for a compaction. The user wrote meanwhile, and that message follows. ${NOT_THE_USER}`;

/** Tells the model to save its state and call `compact`. It holds no figures, so it is the same in every session. */
export const instruction = `[Compaction required]
The context is nearly full. Compaction does not end the task: you will continue right after it. Do this now, finishing first only a change that is half applied.
1. Record the state of the work in a Markdown file: goal, constraints, decisions, changed files, results of checks, running processes, open questions and the next step. Reuse this task's state file if there is one. Otherwise put it where the project's instructions keep working notes, or outside tracked files. It is not project documentation: never stage or commit it.
2. Call \`${COMPACT_TOOL}\` as the only tool call of your response. In \`message\`, give the file's absolute path and the exact next step.
If you cannot or may not write files, skip the file and put the whole state in \`message\`.`;

export const callAccepted =
  "Compaction is scheduled. If other messages arrive first, deal with them and keep your state file current; it runs when you next stop.";

export const callNotAlone = `Nothing was compacted: \`${COMPACT_TOOL}\` must be the only tool call in its response. Read the other results, then call it again by itself.`;

export const callEmpty = `Nothing was compacted: \`message\` is empty. Call \`${COMPACT_TOOL}\` again with the state file's absolute path and the exact next step, or with the whole state.`;

export const callNotDue = "Nothing was compacted: compaction is not due. Carry on with the task.";

export const callExhausted = `Nothing was compacted: it has failed several times. Do not call \`${COMPACT_TOOL}\` again. Carry on with the task, and the context will be compacted automatically when it must be.`;

export const handoff = (message: string): string =>
  paragraphs(
    "The context was compacted as you asked. Below is the note that you left for yourself. If it names a state file, read that before you act.",
    quote("your-note", message),
    NOT_THE_USER,
  );

export const cancelled = (reason: string): string =>
  paragraphs(
    `The compaction that you asked for did not happen, and it will not be retried for you. The context is unchanged.\n${quote("reason", reason)}`,
    `Consider the reason and any newer message from the user before you call \`${COMPACT_TOOL}\` again. If the summarizer refused, change or omit \`instructions\`.`,
    NOT_THE_USER,
  );

export const pinned = (text: string): string =>
  `The user pinned this. It holds until they unpin it, and needs no reply.\n${quote("pin", text)}`;

export const unpinned = (text: string): string =>
  `The user removed this pin, so it no longer applies.\n${quote("pin", text)}`;

/** The summary of a compaction that only undoes all earlier ones. */
export const nothingRemoved = "Nothing has been removed: the whole conversation follows.";
