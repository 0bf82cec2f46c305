/**
 * The `redactSecrets` setting: keeps keys, tokens and passwords out of what is stored and of what other models are
 * sent.
 *
 * The history is scanned message by message, so that each placeholder can name the entry that holds the secret, and the
 * session's own model can look it up there.
 */
import * as Effect from "effect/Effect";
import { identity } from "effect/Function";
import type * as Summary from "../domain/prompts/Summary.ts";
import type { HistoryMessage } from "../domain/session/Branch.ts";
import * as Messages from "../domain/session/Messages.ts";
import { keyOf } from "../domain/session/Models.ts";
import type { Config } from "../domain/settings/Config.ts";
import { allText, mapText } from "../domain/visibility/Replace.ts";
import { isOrdinary, redactor, type Secret } from "../domain/visibility/Secrets.ts";
import { PiSession } from "../services/PiSession.ts";
import { SecretScanner } from "../services/SecretScanner.ts";

export type Redactor = <A>(value: A) => A;

const unchanged: Redactor = identity;

/** The scan shares Pi's one thread with the agent, so it pauses after about this much history: some 10 ms of work. */
const STEP_CHARS = 128_000;

/**
 * Makes the function that finds secrets, or undefined if redaction is off. It finds those that the scanner knows by
 * their shape, and the keys that Pi is using, whatever their shape.
 */
const finderFor = Effect.fnUntraced(function* (
  { redactSecrets, summaryModels = [] }: Config,
  lines: ReadonlyArray<HistoryMessage>,
) {
  if (redactSecrets === false) return undefined;
  const scanner = yield* SecretScanner;
  const session = yield* PiSession;
  // A virtual model has no key of its own, and only a reply says which provider it chose.
  const lastProvider = lines
    .flatMap(({ message }) => (message.role === "assistant" ? [message.provider] : []))
    .slice(-1);
  const keys = yield* session.keysOf([...lastProvider, ...summaryModels.flatMap((key) => key.split("/", 1))]);
  return (text: string): Effect.Effect<ReadonlyArray<Secret>> =>
    Effect.map(scanner.find(text), (found) => [
      ...found,
      ...keys.filter((key) => !isOrdinary(key) && text.includes(key)).map((value) => ({ kind: "API key", value })),
    ]);
});

/**
 * Scans `lines`, and returns what makes a redactor for `more`. That redactor replaces each secret of `lines` with a
 * placeholder that names the entry, and each secret that is found only in `more` with a plain placeholder.
 */
export const scanHistory = Effect.fn("findSecrets")(function* (config: Config, lines: ReadonlyArray<HistoryMessage>) {
  const find = yield* finderFor(config, lines);
  if (!find) return (_more: unknown) => Effect.succeed(unchanged);
  const secrets: Array<Secret & { readonly id?: string }> = [];
  let scanned = 0;
  for (const { id, message } of lines) {
    const text = Messages.body(message);
    for (const secret of yield* find(text)) secrets.push({ ...secret, id });
    if ((scanned += text.length) < STEP_CHARS) continue;
    scanned = 0;
    yield* Effect.yieldNow;
  }
  return Effect.fnUntraced(function* (more: unknown) {
    const all = [...secrets, ...(yield* find(allText(more)))];
    if (all.length === 0) return unchanged;
    const redact = redactor(all);
    const hide: Redactor = (value) => mapText(value, redact);
    return hide;
  });
});

/**
 * Makes a redactor for `value`. `lines` are scanned only if `value` holds a secret, to find the entry that
 * the secret came from.
 */
export const redactorIfNeeded = Effect.fnUntraced(function* (
  config: Config,
  lines: ReadonlyArray<HistoryMessage>,
  value: unknown,
) {
  const find = yield* finderFor(config, lines);
  if (!find || (yield* find(allText(value))).length === 0) return unchanged;
  const redactorFor = yield* scanHistory(config, lines);
  return yield* redactorFor(value);
});

/** The task as `writer` may see it. The session's own model has seen the secrets already. */
export const taskSeenBy = Effect.fnUntraced(function* (task: Summary.Task, writer: Summary.Writer) {
  if (keyOf(writer.model) === keyOf(task.own.model)) return task;
  const { span, tail, brief, previous } = task;
  const redactorFor = yield* scanHistory(task.config, [...span, ...tail]);
  const hide = yield* redactorFor([brief, previous]);
  return { ...task, ...hide({ span, tail, brief, previous }) };
});
