/** Lays a project's settings over the user's. Start-up uses this, so it must not load Effect. */
import { entryFor, type File, normal, overlay, type Overrides, spelledOut } from "./Config.ts";

export interface Sourced {
  readonly file: File;
  /** The path of the file that set each top-level key. After a merge it also has each nested key, in dotted form. */
  readonly sources: Readonly<Record<string, string>>;
}

const isTable = (value: unknown): value is Readonly<Record<string, unknown>> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Every key at every depth. An entry under `models` that is `false` sets `enabled`. */
const dottedKeys = (table: object, prefix: string = ""): ReadonlyArray<string> =>
  Object.entries(table).flatMap(([key, value]) => {
    const inner: unknown = prefix === "models." ? spelledOut(value) : value;
    return [prefix + key, ...(isTable(inner) ? dottedKeys(inner, `${prefix}${key}.`) : [])];
  });

/** `file`, as read from `path`. */
export const from = (path: string, file: File): Sourced => ({
  file,
  sources: Object.fromEntries(Object.keys(file).map((key) => [key, path])),
});

/** `table` without the keys that `other` sets, at any depth. */
const without = (table: object, other: Readonly<Record<string, unknown>>): Overrides =>
  Object.fromEntries(
    Object.entries(table).flatMap(([key, value]) => {
      const theirs = other[key];
      if (theirs === undefined) return [[key, value]];
      const rest = isTable(value) && isTable(theirs) ? without(value, theirs) : {};
      return Object.keys(rest).length > 0 ? [[key, rest]] : [];
    }),
  );

/**
 * Merges the project's file over the user's, key by key. A top-level key in the project's file applies to every model,
 * so it is removed from the user's entries under `models`. Entries with the same name are merged, and the others are
 * ranked as they would be within one file.
 */
export const over = (user: Sourced, path: string, project: File): Sourced => {
  const { models: userModels, ...userShared } = user.file;
  const { models: projectModels, ...projectShared } = project;
  const kept = new Map(
    Object.entries(userModels ?? {}).map(([key, entry]) => [
      key,
      entry === false && project.enabled === undefined ? entry : without(spelledOut(entry), projectShared),
    ]),
  );
  const spelling = new Map([...kept.keys()].map((key) => [normal(key), key]));
  const added = Object.entries(projectModels ?? {}).map(
    ([key, entry]) => [kept.has(key) ? key : (spelling.get(normal(key)) ?? key), entry] as const,
  );
  const merged = added.map(([key, entry]) => {
    const under = kept.get(key);
    return [key, under === undefined || entry === false ? entry : overlay(spelledOut(under), entry)] as const;
  });
  const file: File = {
    ...overlay(userShared, projectShared),
    ...((userModels ?? projectModels) && { models: Object.fromEntries([...kept, ...merged]) }),
  };

  const sources = Object.entries(user.file).flatMap(([top, value]) =>
    dottedKeys({ [top]: value }).map((key) => [key, user.sources[key] ?? user.sources[top] ?? ""]),
  );
  const overridden = dottedKeys({ ...projectShared, ...(projectModels && { models: Object.fromEntries(added) }) });
  return { file, sources: Object.fromEntries([...sources, ...overridden.map((key) => [key, path])]) };
};

/** The file that decides `key` for the model, if any sets it. */
export const sourceOf = ({ file, sources }: Sourced, modelKey: string, key: keyof Overrides): string | undefined => {
  const entry = entryFor(file, modelKey, key);
  if (entry === undefined) return sources[key];
  return sources[`models.${entry}.${key}`] ?? sources["models"];
};
