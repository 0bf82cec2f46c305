/** The settings files of the four replaced extensions, translated into this one's settings. */
import * as Record from "effect/Record";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as Struct from "effect/Struct";
import * as Format from "../Format.ts";
import type { LegacyName } from "../Names.ts";
import type * as Config from "./Config.ts";
import { normal } from "./Config.ts";
import { capped } from "./Hints.ts";
import type { Sourced } from "./Project.ts";
import * as Schemas from "./Schemas.ts";
import { decode, type Decoded } from "./SettingsText.ts";

export interface Translation {
  readonly file: Config.File;
  /** A threshold that the file holds but has switched off. */
  readonly dormant?: Config.Threshold;
}

const { enabled, compactAt, resumeMessage, maxConsecutive, maxRetainedTokens } = Schemas.Overrides.fields;

const Percent = Schema.optionalKey(
  Schema.Union([
    Schema.Finite.check(Schema.isBetween({ minimum: 1, maximum: 100 })),
    Schema.String.check(Schema.isPattern(/^(?:100|[1-9]\d?(?:\.\d+)?)%$/)),
  ]).annotate({ expected: "a percentage from 1 to 100" }),
);
const percent = (value: number | string): string => `${Number.parseFloat(String(value))}%`;

const Ignored = Schema.optionalKey(Schema.Unknown);
const Timing = Schema.Union([Schema.Literal(false), Schema.Struct({ compactAt, prepareAt: Ignored })]).annotate({
  expected: '{ "compactAt": … } or false',
});

const SafeCompact = Schema.Struct(
  Struct.pick(Schemas.Overrides.fields, [
    "maxTurns",
    "maxRuntimeMs",
    "graceTimeMs",
    "keepRecentMessages",
    "maxRetainedTokens",
    "maxVerbatimUserChars",
  ]),
);
const LoopCompact = Schema.Struct({ version: Ignored, enabled, threshold: Percent, resume: enabled });
const ContextRoll = Schema.Struct({
  enabled,
  thresholdTokens: maxRetainedTokens,
  thresholdPercent: Percent,
  resumeMessage,
  maxConsecutive,
});
const CompactAssistant = Schema.Struct({
  enabled,
  default: Schema.optionalKey(Timing),
  models: Schema.optionalKey(Schema.Record(Schema.String, Timing)),
});

type Reader = (text: string) => Result.Result<Decoded<Translation>, string>;

const reader =
  <S extends Schema.Top>(schema: S, translate: (value: S["Type"]) => Translation | string): Reader =>
  (text) =>
    Result.flatMap(decode(schema, text), ({ value, warnings }) => {
      const translated = translate(value);
      return typeof translated === "string" ? Result.fail(translated) : Result.succeed({ value: translated, warnings });
    });

const timing = (value: typeof Timing.Type = {}): Config.Overrides => ({
  compactAt: value === false ? false : (value.compactAt ?? "80%"),
});

/** A reader for each extension's file, in rising order of precedence. */
export const readers: Readonly<globalThis.Record<LegacyName, Reader>> = {
  "pi-safe-compact": reader(SafeCompact, (file) => ({ file })),

  "pi-loop-compact": reader(LoopCompact, (old) => ({
    file: {
      compactAt: old.enabled === false ? false : percent(old.threshold ?? 85),
      ...(old.resume === false && { resume: "never" }),
    },
  })),

  "pi-context-roll": reader(ContextRoll, ({ enabled: on, thresholdTokens, thresholdPercent, ...same }) => {
    if (thresholdTokens !== undefined && thresholdPercent !== undefined) {
      return 'expected only one of "thresholdTokens" and "thresholdPercent"';
    }
    const threshold = thresholdPercent === undefined ? (thresholdTokens ?? false) : percent(thresholdPercent);
    if (!Schema.is(Schemas.Threshold)(threshold))
      return `"thresholdTokens": expected 1000 or more, got ${String(threshold)}`;
    return on === false
      ? { file: { ...same, compactAt: false }, dormant: threshold }
      : { file: { ...same, compactAt: threshold } };
  }),

  "pi-compact-assistant": reader(CompactAssistant, (old) => ({
    file:
      old.enabled === false
        ? { compactAt: false }
        : {
            mode: "model-led",
            ...timing(old.default),
            ...(old.models && { models: Record.map(old.models, (own) => timing(own)) }),
          },
  })),
};

/** Merges the files. Later files win, except that a `false` in one file never overrides another file's value. */
export const merge = (found: ReadonlyArray<readonly [path: string, file: Config.File]>): Sourced => {
  const settings = found.flatMap(([path, file]) => Object.entries(file).map(([key, value]) => ({ path, key, value })));
  const ordered = settings.toSorted((a, b) => Number(b.value === false) - Number(a.value === false));
  return {
    file: Object.fromEntries(ordered.map(({ key, value }) => [key, value])),
    sources: Object.fromEntries(ordered.map(({ key, path }) => [key, path])),
  };
};

/** Warns of the settings in the `older` files that are missing from `own`, the file at `ownPath`. Empty if none is. */
export const leftBehind = (older: Sourced, own: Config.File, ownPath: string): ReadonlyArray<string> => {
  const { models = {}, ...shared } = older.file;
  const named = new Set(Object.keys(own.models ?? {}).map(normal));
  const lacking = [
    ...Object.entries(shared).flatMap(([key, value]) => (key in own ? [] : [{ top: key, key, value }])),
    ...Object.entries(models).flatMap(([name, value]) =>
      named.has(normal(name)) ? [] : [{ top: "models", key: `models.${name}`, value }],
    ),
  ];
  if (lacking.length === 0) return [];
  const values = capped(lacking, ({ key, value }) => Format.brief(`"${key}": ${JSON.stringify(value)}`, 100));
  const paths = [...new Set(lacking.map(({ top }) => older.sources[top]))].join(" and ");
  return [
    `These settings from ${paths} no longer apply, now that ${ownPath} exists: ${values.join(", ")}. To end this warning, set them in the new file, or delete the older one.`,
  ];
};
