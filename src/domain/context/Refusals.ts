/** What a provider's error is about, in whatever words it says so. */

/** An error is read no further: some providers quote the whole request in it. */
const ERROR_CHARS = 2000;
const SMALLEST_WINDOW = 1024;

const head = (error: string): string => error.slice(0, ERROR_CHARS);

const NUMBER = String.raw`(\d{1,3}(?:,\d{3})+|\d+)(?![\d,]*\s*(?:bytes|[kmg]i?b\b|char))`;

/** The first number that one of `sources` captures, if it could be a number of tokens. */
const finder = (...sources: ReadonlyArray<string>): ((error: string) => number | undefined) => {
  const patterns = sources.map((source) => new RegExp(source, "i"));
  return (error) =>
    patterns
      .map((pattern) => Number(pattern.exec(head(error))?.[1]?.replaceAll(",", "")))
      .find((tokens) => tokens >= SMALLEST_WINDOW);
};

const namedWindow = finder(
  String.raw`> ${NUMBER} maximum`,
  String.raw`context limit: \d+ \+ \d+ > ${NUMBER}`,
  String.raw`${NUMBER} maximum context`,
  String.raw`(?:maximum allowed length \(|tokens\W* must be <= |must have less than )${NUMBER}`,
  String.raw`range of input length should be \[\d+, ?${NUMBER}`,
  String.raw`(?:(?:maximum|max|available|configured|model'?s) (?:allowed )?(?:context|prompt|input|model|sequence)[ _](?:length|size|window|len)|context (?:window|length)|n_ctx"?|token limit|limit|tokens allowed)(?: is| of| of only)?[ :=(]{1,3}${NUMBER}`,
);

const namedRate = finder(
  String.raw`${NUMBER} (?:\w+ )?(?:tokens?(?: per |/| a )min|TPM)`,
  String.raw`(?:limit|quota_?value|maximum|allowed)\W{1,4}(?:(?:of|is) )?${NUMBER}`,
);
const namedRequest = finder(String.raw`(?:requested|request (?:has|needs|is|of|size|used)|needs)\W{1,3}${NUMBER}`);

/** The limit on input tokens a minute that the error names. */
const tokensPerMinute = (error: string): number | undefined =>
  /\bI?TPM\b|token.{0,30}(?:per.?|\/| a )min/i.test(head(error)) && !/\d output tokens per|\bOTPM\b/i.test(head(error))
    ? namedRate(error)
    : undefined;

/** Whether one request of `tokens` is by itself over a limit on tokens a minute, so that waiting cannot help. */
export const exceedsMinute = (error: string, tokens: () => number): boolean => {
  const limit = tokensPerMinute(error);
  return limit !== undefined && (namedRequest(error) ?? tokens()) > limit;
};

/** The largest request that an error about size says the server takes, if it says. */
export const statedWindow = (error: string): number | undefined => tokensPerMinute(error) ?? namedWindow(error);

/** Rate limits and spending caps borrow the words of an overflow ("too many tokens"), but say nothing of the window. */
export const isAboutAllowance = (error: string): boolean =>
  /^\D{0,60}\b429\b|rate.?limit|quota|credit|billing|\b(?:cost|spend|balance)\b|per[ -](?:min|hour|day)/i.test(
    head(error),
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

/** Whether the error is about images' number, or about the size of one, rather than the request's tokens or bytes. */
export const imageLimit = (error: string): "number" | "size" | undefined => {
  const text = head(error).replace(BOILERPLATE, "");
  if (!/image|media|图片|图像/i.test(text) || /token|context|payload|entity|body/i.test(text) || isAboutAllowance(text))
    return undefined;
  if (/many|much media|number of|\bcount\b|per (?:request|prompt|message|conv)|\d+ (?:\w+ )?image|数量/i.test(text))
    return "number";
  return TOO_LARGE.test(text) || EXCESS.test(text) || /dimension|pixel|resolution/i.test(text) ? "size" : undefined;
};

/** Whether a 400, 413 or 422 complains of the request's size. */
export const speaksOfSize = (error: string): boolean => {
  const text = head(error).replace(BOILERPLATE, "");
  const complains = TOO_LARGE.test(text) || (EXCESS.test(text) && THE_REQUEST.test(text));
  return CLIENT_ERROR.test(text) && complains && !ONE_FIELD.test(text) && !isAboutAllowance(text) && !imageLimit(text);
};

export const speaksOfBytes = (error: string): boolean =>
  /\b413\b|bytes|request_too_large|entity|payload|\d ?Mi?B/i.test(head(error));

/** Whether a chat template refused the order of the roles. */
export const speaksOfRoles = (error: string): boolean =>
  /must alternate|(?:unexpected|expected(?: last)?) role|role.{1,30}(?:after|follow|order)|(?:consecutive|successive).{0,20}(?:user|role)/i.test(
    head(error),
  );

/** A template's refusal may name no role at all, but it comes with one of these. */
export const couldBeTemplate = (error: string): boolean =>
  /^\D{0,60}\b(?:400|422)\b|^\D{0,60}\b500\b.*(?:templat|jinja|pars)/is.test(head(error));
