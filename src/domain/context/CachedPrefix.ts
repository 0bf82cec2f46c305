/**
 * Decides whether the agent's last request can be sent again, at the price of a cache read. For that the context must
 * not have changed under the request, and the provider's cache must still hold it. Few providers say how long a cache
 * lasts, so that is measured from the pauses of the session itself.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ModelThinkingLevel } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { body, callsOf, isSent, replyIn } from "../session/Messages.ts";
import { isFree, keyOf, type Model, wrote } from "../session/Models.ts";
import type { Snapshot } from "../session/Snapshot.ts";
import { compactionId, dropIn } from "../session/Stored.ts";
import * as Usage from "../session/Usage.ts";
import { type ContextSize, tokensOf } from "./ContextSize.ts";

/** The agent's last request. */
export interface CachedPrefix {
  readonly messages: ReadonlyArray<AgentMessage>;
  readonly model: Model;
  /** A virtual model is selected, so the request may have gone to another model than `model`. */
  readonly isRouted?: boolean;
  /** The output limit that fits beside this request. */
  readonly outputRoom: number;
  /**
   * The output limit that is known to fit. With no usage to go by, Pi overestimates the request and can leave no room.
   */
  readonly outputFloor: number;
  /** The id of the newest entry when the request was sent. */
  readonly leaf: string | undefined;
  /** The id of the latest compaction when the request was sent. */
  readonly previous: string | undefined;
  /** The ids of the entries that were already edited in this request, although Pi saved the edits only afterwards. */
  readonly edited: ReadonlySet<string>;
  readonly thinking: ModelThinkingLevel;
  /** The estimated size of the request. */
  readonly tokens: number;
  readonly bytes: number;
  readonly sentAt: number;
  /** The newest entry when a request last went out with nothing hidden by another extension. */
  readonly wholeLeaf: string | undefined;
  /** `wholeLeaf` before this request, in case a later hook turns out to hide something from it. */
  readonly wholeLeafBefore: string | undefined;
  /** Whether an earlier request from this process could have filled the cache. */
  readonly followsAnother: boolean;
}

/** The shortest lifetime that the large providers document, for models that declare none. */
const DEFAULT_CACHE_MS = 300_000;

type Renewal = Pick<AssistantMessage, "provider" | "model" | "usage" | "timestamp">;

/** Each of the agent's requests renews the cache, and so does Pi's warming. */
const renewalIn = (entry: SessionEntry): Renewal | undefined =>
  entry.type === "usage" && entry.kind === "cache_warm"
    ? { ...entry, timestamp: Date.parse(entry.timestamp) }
    : replyIn(entry);

/**
 * The longest pause between requests that the model's cache has survived. A pause stops counting once the cache has
 * expired in a pause that was no longer.
 */
const longestOutlived = (branch: ReadonlyArray<SessionEntry>, model: Model, declaredMs: number): number => {
  let outlived: Array<number> = [];
  let before: Renewal | undefined;
  for (const entry of branch) {
    // A changed context misses the cache anyway, and a request of this extension's may have renewed it in the pause.
    if (entry.type === "compaction" || entry.type === "context_edit" || (entry.type === "usage" && !renewalIn(entry)))
      before = undefined;
    const request = renewalIn(entry);
    if (!request || !wrote(model, request) || Usage.billed(request.usage) === 0) continue;
    const pause = before ? request.timestamp - before.timestamp : 0;
    if (pause > declaredMs) {
      const isHit = request.usage.cacheRead * 2 > Usage.billed(before?.usage);
      outlived = isHit ? [...outlived, pause] : outlived.filter((each) => each < pause);
    }
    before = request;
  }
  return Math.max(0, ...outlived);
};

/**
 * Whether the cache has expired at the time `now`. `sentAt` is when the agent's last request left, if that is known.
 */
export const isCold = (snapshot: Snapshot, now: number, sentAt?: number): boolean => {
  const { context, model, cacheMs = DEFAULT_CACHE_MS } = snapshot;
  const last = context.findLast(({ sourceEntry }) => renewalIn(sourceEntry))?.sourceEntry;
  if (!last) return true;
  const pause = now - ((replyIn(last) && sentAt) ?? renewalIn(last)?.timestamp ?? 0);
  return !(pause < cacheMs || pause <= longestOutlived(snapshot.branch(), model, cacheMs));
};

/**
 * Whether the provider has cached the request. A first request has nothing to read from the cache, so there the price
 * list is the only evidence.
 */
const isCached = (model: Model, live: CachedPrefix, { usage }: AssistantMessage): boolean =>
  usage.cacheRead + usage.cacheWrite > 0 ||
  isFree(model) ||
  (!live.followsAnother && usage.input > 0 && model.cost.cacheRead > 0);

const CALL_CHARS = 2000;

/**
 * Rewrites a reply's tool calls as text. The last reply of a request needs this, because providers refuse a call that
 * has no result.
 */
const withCallsAsText = (message: AgentMessage): AgentMessage =>
  message.role === "assistant" && callsOf(message).length > 0
    ? { ...message, content: [{ type: "text", text: body(message, CALL_CHARS) }], stopReason: "stop" }
    : message;

/**
 * The messages for a summary request that shares the cache: the agent's last request, the reply to it, and anything
 * newer that the cut would discard. Newer results that stay in the context are left out, because other extensions have
 * not yet had their chance to mask them.
 *
 * Undefined if the cache is cold, the context has changed since the request, or the messages take more than `room`
 * tokens.
 */
export const reusable = (
  live: CachedPrefix,
  snapshot: Snapshot,
  size: ContextSize,
  at: { readonly cut: string; readonly now: number; readonly room: number },
): ReadonlyArray<AgentMessage> | undefined => {
  const { model, context } = snapshot;
  const leaf = context.findIndex(({ sourceEntry }) => sourceEntry.id === live.leaf);
  const since = context.slice(leaf + 1).map(({ sourceEntry }) => sourceEntry);
  const reply = since.map(replyIn).find(Boolean);
  const isWarm =
    reply &&
    isSent(reply) &&
    wrote(model, reply) &&
    isCached(model, live, reply) &&
    !isCold(snapshot, at.now, live.sentAt);
  const isCompactedSince = compactionId(size.previous) !== live.previous;
  if (
    leaf < 0 ||
    !isWarm ||
    keyOf(live.model) !== keyOf(model) ||
    isCompactedSince ||
    since.some(dropIn) ||
    since.some((entry) => entry.type === "context_edit" && !live.edited.has(entry.targetId))
  ) {
    return undefined;
  }
  const ids = new Set(since.map(({ id }) => id));
  const newer = size.items.filter(({ id }) => ids.has(id));
  const added = Math.max(
    newer.findIndex(({ message }) => message.role === "assistant") + 1,
    newer.findIndex(({ id }) => id === at.cut),
  );
  const messages = newer
    .slice(0, added)
    .map(({ message }, n) => (n === added - 1 ? withCallsAsText(message) : message));
  return size.used - tokensOf(newer.slice(added)) <= at.room ? [...live.messages, ...messages] : undefined;
};
