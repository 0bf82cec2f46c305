/** The agent's own to-do list, from the changes that its to-do tools made. */

export interface Change {
  /** The agent wrote the whole list, the tool reported the whole list, or only these items were added or changed. */
  readonly how: "written" | "reported" | "amended";
  readonly items: ReadonlyArray<{
    readonly id?: string | number | undefined;
    readonly text?: string | undefined;
    readonly status?: string | undefined;
  }>;
}

export interface Todo {
  /** The tool's id for the item, or else the item's text. */
  readonly key: string;
  readonly text: string;
  /** The status in the tool's own words. */
  readonly status: string;
}

const DONE = new Set(["done", "completed"]);
const REMOVED = new Set(["cancelled", "deleted", "abandoned"]);

export const isOpen = ({ status }: Todo): boolean => !DONE.has(status);

/** `list` after one change. */
export const after = (list: ReadonlyArray<Todo>, { how, items }: Change): ReadonlyArray<Todo> => {
  const before = new Map(list.map((todo) => [todo.key, todo]));
  const changed = new Map(how === "amended" ? before : []);
  for (const item of items) {
    const key = `${item.id ?? item.text}`;
    const { text = before.get(key)?.text, status = before.get(key)?.status ?? "open" } = item;
    if (text !== undefined) changed.set(key, { key, text, status });
  }
  return [...changed.values()].filter(({ status }) => !REMOVED.has(status));
};
