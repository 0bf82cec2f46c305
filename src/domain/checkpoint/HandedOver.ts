/** What a handoff stores in the new session, so that the checkpoints there hold the same conversation. */
import type { Message } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { HistoryMessage } from "../session/Branch.ts";
import { replyIn, textOf } from "../session/Messages.ts";
import type { Utterance } from "../session/Stored.ts";
import * as Usage from "../session/Usage.ts";
import type { Conversation } from "./Conversation.ts";
import * as Runs from "./Runs.ts";

/** The conversation to store. It keeps the old session's ids, by which the recall tool opens the entries there. */
export const conversationOf = ({ items }: Conversation): ReadonlyArray<Utterance> =>
  items.map(
    ({ at: _at, isCurrent: _isCurrent, isRecent: _isRecent, isPromised: _isPromised, ...utterance }) => utterance,
  );

/**
 * The user's last request and the reply that ended it, as messages. Pi saves and names a session only once it has a
 * message, and these are the new session's latest request until the user writes again.
 */
export const messagesOf = (
  branch: ReadonlyArray<SessionEntry>,
  lines: ReadonlyArray<HistoryMessage>,
): ReadonlyArray<Message> => {
  const visible = new Map(lines.map(({ id, message }) => [id, message]));
  const requestsOf = (run: Runs.Run | undefined): ReadonlyArray<Message> =>
    (run?.requests ?? []).map((id) => visible.get(id)).filter((message) => message?.role === "user");
  const run = Runs.of(branch).findLast((each) => requestsOf(each).length > 0);
  const reply = run?.reply && replyIn(run.reply);
  if (reply?.stopReason !== "stop" && reply?.stopReason !== "aborted") return requestsOf(run);

  // An aborted reply is never sent, so it is not in `lines`. The copy has no usage, since the old session counts it.
  const shown = visible.get(run?.reply?.id ?? "");
  const { role, api, provider, model, stopReason, timestamp } = reply;
  const content = shown ? [{ type: "text" as const, text: textOf(shown) }] : [];
  return [...requestsOf(run), { role, api, provider, model, stopReason, timestamp, content, usage: Usage.none }];
};
