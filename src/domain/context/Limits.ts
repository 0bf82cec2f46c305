/** What a provider's refusals reveal about its real limits. */
import type { ContextSize } from "./ContextSize.ts";
import type { Model } from "../session/Models.ts";
import { sum } from "./Tokens.ts";

export interface Limits {
  /** Tokens of one request and its reply. */
  readonly window: number;
  readonly bytes: number;
  /** Its chat template refuses two user messages in a row. */
  readonly alternates: boolean;
  /** How many cache-sharing summary requests in a row have missed the cache or been refused. */
  readonly cacheMisses: number;
}

export const declared = (model: Model): Limits => ({
  window: model.contextWindow,
  bytes: model.inputLimits?.maxRequestBytes ?? Infinity,
  alternates: false,
  cacheMisses: 0,
});

/** One miss can be chance. After two, a standalone summary is cheaper. */
export const sharesCache = ({ cacheMisses }: Pick<Limits, "cacheMisses">): boolean => cacheMisses < 2;

/** An error is read no further: some providers quote the whole request in it. */
const ERROR_CHARS = 2000;
const SMALLEST_WINDOW = 1024;
/** A request with less than this to free was refused for something that no compaction can mend. */
const SMALLEST_CONVERSATION = 3000;

const NUMBER = String.raw`(\d{1,3}(?:,\d{3})+|\d+)(?![\d,]*\s*(?:bytes|[kmg]i?b\b|char))`;
const STATED_WINDOW: ReadonlyArray<RegExp> = [
  String.raw`> ${NUMBER} maximum`,
  String.raw`context limit: \d+ \+ \d+ > ${NUMBER}`,
  String.raw`${NUMBER} maximum context`,
  String.raw`(?:maximum allowed length \(|tokens\W* must be <= |must have less than )${NUMBER}`,
  String.raw`range of input length should be \[\d+, ?${NUMBER}`,
  String.raw`(?:(?:maximum|max|available|configured|model'?s) (?:allowed )?(?:context|prompt|input|model|sequence)[ _](?:length|size|window|len)|context (?:window|length)|n_ctx"?|token limit|limit|tokens allowed)(?: is| of| of only)?[ :=(]{1,3}${NUMBER}`,
].map((source) => new RegExp(source, "i"));

/** The window that an overflow error names, if it names one. */
export const statedWindow = (error: string): number | undefined =>
  STATED_WINDOW.map((pattern) => Number(pattern.exec(error.slice(0, ERROR_CHARS))?.[1]?.replaceAll(",", ""))).find(
    (tokens) => tokens >= SMALLEST_WINDOW,
  );

/** Rate limits and spending caps borrow the words of an overflow ("too many tokens"), but say nothing of the window. */
export const isAboutAllowance = (error: string): boolean =>
  /^\D{0,60}\b429\b|rate.?limit|quota|credit|billing|\b(?:cost|spend|balance)\b|per[ -](?:min|hour|day)/i.test(
    error.slice(0, ERROR_CHARS),
  );

const CLIENT_ERROR = /^\D{0,60}\b4(?:00|13|22)\b/;
const TOO_LARGE = /too[ _](?:long|large|big)|oversize|过长/i;
const EXCESS =
  /too[ _](?:many|much)|exceed|overflow|(?:over|above|beyond|past) (?:the|its|what|our)|(?:long|larg|bigg)er than|(?:not|n't) fit|shorten|reduce|must (?:be <|have less)|is full|\b(?:size|length|capacity|budget)\b|超过|超出/i;
const THE_REQUEST =
  /token|context|prompt|input|request|message|payload|conversation|body|window|history|content|sequence|输入|上下文/i;
/** The keys and error codes of a JSON body, which name a request whatever went wrong. */
const BOILERPLATE = /"\w+":|(?:invalid|bad)[_ ]?request\w*/gi;
/** One field is at fault, such as an id, the tool list or the output limit. */
const ONE_FIELD = /(?<!content'?: )(?:string|array) too long|^(?!.*(?:context|input|prompt)).*max_(?:\w+_)?tokens/is;

/** Whether a 400, 413 or 422 complains of the request's size, in whatever words. */
export const speaksOfSize = (error: string): boolean => {
  const text = error.slice(0, ERROR_CHARS).replace(BOILERPLATE, "");
  const complains = TOO_LARGE.test(text) || (EXCESS.test(text) && THE_REQUEST.test(text));
  return CLIENT_ERROR.test(text) && complains && !ONE_FIELD.test(text) && !isAboutAllowance(text);
};

/**
 * The limits that change after `error` refused a request of this size. `ceiling` is the size that was thought safe:
 * a request above it was bound to fail, and teaches nothing unless the error names a limit.
 */
export const learn = (known: Limits, error: string, size: ContextSize, ceiling: number): Partial<Limits> => {
  const stated = statedWindow(error);
  const isAboutBytes = /\b413\b|bytes|request_too_large|entity|payload|\d ?Mi?B/i.test(error.slice(0, ERROR_CHARS));
  if (isAboutBytes && sum(size.items, (item) => item.imageBytes) > size.bytes / 2) {
    const answered = size.items.slice(
      0,
      Math.max(
        0,
        size.items.findLastIndex((item) => item.message.role === "assistant"),
      ),
    );
    const accepted = sum(answered, (item) => item.chars + item.imageBytes);
    return { bytes: Math.min(known.bytes, below(size.bytes, accepted)) };
  }
  if (stated !== undefined && stated < known.window) return { window: stated };
  const guess = below(size.used, size.reported);
  const isPlausible = size.used <= ceiling && guess >= size.fixed + SMALLEST_CONVERSATION;
  return isPlausible ? { window: Math.min(known.window, guess) } : {};
};

/** A limit between a size that was accepted and one that was refused. */
const below = (refused: number, accepted: number): number =>
  Math.floor(Math.min(refused * 0.95, Math.max(accepted, refused * 0.6)));
