/** Folds over a session's history that go on from where they stopped, so that a compaction studies only what is new. */

interface Progress<A, S> {
  readonly seen: Array<A>;
  readonly state: S;
}

const startsWith = <A>(items: ReadonlyArray<A>, start: ReadonlyArray<A>): boolean => {
  for (let at = start.length - 1; at >= 0; at--) if (items[at] !== start[at]) return false;
  return true;
};

/**
 * A fold whose `step` changes the state in place. It resumes only if the list still begins with the very objects that it
 * has seen, and otherwise starts afresh. A later call may change the state again, so callers copy what they keep.
 */
export const fold = <A extends object, S>(
  start: () => S,
  step: (state: S, item: A, at: number) => void,
): ((items: ReadonlyArray<A>) => S) => {
  const byFirstItem = new WeakMap<A, Progress<A, S>>();
  return (items) => {
    const [first] = items;
    if (!first) return start();
    const known = byFirstItem.get(first);
    const { seen, state } = known && startsWith(items, known.seen) ? known : { seen: [], state: start() };
    // A step that throws must not leave half of its work for the next call.
    byFirstItem.delete(first);
    for (const item of items.slice(seen.length)) step(state, item, seen.push(item) - 1);
    byFirstItem.set(first, { seen, state });
    return state;
  };
};

/** As `items.flatMap(pick)`. */
export const flatMap = <A extends object, B>(
  pick: (item: A) => ReadonlyArray<B>,
): ((items: ReadonlyArray<A>) => ReadonlyArray<B>) => {
  const picked = fold<A, Array<B>>(
    () => [],
    (all, item) => pick(item).forEach((each) => all.push(each)),
  );
  return (items) => picked(items).slice();
};

/** As `items.filter(test)`. */
export const filter = <A extends object>(test: (item: A) => boolean): ((items: ReadonlyArray<A>) => ReadonlyArray<A>) =>
  flatMap((item) => (test(item) ? [item] : []));
