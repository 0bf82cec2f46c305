/**
 * Secrets in a session's text.
 *
 * - `SHAPES` describes the secrets that secretlint does not find. Every repetition in them is bounded, so that a search
 *   takes linear time.
 * - `redactor` replaces the secrets that were found with placeholders.
 */
import { escape } from "effect/RegExp";
import { finder, replaceSpans } from "./Replace.ts";

export interface Secret {
  /** In plain words, such as "GitHub token". */
  readonly kind: string;
  /** Exactly the secret characters: of a URL only the password, and of a private key the whole block. */
  readonly value: string;
}

type Secrets = ReadonlyArray<Secret & { readonly id?: string | undefined }>;

/**
 * The part of a URL before its password, and the password. Either may hold an unescaped `@`. A container image's tag
 * and digest, as in `alpine:3.20@sha256:…`, look the same and are left out.
 */
const URL_PASSWORD =
  /(:\/\/[^\s:/?#"'<>[\]]{0,256}:)(?!\d+[?#,;'])([^\s/@"<>`]{1,2048}(?:@[^\s/@"'<>`,;?&)]{1,128}){0,3})(?=@(?!sha\d+:))/g;

/** Whether `value` may well occur in text that has nothing to do with the secret, as `postgres` or `1234` does. */
export const isOrdinary = (value: string): boolean =>
  value.length < 8 || (value.length < 16 && /^(?:\d+|\p{Lu}?[\p{Ll}_.-]+|[\p{Lu}_]+)$/u.test(value));

/** Not the middle of a word. The letter or digit that ends `\n`, `%3D` or a colour code belongs to no word. */
const WORD_START = String.raw`(?<![A-Za-z](?<!\\[nrt]|%\d[A-F]|[[;]\d{0,3}m))`;

interface Shape {
  readonly kind: string;
  /** Its last group is the secret. */
  readonly pattern: RegExp;
  readonly isReal: (value: string) => boolean;
}

/** A variable, a template's field or a mask, where a password would be. */
const STAND_IN = /^(?:\$[A-Z_][A-Z\d_]*|\$[a-zA-Z_]+|[$#]?[{([].*[})\]]|%\w+%|%(?:\(\w+\))?[sv]|[*xX.…•]+)$/;

/** What manuals and templates show in place of a key. */
const SAMPLE = /(?:^|[_-])your[_-]|x{8}|example|placeholder/i;

/**
 * A long run of letters and digits that is no word or name, unlike `RS256`, `base64url` or `readKeyFromEnvironment`.
 */
const isJumble = (run: string): boolean =>
  (run.length >= 8 && /\d[A-Za-z]+\d/.test(run)) ||
  (run.length >= 20 && !/^[a-z]{0,19}(?:[A-Z]{1,4}[a-z]{2,19}\d{0,3})*(?:V\d)?$/.test(run));

const looksRandom = (value: string): boolean => !SAMPLE.test(value) && value.split(/[^A-Za-z\d]+/).some(isJumble);

/**
 * Whether a value that stands where a secret is expected is the secret itself, and not a variable, a property or a path
 * that says where to get it.
 */
const isLiteral = (value: string): boolean =>
  looksRandom(value) || (/\d|^[a-z-]{16,}$/.test(value) && !SAMPLE.test(value) && !/^[A-Z\d_]+$|[./]/.test(value));

const shape = (kind: string, source: string, flags: string = "", isReal: Shape["isReal"] = looksRandom): Shape => ({
  kind,
  pattern: new RegExp(source, `g${flags}`),
  isReal,
});

/**
 * Matches a `key` that has no prefix, but has `mark` after its first `offset` characters. The mark is looked for first,
 * which is far quicker than trying the key at each word.
 */
const marked = (offset: number, mark: string, key: string): string =>
  String.raw`${escape(mark)}(?<=${WORD_START}(?<!\d)(?=${key}).{${offset + mark.length}})`;

/** The keys of Pi's providers that secretlint does not know, or knows in only one length. */
const PREFIXES = String.raw`(?:sk|csk|xai|nvapi|tp)-|(?:gsk|hf|fw|vck|tgp_v\d)_|ya29\.|AQ\.`;

/** What stands between a name and its value, in a shell, JSON, YAML, Markdown or source code. */
const ASSIGNED = String.raw`[\\"'\]*]{0,3}[ \t]{0,8}(?:=>|:=|[=:：])[ \t\\"'\x60*]{0,8}`;
const TOKEN = String.raw`([\w~+/-][\w.~+/|-]{6,12000}[\w~+/-]={0,2})`;
/** A password may also hold punctuation, though none that ends a word in a shell or a sentence. */
const VALUE = String.raw`([\w~+/-][\w.~+/|!@#$%^*:-]{6,12000}[\w~+/#$%^@!-]={0,2})`;

const KEY_LABEL = "[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----";

/**
 * The secrets that secretlint misses, or reports with the wrong range. Its rule for private keys, for one, passes over
 * those that are encrypted, cut short or shown with line numbers.
 */
export const SHAPES: ReadonlyArray<Shape> = [
  {
    kind: "private key",
    pattern: new RegExp(
      String.raw`(-----BEGIN${KEY_LABEL}(?:(?:(?!-----)[^]){0,15000}-----END${KEY_LABEL}|(?:(?:\s|\\[rn]){1,20}[\w+/=]{16,80}){1,150}))`,
      "g",
    ),
    isReal: (block) => /[A-Za-z\d+/]{40}/.test(block),
  },
  shape("AWS secret key", String.raw`secret_?access_?key[\\"' \t:=>]{1,40}([a-z\d/+]{40})(?![a-z\d/+])`, "i"),
  shape("npm token", String.raw`_authToken="?([\w+/=.-]{16,2000})`),
  shape("Anthropic key", String.raw`${WORD_START}(sk-ant-[a-z]{2,10}\d\d-[\w-]{32,400})`),
  shape("Google key", String.raw`${WORD_START}(AIza[\w-]{35})(?![\w-])`),
  shape(
    "API key",
    String.raw`${WORD_START}((?:${PREFIXES})[\w-]{20,4000})`,
    "",
    (key) => /[A-Za-z\d]{20}/.test(key) && looksRandom(key),
  ),
  shape("Bedrock key", String.raw`${WORD_START}((?:ABSK|bedrock-api-key-)[A-Za-z\d+/]{60,4000}={0,2})`),
  shape("Z.ai key", marked(32, ".", String.raw`([\da-f]{32}\.[A-Za-z\d]{16})(?!\w)`)),
  shape("Azure key", marked(52, "JQQJ99", String.raw`([A-Za-z\d]{76,84})`)),
  shape("Copilot token", String.raw`${WORD_START}(tid=[\da-f]{32};[^\s"']{20,2000})`),
  shape("bearer token", String.raw`${WORD_START}bearer[ \t]{1,8}${TOKEN}`, "i"),
  shape("bearer token", String.raw`Authorization${ASSIGNED}Bearer ${TOKEN}`, "", isLiteral),
  shape("web token", String.raw`${WORD_START}(eyJ[\w-]{10,1000}\.eyJ[\w-]{10,12000}\.[\w-]{20,2000})`),
  shape(
    "secret",
    String.raw`(?:API_?KEY|(?:SECRET|ACCESS|PRIVATE)_KEY|_TOKEN|_SECRET|PASSWORD)${ASSIGNED}${VALUE}`,
    "",
    isLiteral,
  ),
  // Some providers' keys are bare letters and digits, which only the words before them give away.
  shape(
    "secret",
    String.raw`(?:(?:api|secret|mistral|azure|together|baseten)[ _-]?key|(?:access|api|auth|refresh)[ _-]?token|clientsecret|_token|_secret|password)(?:${ASSIGNED}| (?:is:? )?["'\x60]?)${TOKEN}`,
    "i",
  ),
  { kind: "password", pattern: URL_PASSWORD, isReal: (password) => !STAND_IN.test(password) },
];

/**
 * Replaces every occurrence of `secrets`, except that a short or ordinary password is replaced only in a URL. If
 * several secrets have the same value, the first of them gives the placeholder its name.
 */
export const redactor = (secrets: Secrets): ((text: string) => string) => {
  const placeholders = new Map(
    secrets.toReversed().map(({ kind, value, id }) => [value, id ? `[${kind}, in entry ${id}]` : `[${kind}]`]),
  );
  // A placeholder is searched for too and replaced by itself, so that nothing inside one is replaced a second time.
  const needles = [...new Set(placeholders.values()), ...placeholders.keys().filter((value) => !isOrdinary(value))];
  const find = finder(needles);

  return (original) => {
    const text = original.replace(URL_PASSWORD, (whole, before: string, password: string) =>
      placeholders.has(password) ? before + placeholders.get(password) : whole,
    );
    return replaceSpans(text, find(text), (found) => placeholders.get(found) ?? found);
  };
};
