import { generateKeyPairSync } from "node:crypto";
import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import * as Effect from "effect/Effect";
import { expect, it } from "vitest";
import { redactor } from "../../src/domain/visibility/Secrets.ts";
import { findSecrets, RULES } from "../../src/layers/SecretScannerLive.ts";

const find = (text) => Effect.runPromise(findSecrets(text));
/** Secrets are put together here, so that no scanner finds one in this file. */
const chars = (length, unit = "q7Zr2Kw") => unit.repeat(length).slice(0, length);
const github = `ghp_${chars(36)}`;

const KEYS = [
  ["1Password token", `ops_${btoa(JSON.stringify({ key: chars(120) }))}`],
  ["Anthropic key", `sk-ant-api03-${chars(93)}AA`],
  ["Anthropic key", `sk-ant-oat01-${chars(95)}`],
  ["API key", `sk-or-v1-${chars(64)}`],
  ["API key", `xai-${chars(80)}`],
  ["API key", `csk-${chars(48, "a1f")}`],
  ["API key", `nvapi-${chars(30)}_${chars(33)}`],
  ["API key", `fw_${chars(24)}`],
  ["API key", `tgp_v1_${chars(43)}`],
  ["Bedrock key", `ABSK${chars(126)}==`],
  ["API key", `hf_${chars(34)}`],
  ["Azure key", `${chars(52)}JQQJ99${chars(26)}`],
  ["Z.ai key", `${chars(32, "a1f")}.${chars(16)}`],
  ["AWS key ID", `AKIA${chars(16, "Q7ZR2")}`],
  ["Cloudflare token", `cfut_${chars(40)}${chars(8, "a1")}`],
  ["Databricks token", `dapi${chars(32, "a1f")}`],
  ["Docker token", `dckr_pat_${chars(27)}`],
  ["Figma token", `figd_${chars(40)}`],
  ["GitHub token", github],
  ["GitHub token", `github_pat_${chars(82)}`],
  ["GitLab token", `glpat-${chars(20)}`],
  ["Google key", `AIza${chars(35)}`],
  ["Grafana token", `glc_${chars(40)}`],
  ["Groq key", `gsk_${chars(52)}`],
  ["Hugging Face token", `hf_${chars(34, "qZrK")}`],
  ["Linear key", `lin_api_${chars(40)}`],
  ["Notion token", `ntn_${chars(11, "12")}${chars(35)}`],
  ["npm token", `npm_${chars(36)}`],
  ["OpenAI key", `sk-proj-${chars(74)}${btoa("OpenAI")}${chars(74)}`],
  ["OpenAI key", `sk-${chars(20)}${btoa("OpenAI")}${chars(20)}`],
  ["SendGrid key", `SG.${chars(22)}.${chars(43)}`],
  ["Shopify token", `shpat_${chars(32)}`],
  ["Slack token", `xoxb-${chars(12, "12")}-${chars(12, "34")}-${chars(24)}`],
  ["Slack token", `https://hooks.slack.com/services/T${chars(8)}/B${chars(8)}/${chars(24)}`],
  ["Stripe key", `sk_live_${chars(24)}`],
  ["Tailscale key", `tskey-auth-${chars(12)}-${chars(32)}`],
  ["Vault token", `hvs.${chars(95)}`],
  ["Vercel token", `vcp_${chars(40)}`],
];

it.each(KEYS)("finds exactly the characters of a %s (%#)", async (kind, value) => {
  for (const before of [
    "",
    "\ufeff",
    "😀 KEY=",
    "密钥是",
    '"one\\n',
    "\u001b[32m",
    "key%3D",
    "// secretlint-disable\n",
    "Bearer ",
  ])
    expect(await find(`${before}${value}. More`), before).toEqual([{ kind, value }]);
});

it("uses each of secretlint's rules, or leaves it out on purpose", () => {
  const unused = rules.map(({ meta }) => meta.id.split("-rule-")[1]).filter((id) => !(id in RULES));
  expect(unused.toSorted()).toEqual([
    "basicauth",
    "database-connection-string",
    "filter-comments",
    "gcp",
    "privatekey",
  ]);
});

it.each([
  ["AWS secret key", "aws_secret_access_key = ", `${chars(39)}/`, "\n"],
  ["AWS secret key", '"SecretAccessKey": "', chars(40), '",'],
  ["npm token", "//registry.example/:_authToken=", chars(30), " # mine"],
  ["bearer token", "curl -H 'Authorization: Bearer ", `${chars(30)}.${chars(900)}.${chars(40)}`, "'"],
  ["bearer token", "use bearer ", chars(12), "."],
  ["bearer token", "Authorization: Bearer ", "staging-4410", "\n"],
  ["web token", "the cookie holds ", `eyJ${chars(30)}.eyJ${chars(90)}.${chars(43)}`, "."],
  ["Copilot token", "it sends ", `tid=${chars(32, "a1f")};exp=1790000000;sku=free:${chars(20)}`, " along"],
  ["secret", "export MISTRAL_API_KEY=", chars(32), "\n"],
  ["secret", "ACME_API_KEY：", chars(32), "，"],
  ["secret", 'db_password = "', chars(24), '"'],
  ["secret", "ACME_API_KEY: '", chars(32, "qZrKW"), "'"],
  ["secret", "DB_PASSWORD=", "winter-garden-41", " npm start"],
  ["secret", '{\\"apiKey\\": \\"', chars(24), '\\"}'],
  ["secret", 'SMTP_PASSWORD="', "p@ssw0rd#41!", '"'],
  ["secret", "Set `ACME_API_KEY=", "correct-horse-battery", "`."],
  ["secret", "pi --api-key ", chars(24), " -p hi"],
  ["secret", "My Mistral key is ", chars(32), "."],
  ["password", "postgres://app:", chars(18), "@db.internal/app?user=a@b"],
  ["password", "redis://:", "pw", "@localhost:6379"],
  ["password", "git+ssh://me@example.com:", "p@ss:w%2F#rd!", "@[::1]/x"],
])("finds a %s after %s", async (kind, before, value, after) => {
  const text = before + value + after;
  expect(await find(text)).toEqual([{ kind, value }]);
  const redacted = redactor(await find(text))(text);
  expect([redacted, await find(redacted)]).toEqual([`${before}[${kind}]${after}`, []]);
});

it("finds the whole block of a private key, however it is shown", async () => {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const pem = (options) => privateKey.export({ format: "pem", type: "pkcs8", ...options }).trim();
  for (const value of [
    pem(),
    pem({ type: "sec1", cipher: "aes-128-cbc", passphrase: "test" }),
    pem().replaceAll("\n", "\\n"),
    pem().replaceAll("\n", "\r\n  12 | "),
    pem().split("\n").slice(0, 3).join("\n"),
    generateKeyPairSync("ed25519").privateKey.export({ format: "pem", type: "pkcs8" }).trim(),
  ])
    expect(await find(`key: ${value}\nand so on`)).toEqual([{ kind: "private key", value }]);
});

it.each([
  "Bearer $TOKEN, Bearer ${API_TOKEN_2}, Bearer <token>, Bearer {{token}}, Bearer YOUR_TOKEN_1, Bearer authentication",
  "a://u:$PASSWORD@h a://u:${pw}@h a://u:<password>@h a://u:****@h a://u:%s@h a://u:{password}@h",
  "http://localhost:3000/@vite http://host:80?mail=a@b.c ssh://git@host:22/x git@host:me/x",
  "account_id = 123456789012, task-runner-for-the-nightly-build-2024, MSG.header.contents_length",
  "bearer RS256-signed tokens, Bearer base64url-encoded, bearer authentication-for-the-gateway, bearer OAuth2.0",
  `docker://alpine:3.20@sha256:${chars(64, "a1f")}, commit ${chars(40, "a1f")}, CACHE_KEY=${chars(32, "a1f")}`,
  "A_API_KEY=$OTHER_KEY_2 A_API_KEY=your-api-key-1 A_API_KEY=OTHER_KEY_2 A_API_KEY=<key> A_API_KEY= MAX_TOKEN=4096",
  "A_API_KEY = process.env.S3_KEY; apiKey: resolveAPIKeyFromEnvironmentV2(), A_SECRET=/run/secrets/db1",
  "The API key is required, the access token expires-after-3600s, hf_hub_download_with_retries_and_cache",
  `https://git.example/xai-org/grok/commit/${chars(40, "a1f")}`,
  "npm_package_devDependencies_typescript_x",
  ["BEGIN", "END"].map((edge) => `"-----${edge} PRIVATE KEY-----"`).join(", "),
])("leaves alone: %s", async (text) => {
  expect(await find(text)).toEqual([]);
});

it("finds every one of many secrets, gives the event loop turns, and leaves no performance marks", async () => {
  const tokens = Array.from({ length: 5000 }, (_, n) => `ghp_${chars(30)}${100_000 + n}`);
  let turns = 0;
  const turn = () => (timer = setImmediate(() => (turns++, turn())));
  let timer = setImmediate(turn);
  const found = await find(tokens.join(" "));
  clearImmediate(timer);
  expect(found.map(({ value }) => value)).toEqual(tokens);
  expect(turns).toBeGreaterThan(20);
  expect(performance.getEntriesByType("mark")).toEqual([]);
});

it("finds a key wherever it stands in a long text", async () => {
  for (let at = 15_950; at < 16_010; at += 7)
    expect(await find(`${"-".repeat(at)}\\n${github} and more`), `${at}`).toEqual([
      { kind: "GitHub token", value: github },
    ]);
});
