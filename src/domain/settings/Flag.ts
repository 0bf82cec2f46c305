/**
 * `pi --compaction key=value,key=value`. The pairs are written out as a settings file and read as one, so the flag
 * takes the same keys and spellings as a file, and gets the same messages. A dot in a key goes one level down.
 */
import * as Result from "effect/Result";
import { brief } from "../Format.ts";
import type { File } from "./Config.ts";
import * as Schemas from "./Schemas.ts";
import * as SettingsText from "./SettingsText.ts";

interface Pair {
  readonly path: ReadonlyArray<string>;
  readonly json: string;
}

/** A comma ends a value only if another key follows it, so a value can hold commas. In quotes it can hold anything. */
const PAIR = /\s*([^\s,="]+)\s*=\s*("(?:[^"\\]|\\.)*"|.*?)(?:,(?=\s*[^\s,="]+\s*=)|,?$)/gsy;

/** The name of a model can have dots of its own, so it runs up to the first word that is a setting. */
const pathOf = (key: string): ReadonlyArray<string> => {
  const words = key.split(".");
  if (words[0] !== "models" || words.length < 2) return words;
  const setting = words.findIndex((word, at) => at > 1 && Object.hasOwn(Schemas.Overrides.fields, word));
  const end = setting < 0 ? words.length : setting;
  return ["models", words.slice(1, end).join("."), ...words.slice(end)];
};

/** A value that begins like JSON is taken as JSON. Any other is text, which the reader of settings interprets. */
const jsonOf = (path: ReadonlyArray<string>, value: string): string => {
  if (/^["[{]/.test(value) && Result.isSuccess(Result.try((): unknown => JSON.parse(value)))) return value;
  return JSON.stringify(path.at(-1) === "summaryModels" ? value.split(",").filter(Boolean) : value);
};

/** The deepest setting has four keys, as in `models.<name>.retry.factor`. */
const MAX_DEPTH = 4;

const objectOf = (pairs: ReadonlyArray<Pair>, depth: number): string => {
  const members = [...Map.groupBy(pairs, ({ path }) => path[depth])].flatMap(([key, group]) => {
    const isValue = ({ path }: Pair): boolean => path.length === depth + 1 || depth === MAX_DEPTH;
    const nested = group.filter((pair) => !isValue(pair));
    const values = [
      ...group.filter(isValue).map(({ json }) => json),
      ...(nested.length > 0 ? [objectOf(nested, depth + 1)] : []),
    ];
    return values.map((json) => `${JSON.stringify(key)}:${json}`);
  });
  return `{${members.join(",")}}`;
};

export const decode = (typed: string): Result.Result<SettingsText.Decoded<File>, string> => {
  const pairs = Array.from(typed.matchAll(PAIR), ([, key = "", value = ""]) => {
    const path = pathOf(key);
    return { path, json: jsonOf(path, value.trim()) };
  });
  return pairs.length === 0 && typed.trim()
    ? Result.fail(`expected key=value,key=value, such as compactAt=50%, got "${brief(typed, 60)}"`)
    : SettingsText.decode(Schemas.File, objectOf(pairs, 0));
};
