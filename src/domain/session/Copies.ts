/** Pi hands extensions copies of its messages, with no ids. This finds which copy belongs to which message. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { identityOf, textOf } from "./Messages.ts";

type Messages = ReadonlyArray<AgentMessage>;

interface Placed {
  readonly message: AgentMessage;
  readonly at: number;
}

const groups = (messages: Messages): ReadonlyMap<string, ReadonlyArray<Placed>> =>
  Map.groupBy(
    messages.map((message, at) => ({ message, at })),
    ({ message }) => identityOf(message),
  );

/**
 * For each of `originals`, the index of its copy in `sent`, if it has one. Messages that were queued together can share
 * a timestamp. Among those the text decides, and then the order from the newest back, since it is the oldest that a cut
 * or an edit takes out of one list.
 */
export const placesOf = (originals: Messages, sent: Messages): ReadonlyArray<number | undefined> => {
  const places: Array<number | undefined> = originals.map(() => undefined);
  const copies = groups(sent);
  for (const [identity, twins] of groups(originals)) {
    const free = new Set(copies.get(identity));
    const pairBy = (keyOf: (message: AgentMessage) => string): void => {
      const alike = Map.groupBy(free, ({ message }) => keyOf(message));
      for (const { message, at } of twins.toReversed()) {
        const copy = places[at] === undefined ? alike.get(keyOf(message))?.pop() : undefined;
        if (copy && free.delete(copy)) places[at] = copy.at;
      }
    };
    if (twins.length > 1 || free.size > 1) pairBy(textOf);
    pairBy(() => identity);
  }
  return places;
};
