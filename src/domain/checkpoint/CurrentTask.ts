/** Works out from the branch which requests make up the work at hand, and how each stands. It reads no language. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { NAME } from "../Names.ts";
import { type Line, said, type Said } from "../session/Branch.ts";
import { replyIn, textOf } from "../session/Messages.ts";

export type Status = "in progress" | "answered" | "stopped before it was finished" | "failed before it was finished";

export interface Request extends Said {
  readonly by: "the user" | "another extension";
  readonly status: Status;
  /** It came while the agent was already at work on the request before it. */
  readonly isAside: boolean;
  /** The agent's message just before it, if it is too short to be understood alone. */
  readonly repliesTo?: Said | undefined;
}

/** From the message that set the agent to work until it stopped. */
interface Run {
  readonly messages: Array<Omit<Request, "status" | "isAside">>;
  status: Status;
  usedTools: boolean;
  /** The agent's last words. */
  answer?: Said | undefined;
}

/** "Continue" and "yes, do that one" name no work of their own. */
const BARE_WORDS = 5;
/** A reply up to this long may lean on a question or a list just before it. */
const SHORT_WORDS = 25;
/** An answer up to this long, from a run that used no tool, was to a side question. */
const ASIDE_CHARS = 600;
/** Of a longer chain of runs, the first and the newest are kept. */
const MAX_RUNS = 6;

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

const hasAtMost = (words: number, text: string): boolean =>
  text.length <= words * 12 && [...segmenter.segment(text)].filter(({ isWordLike }) => isWordLike).length <= words;

const asksOrLists = (text: string): boolean => /[?？؟]|^ {0,4}(?:\d+[.)、] ?\S|[-*•] )/mu.test(text);

const leansOn = (text: string, answer: Said): boolean =>
  hasAtMost(BARE_WORDS, text) || (hasAtMost(SHORT_WORDS, text) && asksOrLists(answer.text));

const STATUS: Readonly<Partial<Record<AssistantMessage["stopReason"], Status>>> = {
  stop: "answered",
  aborted: "stopped before it was finished",
  error: "failed before it was finished",
};

const runsOf = (branch: ReadonlyArray<SessionEntry>, lines: ReadonlyArray<Line>): ReadonlyArray<Run> => {
  const visible = new Map(lines.map((line) => [line.id, line]));
  // Pi hides a failed reply when it sends the request again, so that one did not end the run.
  const retried = new Set(
    branch.flatMap((entry) => (entry.type === "context_edit" && !entry.replacement ? entry.targetId : [])),
  );
  const runs: Array<Run> = [];
  /** Another extension's message is a job only if the agent answers it before the user writes. */
  let job: Said | undefined;
  const open = (message: Run["messages"][number]): void =>
    void runs.push({ messages: [message], status: "in progress", usedTools: false });

  for (const entry of branch) {
    const line = visible.get(entry.id);
    const typed = line && said(line);
    const reply = replyIn(entry);
    const last = runs.at(-1);
    if (typed) {
      job = undefined;
      const repliesTo = last?.answer && leansOn(typed.text, last.answer) ? last.answer : undefined;
      if (last?.status === "in progress") last.messages.push({ ...typed, by: "the user" });
      else open({ ...typed, by: "the user", repliesTo });
    } else if (line?.message.role === "custom" && !line.message.customType.startsWith(NAME)) {
      if (last?.status !== "in progress") job = { id: line.id, text: textOf(line.message) };
    } else if (reply && !retried.has(entry.id)) {
      if (job) open({ ...job, by: "another extension" });
      job = undefined;
      const run = runs.at(-1);
      if (!run) continue;
      const text = line && reply.stopReason === "stop" ? textOf(line.message).trim() : "";
      run.status = STATUS[reply.stopReason] ?? "in progress";
      run.usedTools ||= reply.stopReason === "toolUse";
      run.answer = text ? { id: entry.id, text } : undefined;
    }
  }
  return runs;
};

const isBare = ({ messages: [first] }: Run): boolean => first?.by === "the user" && hasAtMost(BARE_WORDS, first.text);

const wasSideQuestion = ({ usedTools, answer }: Run): boolean =>
  !usedTools && answer !== undefined && answer.text.length <= ASIDE_CHARS && !asksOrLists(answer.text);

/** Whether the run at `index` makes sense only with the one before it. */
const goesOn = (runs: ReadonlyArray<Run>, index: number): boolean => {
  const [before, run] = [runs[index - 1], runs[index]];
  if (!before || !run) return false;
  if (before.status !== "answered" || isBare(run) || run.messages[0]?.repliesTo) return true;
  // One side question is stepped over, on the way back from a bare reply.
  const after = runs[index + 1];
  return after !== undefined && isBare(after) && wasSideQuestion(run) && before.usedTools;
};

/** Oldest first, each text once. The user's latest message is always among them. */
export const of = (branch: ReadonlyArray<SessionEntry>, lines: ReadonlyArray<Line>): ReadonlyArray<Request> => {
  const runs = runsOf(branch, lines);
  let first = runs.length - 1;
  while (goesOn(runs, first)) first--;
  const chain = runs.slice(Math.max(0, first));
  const usersLast = runs.findLast(({ messages }) => messages.some(({ by }) => by === "the user"));
  const shown = new Set([usersLast, chain[0], ...chain.slice(1 - MAX_RUNS)]);
  const requests = runs
    .filter((run) => shown.has(run))
    .flatMap(({ messages, status }) => messages.map((message, at) => ({ ...message, status, isAside: at > 0 })));
  const key = ({ text, repliesTo, images, id }: Request): string => `${images ? id : ""} ${repliesTo?.text} ${text}`;
  const newest = new Map(requests.map((request) => [key(request), request]));
  return requests.filter((request) => newest.get(key(request)) === request);
};
