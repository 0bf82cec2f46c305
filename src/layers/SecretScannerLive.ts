/**
 * Finds keys, tokens and passwords in text. Detection is best effort.
 *
 * secretlint scans the text for the keys of the providers that it knows. `SHAPES` adds what it lacks: the keys of Pi's
 * other providers, bearer tokens, passwords, and private keys that are encrypted or cut short.
 */
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { type Secret, SHAPES } from "../domain/visibility/Secrets.ts";
import { SecretScanner } from "../services/SecretScanner.ts";

/**
 * The rules of secretlint that are used, with the name that a placeholder gives to their findings. Of the others, one
 * obeys `secretlint-disable` comments, one reads files from disk, and the rest find less than `SHAPES` does.
 */
export const RULES: Readonly<Record<string, string>> = {
  "1password": "1Password token",
  anthropic: "Anthropic key",
  aws: "AWS key ID",
  cloudflare: "Cloudflare token",
  databricks: "Databricks token",
  docker: "Docker token",
  figma: "Figma token",
  github: "GitHub token",
  gitlab: "GitLab token",
  grafana: "Grafana token",
  groq: "Groq key",
  "hashicorp-vault": "Vault token",
  huggingface: "Hugging Face token",
  linear: "Linear key",
  notion: "Notion token",
  npm: "npm token",
  openai: "OpenAI key",
  sendgrid: "SendGrid key",
  shopify: "Shopify token",
  slack: "Slack token",
  stripe: "Stripe key",
  tailscale: "Tailscale key",
  vercel: "Vercel token",
};

const loadLinter = async (): Promise<(content: string) => Promise<ReadonlyArray<Secret>>> => {
  const { lintSource } = await import("@secretlint/core");
  const preset = await import("@secretlint/secretlint-rule-preset-recommend");
  // The profiler is on by default, and keeps a hundred performance marks from each call for good.
  (await import("@secretlint/profiler")).secretLintProfiler.setEnabled(false);
  const rules = preset.rules
    .map((rule) => ({
      id: rule.meta.id.replace("@secretlint/secretlint-rule-", ""),
      rule,
      options: { enableIDScanRule: true },
    }))
    .filter(({ id }) => id in RULES);
  return async (content) => {
    const source = { content, filePath: "session.txt", contentType: "text" } as const;
    const { messages } = await lintSource({ source, options: { config: { rules }, noPhysicFilePath: true } });
    return messages.flatMap(({ ruleId, messageId, range }) => {
      const value = content.slice(...range);
      // An AWS account's number is no secret, and the range of an AWS secret key is wrong.
      if (ruleId === "aws" && messageId !== "AWSAccessKeyID") return [];
      // The npm rule also reports variables such as `npm_package_…`, if they happen to be as long as a token.
      if (ruleId === "npm" && /^npm_.*_/.test(value)) return [];
      return [{ kind: RULES[ruleId]!, value }];
    });
  };
};
/** Loading takes longer than most scans, so it waits for a text with a word that is long enough to be a key. */
const LONG_WORD = /(?<![\w+/=-])[\w+/=-]{20}/;
let linter: ReturnType<typeof loadLinter> | undefined;

/**
 * secretlint skips a key that directly follows a letter. So whatever ends in a letter without being a word is replaced
 * by a space: `\n`, `%3D`, a colour code, or a character such as 是.
 */
const NO_WORD = /\\[nrt]|%\d[\dA-F]|[[;]\d{0,3}m|[^\0-\x7f]+/g;
/**
 * secretlint compares each finding with every other, so it is given a part at a time. A part ends where a word does.
 */
const PART = /[^]{1,16000}[\w+/=.:%\\-]{0,13000}/g;
/** In a text that is longer than this, Node's event loop gets a turn before each of `SHAPES`. */
const LONG_CHARS = 64_000;

/** Each distinct secret in `text`. */
export const findSecrets: SecretScanner["Service"]["find"] = Effect.fnUntraced(function* (text) {
  const secrets = new Map<string, Secret>();
  for (const [part] of LONG_WORD.test(text) ? text.matchAll(PART) : []) {
    const lint = yield* Effect.promise(() => (linter ??= loadLinter()));
    for (const secret of yield* Effect.promise(() => lint(part.replace(NO_WORD, " "))))
      secrets.set(secret.value, secret);
    if (part.length < text.length) yield* Effect.yieldNow;
  }
  for (const { kind, pattern, isReal } of SHAPES) {
    if (text.length > LONG_CHARS) yield* Effect.yieldNow;
    for (const value of new Set(text.matchAll(pattern).map((match) => match.at(-1)!)))
      if (!secrets.has(value) && isReal(value)) secrets.set(value, { kind, value });
  }
  return [...secrets.values()];
});

export const SecretScannerLive: Layer.Layer<SecretScanner> = Layer.succeed(SecretScanner, { find: findSecrets });
