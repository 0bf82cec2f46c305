/**
 * Classifies a provider's error message by its wording. If the error names a cause that no smaller request would fix,
 * such as a bad key, no variant of the request is tried. Otherwise the wording only says which cause to test first, and
 * the trial of variants decides.
 */

/** Only this much of an error is read, because some providers quote the whole request in it. */
const ERROR_CHARS = 2000;
const SMALLEST_WINDOW = 1024;

const head = (error: string): string => error.slice(0, ERROR_CHARS);

const NUMBER = String.raw`(?<![\w.-])(\d{1,3}(?:,\d{3})+|\d+)(?![\d,]*\s*(?:bytes|[kmg]i?b\b|char))(k\b)?`;

/** The first number of `least` or more that one of `sources` captures. */
const finder = (least: number, ...sources: ReadonlyArray<string>): ((error: string) => number | undefined) => {
  const patterns = sources.map((source) => new RegExp(source, "is"));
  return (error) =>
    patterns
      .map((pattern) => pattern.exec(head(error)))
      .map((match) => Number(match?.[1]?.replaceAll(",", "")) * (match?.[2] ? 1000 : 1))
      .find((tokens) => tokens >= least);
};

/** The context window that an error states. A number in brackets after a bare "limit" is skipped as an error code. */
const namedWindow = finder(
  SMALLEST_WINDOW,
  String.raw`> ${NUMBER} maximum`,
  String.raw`context limit: \d+ \+ \d+ > ${NUMBER}`,
  String.raw`${NUMBER} maximum context`,
  String.raw`(?:maximum allowed length \(|tokens\W* must be <= |must have less than )${NUMBER}`,
  String.raw`range of input length should be \[\d+, ?${NUMBER}`,
  String.raw`(?:(?:maximum|max|available|configured|model'?s) (?:allowed )?(?:context|prompt|input|model|sequence)[ _](?:length|size|window|len)|context (?:window|length)|n_ctx"?|token limit|limit(?! ?\(\d+\))|tokens allowed)(?: is| of| of only)?[ :=(]{1,3}${NUMBER}`,
);

const A_MINUTE = String.raw`(?:per.?|/ ?|\b(?:a|each|every) )min`;
const TOKENS_A_MINUTE = new RegExp(String.raw`\bI?TPM\b|token.{0,30}${A_MINUTE}|(?:per|by).?minute.{0,10}token`, "i");
const OUTPUT_A_MINUTE = new RegExp(String.raw`\bOTPM\b|(?<!(?:and|or|\+) )output.?tokens?.?${A_MINUTE}`, "i");

const namedRate = finder(
  SMALLEST_WINDOW,
  // Google lists every quota that was passed, each with its value after its name.
  String.raw`tokens\w{0,20}PerMinute.{0,400}?quota_?value\W{1,8}${NUMBER}`,
  String.raw`(?<!(?:requested|used|needs) |\d,)${NUMBER} (?!on )(?:\w+ )?(?:tokens? ?${A_MINUTE}|I?TPM)`,
  String.raw`(?:limit|cap|quota(?:_?value)?|maximum|allowed)\W{1,4}(?:(?:of|is) )?${NUMBER}`,
);
const namedRequest = finder(1, String.raw`(?:requested|request (?:has|needs|is|of|size|used)|needs)\W{1,3}${NUMBER}`);

/** The limit on input tokens a minute that the error names. */
const tokensPerMinute = (error: string): number | undefined =>
  TOKENS_A_MINUTE.test(head(error)) && !OUTPUT_A_MINUTE.test(head(error)) ? namedRate(error) : undefined;

/**
 * Whether one request of `tokens` is by itself over a limit on tokens a minute, so that waiting cannot help. If the
 * provider has just served more than the limit from its cache, it evidently does not count cached tokens (Anthropic
 * does not), so `cached` is subtracted.
 */
export const exceedsMinute = (error: string, tokens: () => number, cached: number): boolean => {
  const limit = tokensPerMinute(error);
  return limit !== undefined && (namedRequest(error) ?? tokens() - (cached > limit ? cached : 0)) > limit;
};

/** The largest request that an error about size says the server takes, if it says. */
export const statedWindow = (error: string): number | undefined => tokensPerMinute(error) ?? namedWindow(error);

/** Rate limits and spending caps borrow the words of an overflow ("too many tokens"), but say nothing of the window. */
export const isAboutAllowance = (error: string): boolean =>
  /^\D{0,60}\b429\b|rate.?limit|quota|credit|billing|\b(?:cost|spend|balance)\b|per[ -](?:min|hour|day)/i.test(
    head(error),
  );

/** A timeout or a server's own fault. Some formats give an error no status at all. */
const PASSING_STATUS = /^\D{0,60}\b(?:408|5\d\d)\b(?! tokens)/;
const TOO_LARGE = /too[ _](?:long|large|big)|oversize|过长/i;
const EXCESS =
  /too[ _](?:many|much)|exceed|overflow|(?:over|above|beyond|past) (?:the|its|what|our)|(?:long|larg|bigg)er than|(?:not|n't) fit|shorten|reduce|must (?:be <|have less)|is full|\b(?:size|length)\b|(?:token|context|prompt|input)s?\W(?:capacity|budget)|超过|超出/i;
/** Time is also exceeded, or too long. An error that speaks of it is no evidence about size. */
const TIME = /\b(?:took|taking|waited|elapsed|duration)\b|timed?[ _-]?(?:out|limit)|deadline|\d ?(?:ms|sec)|超时/i;
const THE_REQUEST =
  /token|context|prompt|input|request|message|payload|conversation|body|window|history|content|sequence|输入|上下文/i;
/** The keys and error codes of a JSON body. They are ignored, since they contain "request" whatever went wrong. */
const BOILERPLATE = /"\w+":|(?:invalid|bad)[_ ]?request\w*/gi;
/** One field is at fault, such as an id, the tool list or the output limit. */
const ONE_FIELD = /(?<!content'?: )(?:string|array) too long|^(?!.*(?:context|input|prompt)).*max_(?:\w+_)?tokens/is;

const IMAGES = /image|\bmedia|图片|图像/i;
/** An error with one of these words is about the whole request, and mentions images only in passing. */
const WHOLE_REQUEST = /token|context[ _](?:window|length|size|limit)|(?<!image )(?:payload|entity|body)/i;
/** Words about the number of images. A status code is not taken for a count, even if "Image" is the next word. */
const IMAGE_COUNT =
  /many|much media|number of|\bcount\b|per (?:request|prompt|message|conv)|\b(?!4(?:00|13|22)\b)(?:\d+|only one|single) (?:\w+ )?image|数量/i;
const IMAGE_SIZE = /dimension|pixel|\d ?px\b|resolution|width|height/i;

/** Whether the error is about images' number, or about the size of one, rather than the request's tokens or bytes. */
export const imageLimit = (error: string): "number" | "size" | undefined => {
  const text = head(error).replace(BOILERPLATE, "");
  if (!IMAGES.test(text) || WHOLE_REQUEST.test(text) || isAboutAllowance(text)) return undefined;
  if (IMAGE_COUNT.test(text)) return "number";
  return TOO_LARGE.test(text) || EXCESS.test(text) || IMAGE_SIZE.test(text) ? "size" : undefined;
};

/** Whether an error complains of the request's size. */
export const speaksOfSize = (error: string): boolean => {
  const text = head(error).replace(BOILERPLATE, "");
  const complains = TOO_LARGE.test(text) || (EXCESS.test(text) && THE_REQUEST.test(text));
  const isPassing = PASSING_STATUS.test(text) || TIME.test(text) || isAboutAllowance(text);
  return complains && !isPassing && !ONE_FIELD.test(text) && !imageLimit(text);
};

export const speaksOfBytes = (error: string): boolean =>
  /\b413\b|bytes|request_too_large|entity|payload|\d ?Mi?B/i.test(head(error));

/** Whether a chat template refused the order of the roles. */
export const speaksOfRoles = (error: string): boolean =>
  /(?:must|should) alternate|message.order|user.{1,40}(?:after|follow).{1,12}tool|(?:unexpected|expected(?: last)?) role|role.{1,30}(?:after|follow|order)|(?:consecutive|successive).{0,20}(?:user|role)/i.test(
    head(error),
  );

/** Whether signed thinking was refused, as it can be once the messages before it have changed. */
export const speaksOfThinking = (error: string): boolean => /thinking|signature/i.test(head(error));

const CONTENT =
  /content.{0,12}(?:filter|moderat|risk|block)|\bpolic(?:y|ies)\b|policy.?violation|moderation|guardrail|safety|responsible.?ai|flagged|inappropriate|prohibited|harmful|(?<!case.)\bsensitive|data.?inspection|acceptable use|terms of (?:use|service)|敏感|违规|不安全/i;
const CONTENT_STOP = /refusal|filter|safety|sensitive|guardrail|prohibited|blocklist|recitation|spii/i;

const LENGTH =
  /(?:long|large)(?:e?r)?.(?:context|request|prompt)|context[ _](?:window|length)|(?<!took |taking |waited )too[ _](?:long|large|big)|(?:context|request|prompt|input|body)[ _]size|size (?:limit|polic)|(?:over|above|beyond|more than) [\d,.]+k? (?:\w+ )?tokens(?! ?(?:per|an?|each|in|\/)\b)/i;

/**
 * Whether the error blames the request's length. This can be true of an error that also mentions credit, when the
 * account's plan excludes long requests.
 */
export const speaksOfLength = (error: string): boolean => LENGTH.test(head(error));

/**
 * Whether the provider objects to what the request says. `rawStopReason` is how it ended a reply, if it sent one.
 * Status 413 means that the request is too large, in whatever words.
 */
export const refusesContent = (error: string, rawStopReason: string = ""): boolean =>
  CONTENT_STOP.test(rawStopReason) ||
  (CONTENT.test(head(error)) && kindOf(error) !== "413" && !speaksOfLength(error) && namedWindow(error) === undefined);

const ACCOUNT_OR_LOAD =
  /^\D{0,60}\b(?:40[124]|529)\b|api.?key|unauthori[sz]ed|authenticat|permission|credential|quota|billing|credit|balance\b|usage limit|overloaded|per[ -](?:hour|day)/i;
const RATE_LIMIT =
  /rate.?limit|too many requests|slow.?down|throttl|(?:retry|try again) (?:after|in) \d|per[ -](?:sec|min)|频率/i;
/** The error objects to what this request holds, or says that the account may not send its like. */
const THIS_REQUEST = /\b(?:context|prompt|input)\b|not (?:include|allow|permit|support|cover|enabled|eligible)/i;

/** Whether the error asks for fewer requests at once. */
export const speaksOfConcurrency = (error: string): boolean =>
  /concurren|simultaneous|\bslots?\b|in.flight|requests? at (?:a time|once)|并发/i.test(head(error));

/** Status 429 means a rate limit in whatever words, unless those name another cause. */
const isPlain429 = (error: string): boolean =>
  kindOf(error) === "429" && ![THIS_REQUEST, ACCOUNT_OR_LOAD, CONTENT].some((cause) => cause.test(head(error)));

/** Whether the error asks for fewer requests, or for fewer at once. */
export const isRateLimit = (error: string): boolean =>
  tokensPerMinute(error) !== undefined ||
  ((RATE_LIMIT.test(head(error)) || speaksOfConcurrency(error) || isPlain429(error)) && !speaksOfLength(error));

/** Whether the error names a cause that no smaller request would mend: the key, the quota, the load or the content. */
export const hasOtherCause = (error: string): boolean =>
  isRateLimit(error) || refusesContent(error) || (ACCOUNT_OR_LOAD.test(head(error)) && !speaksOfLength(error));

/** A key that errors of one kind share: their HTTP status, or their first words if they have no status. */
export const kindOf = (error: string): string =>
  /^\D{0,60}\b([45]\d\d)\b/.exec(error)?.[1] ?? head(error).replace(/\d/g, "").slice(0, 30);

/** Whether the error names a number from `least` to `most`. */
export const namesNumber = (error: string, least: number, most: number): boolean =>
  [...head(error).matchAll(/(?<=[\s(>])\d{1,3}(?:,?\d{3})*\b/g)]
    .map(([digits]) => Number(digits.replaceAll(",", "")))
    .some((number) => number >= least && number <= most);
