/** Which models a key under `models` stands for. Letter case and spaces at the ends or the slash do not matter. */

export const normal = (key: string): string =>
  key
    .toLowerCase()
    .split("/")
    .map((part) => part.trim())
    .join("/");

/** Tests a model's name against a key in which `*` stands for any text. Both are `normal`. It never backtracks. */
export const matcher = (key: string): ((name: string) => boolean) => {
  const [head = "", ...middle] = key.split(/\*+/);
  const tail = middle.pop();
  if (tail === undefined) return (name) => name === key;
  return (name) => {
    let at = head.length;
    const isFound = (part: string): boolean => (at = name.indexOf(part, at) + part.length) >= part.length;
    return name.startsWith(head) && name.endsWith(tail) && middle.every(isFound) && at <= name.length - tail.length;
  };
};

/** The `keys` that stand for the model, best first: its own name, then patterns by how much they spell out. */
export const matching = (keys: ReadonlyArray<string>, modelKey: string): ReadonlyArray<string> => {
  const name = normal(modelKey);
  const rank = (key: string): number =>
    key.includes("*") ? normal(key).replaceAll("*", "").length : name.length + (key === modelKey ? 2 : 1);
  return keys.filter((key) => matcher(normal(key))(name)).toSorted((a, b) => rank(b) - rank(a));
};
