/**
 * Estimates what a replay leaves out: an agent that has lost a file's content reads it again before it uses the file.
 *
 * A file's content is in context while any read of it is there in full, or any call that wrote it. When none is, and
 * the agent edits the file or names it in another call, the estimate adds one request that reads it again, at the size
 * of its largest earlier read or write. That copy is then part of every request, at the price of a cache read or, when
 * the cache has lost it, a write, until a compaction or a trim reaches the turn that needed it.
 */
import { costOf, type Prices } from "../harness/prices.ts";
import { type Exchange, tokensIn } from "../harness/provider.ts";
import type { RecordedCall, Step } from "../harness/recording.ts";

export const REREADING =
  "A replayed agent cannot react to what it has lost, so the bill leaves out reading things again. The estimate for that, on both sides: when the agent edits or names a file whose every earlier read or write has been compacted or trimmed away, it pays for one more request, reads the file again at its largest earlier size, and carries that copy until it too is removed. Running commands again, and recall, are not estimated.";

/** The output tokens of a call to `read`. */
const CALL_TOKENS = 40;

export type Request = Pick<Exchange, "turns" | "prompt" | "cached">;

export interface Rereading {
  readonly see: (step: Step, request: Request) => void;
  readonly total: () => { readonly files: number; readonly dollars: number };
}

interface File {
  readonly path: string;
  readonly sources: Array<RecordedCall>;
}

/** A file read again. `call` is the number of the call that needed it, and `at` is the context's size before it. */
type Copy = Readonly<Record<"call" | "tokens" | "at", number>>;

const pathIn = ({ args }: RecordedCall): string | undefined =>
  [args["path"], args["file_path"]].find((value) => typeof value === "string");

const contentOf = ({ name, args, result }: RecordedCall): string =>
  name === "write" ? String(args["content"] ?? "") : result;

/** Paths are absolute or relative to any folder, so two name one file if either is the end of the other. */
const isSame = (a: string, b: string): boolean => `/${a}`.endsWith(`/${b}`) || `/${b}`.endsWith(`/${a}`);
const plain = (path: string): string => path.replaceAll("\\", "/").replace(/^(?:[.~]{0,2}\/)+/, "");
const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

export const rereading = (prices: Prices): Rereading => {
  const calls: Array<RecordedCall> = [];
  const filesByName = new Map<string, ReadonlyArray<File>>();
  const copies = new Map<File, Copy>();
  const total = { files: 0, dollars: 0 };

  const fileAt = (path: string): File | undefined =>
    filesByName.get(nameOf(path))?.findLast((file) => isSame(file.path, path));
  const learn = (path: string, source: RecordedCall): void => {
    const file = fileAt(path) ?? { path, sources: [] };
    if (file.sources.push(source) === 1)
      filesByName.set(nameOf(path), [...(filesByName.get(nameOf(path)) ?? []), file]);
  };
  const usedBy = (call: RecordedCall): ReadonlyArray<File> =>
    [pathIn(call) ?? "", ...String(call.args["command"] ?? "").split(/[\s"'`;|&<>()=]+/)].flatMap(
      (word) => fileAt(plain(word)) ?? [],
    );
  const price = (cached: number, fresh: number, output: number = 0): number =>
    costOf(prices, { prompt: cached + fresh, cached, written: prices.cacheWrite > 0 ? fresh : 0, output });

  const see: Rereading["see"] = (step, { turns, prompt, cached }) => {
    const lengths = new Map(turns.map(({ answers, text }) => [answers, text.length]));
    const isWhole = ({ id, result }: RecordedCall): boolean => (lengths.get(id) ?? -1) >= result.length;
    const isInContext = (source: RecordedCall): boolean =>
      source.name === "write" ? lengths.has(source.id) : isWhole(source);
    const lastRemoved = calls.findLastIndex((call) => !isWhole(call));

    let carried = 0;
    for (const [file, { call }] of copies) if (call <= lastRemoved) copies.delete(file);
    for (const [file, copy] of copies) {
      const isCached = cached >= copy.at;
      total.dollars += isCached ? price(copy.tokens, 0) : price(0, copy.tokens);
      // Removing older turns moves a copy nearer to the start.
      if (!isCached) copies.set(file, { ...copy, at: Math.min(copy.at, prompt) });
      carried += copy.tokens;
    }

    let lost = 0;
    for (const call of step.calls) {
      const path = call.name === "read" || call.name === "write" ? pathIn(call) : undefined;
      for (const file of path === undefined ? usedBy(call) : []) {
        if (copies.has(file) || file.sources.some((source) => step.calls.includes(source) || isInContext(source)))
          continue;
        const tokens = Math.max(...file.sources.map((source) => tokensIn(contentOf(source))));
        copies.set(file, { call: calls.length, tokens, at: prompt });
        lost += tokens;
        total.files++;
      }
      if (path !== undefined && !call.isError) learn(plain(path), call);
      calls.push(call);
    }
    if (lost > 0) total.dollars += price(prompt + carried, lost, CALL_TOKENS);
  };

  return { see, total: () => total };
};
