/** What a settings file may hold. `settings.schema.json` is generated from this. */
import * as Schema from "effect/Schema";
import { MODES } from "../Names.ts";

/** The longest delay that a timer takes. */
const MAX_MS = 2 ** 31 - 1;
const MIN_THRESHOLD_TOKENS = 1000;

/** `expected` words the error for a bad value; `description` goes to editors through the JSON Schema. */
const setting = <S extends Schema.Top>(
  schema: S,
  expected: string,
  description: string,
): Schema.optionalKey<S["Rebuild"]> => Schema.optionalKey(schema.annotate({ expected, description }));

const whole = (minimum: number, description: string): Schema.optionalKey<Schema.Int> =>
  setting(
    Schema.Int.check(Schema.isBetween({ minimum, maximum: MAX_MS })),
    `a whole number from ${minimum} to ${MAX_MS}`,
    description,
  );

const flag = (description: string): Schema.optionalKey<Schema.Boolean> =>
  setting(Schema.Boolean, "true or false", description);

const oneOf = <const L extends ReadonlyArray<string>>(
  values: L,
  description: string,
): Schema.optionalKey<Schema.Literals<L>> =>
  setting(Schema.Literals(values), `one of ${values.map((value) => `"${value}"`).join(", ")}`, description);

export const THRESHOLD_FORMS = `"auto", a percentage such as "80%", a count of at least ${MIN_THRESHOLD_TOKENS} tokens such as 200000 or "200k"`;

export const Threshold = Schema.Union([
  Schema.Literal("auto"),
  Schema.Literal(false),
  Schema.Int.check(Schema.isGreaterThanOrEqualTo(MIN_THRESHOLD_TOKENS)),
  Schema.String.check(
    Schema.isPattern(/^(?:(?:100|[1-9]\d?(?:\.\d+)?)%|[1-9]\d{0,5}(?:\.\d+)?[km]|0\.0{0,2}[1-9]\d*m)$/u),
  ),
]);
export type Threshold = typeof Threshold.Type;

export const Retry = Schema.Struct({
  maxRetries: whole(0, "Retries after the first attempt."),
  baseDelayMs: whole(0, "Pause before the first retry."),
  factor: setting(
    Schema.Finite.check(Schema.isGreaterThanOrEqualTo(1)),
    "a number, 1 or more",
    "Growth of each further pause.",
  ),
  maxDelayMs: whole(0, "Longest pause, unless Retry-After asks for more."),
  jitter: flag("Vary each pause by up to 20%."),
});

export const OverflowRetry = Schema.Struct({
  maxRetries: whole(0, "Retries after a request was too large."),
  shrinkFactor: setting(
    Schema.Finite.check(Schema.isGreaterThan(0), Schema.isLessThan(1)),
    "a number above 0 and below 1",
    "Size of each retry, as a share of the refused request.",
  ),
});

/** The keys that can be set for all models, or for one. */
export const Overrides = Schema.Struct({
  enabled: flag("false leaves everything to Pi."),
  compactAt: setting(
    Threshold,
    `${THRESHOLD_FORMS}, or false`,
    'When to compact. "auto" is early when that saves money, else at 80% of the window. false leaves the timing to Pi.',
  ),
  mode: oneOf(MODES, 'How compactions run. "auto" is background, but blocking for a self-hosted model.'),
  summarizer: oneOf(["verified", "one-pass", "offline", "pi"], "Who writes the summary."),
  summaryModels: setting(
    Schema.Array(Schema.String.check(Schema.isPattern(/^[^/]+\/.+$/u))),
    'a list of "provider/id" names',
    "Models to try, in order, before the session's own.",
  ),
  summaryThinking: oneOf(
    ["off", "minimal", "low", "medium", "high", "xhigh", "max"],
    "Thinking level of standalone and verifier requests. Default: the session's.",
  ),
  instructions: setting(Schema.String, "text in quotes", "Standing guidance for every summary and verification."),
  redactSecrets: flag("Keep keys, tokens and passwords out of checkpoints, as far as they can be detected."),
  trimOldResults: flag("Replace old tool results with pointers that the model can open again."),
  recall: oneOf(
    ["session", "project"],
    'What the model can look up: this session and those it was handed off from, or with "project" every session of the project.',
  ),
  keepRecentMessages: whole(0, "Messages to keep unsummarized, while they fit."),
  maxRetainedTokens: whole(0, "Most tokens to keep unsummarized. Default: adapts to the window."),
  maxVerbatimUserChars: whole(1, "Characters of the latest request to quote, unless the compaction is early."),
  maxTurns: whole(1, "Most turns of the verifier."),
  maxRuntimeMs: whole(0, "When the verifier is told to finish."),
  graceTimeMs: whole(0, "How much later it is cancelled."),
  stallTimeoutMs: whole(1, "Longest time without model output. Default: three times Pi's httpIdleTimeoutMs."),
  requestTimeoutMs: whole(1, "Longest request. Default: no limit."),
  totalTimeoutMs: whole(1, "Longest compaction. Default: no limit."),
  retry: setting(Retry, "an object", "Schedule for transient errors and stalls."),
  overflowRetry: setting(OverflowRetry, "an object", "Schedule for requests that were too large."),
  resume: oneOf(["interrupted", "always", "never"], "When to send a hidden continuation."),
  resumeMessage: setting(
    Schema.String.check(Schema.isPattern(/\S/u)),
    "some text",
    "Text of the continuation after a compaction.",
  ),
  maxConsecutive: whole(1, "Continuations, or compactions that free too little, before a pause."),
});

export const File = Schema.Struct({
  $schema: setting(Schema.String, "a path or URL", "For editors."),
  ...Overrides.fields,
  models: setting(
    Schema.Record(
      Schema.String,
      Schema.Union([Schema.Literal(false), Overrides]).annotate({ expected: "an object of settings, or false" }),
    ),
    'an object that maps "provider/id" to settings or to false',
    'Settings for one "provider/id", in which * stands for any text. false leaves that model to Pi.',
  ),
});
