/**
 * Pi hands extensions copies of its messages, with no ids. This module finds which copy belongs to which original.
 *
 * Messages are grouped by `identityOf`. Within a group they are paired by equal text, then by shared words, and last by
 * order.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { zip } from "effect/Array";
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

type Pair = readonly [original: Placed, copy: Placed];
type Pairing = (originals: ReadonlyArray<Placed>, copies: ReadonlyArray<Placed>) => ReadonlyArray<Pair>;

/** Pairs from the newest back, because a compaction or an edit removes the oldest messages from one of the lists. */
const byOrder: Pairing = (originals, copies) => zip(originals.toReversed(), copies.toReversed());

const byText: Pairing = (originals, copies) => {
  const alike = Map.groupBy(copies, ({ message }) => textOf(message));
  return [...Map.groupBy(originals, ({ message }) => textOf(message))].flatMap(([text, same]) =>
    byOrder(same, alike.get(text) ?? []),
  );
};

const wordsOf = ({ message }: Placed): ReadonlySet<string> => new Set(textOf(message).match(/[\p{L}\p{N}]+/gu));

/**
 * Pairs a copy with the original whose unique words it shares most, best pair first. This is needed when a hook both
 * rewrites messages and adds or removes some.
 */
const byWords: Pairing = (originals, copies) => {
  if (originals.length === copies.length) return [];
  const owners = new Map<string, Placed | undefined>();
  for (const original of originals)
    for (const word of wordsOf(original)) owners.set(word, owners.has(word) ? undefined : original);
  return copies
    .toReversed()
    .flatMap((copy) =>
      [...Map.groupBy(wordsOf(copy), (word) => owners.get(word))].flatMap(([original, { length }]) =>
        original ? [{ pair: [original, copy] as const, length }] : [],
      ),
    )
    .toSorted((a, b) => b.length - a.length)
    .map(({ pair }) => pair);
};

/** For each of `originals`, the index of its copy in `sent`, if it has one. */
export const placesOf = (originals: Messages, sent: Messages): ReadonlyArray<number | undefined> => {
  const places: Array<number | undefined> = originals.map(() => undefined);
  const taken = new Set<Placed>();
  const isUnpaired = ({ at }: Placed): boolean => places[at] === undefined;
  const isFree = (copy: Placed): boolean => !taken.has(copy);
  const sentAs = groups(sent);
  for (const [identity, twins] of groups(originals)) {
    const copies = sentAs.get(identity) ?? [];
    // Messages that were queued together can share a timestamp, and a hook can give one to a message of its own.
    for (const pairing of twins.length > 1 || copies.length > 1 ? [byText, byWords, byOrder] : [byOrder])
      for (const [original, copy] of pairing(twins.filter(isUnpaired), copies.filter(isFree))) {
        if (!isUnpaired(original) || !isFree(copy)) continue;
        places[original.at] = copy.at;
        taken.add(copy);
      }
  }
  return places;
};
