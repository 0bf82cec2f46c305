import type { AgentMessage } from "@earendil-works/pi-agent-core";
import * as ContextSize from "../domain/context/ContextSize.ts";

interface Sizes<K> {
  get(key: K): ContextSize.Size | undefined;
  set(key: K, size: ContextSize.Size): unknown;
}

const remember = <K>(known: Sizes<K>, key: K, message: AgentMessage): ContextSize.Size => {
  const size = known.get(key) ?? ContextSize.weigh(message);
  known.set(key, size);
  return size;
};

/**
 * Weighs each message once. The context is measured three times a turn, and reading all of it each time would more than
 * double what a turn takes. Pi builds some messages anew whenever the context is read, but around the same summary or
 * list of blocks, so those are the keys.
 */
export const weighOnce = (): ContextSize.Weigh => {
  const summaries = new Map<string, ContextSize.Size>();
  const others = new WeakMap<object, ContextSize.Size>();
  return (message) => {
    if ("summary" in message) return remember(summaries, message.summary, message);
    const hasBlocks = message.role !== "system" && "content" in message && Array.isArray(message.content);
    return remember(others, hasBlocks ? (message.content as object) : message, message);
  };
};
