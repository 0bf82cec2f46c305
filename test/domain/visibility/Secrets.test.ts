import { expect, it } from "vitest";
import { redactor } from "../../../src/domain/visibility/Secrets.ts";

const redact = (text, secrets) => redactor(secrets)(text);
const token = "k7".repeat(10);
const password = (value, id) => ({ kind: "password", value, id });

it.each([
  [
    "every occurrence",
    `a ${token}, x${token}y`,
    [{ kind: "token", value: token, id: "1a2b3c4d" }],
    "a [token, in entry 1a2b3c4d], x[token, in entry 1a2b3c4d]y",
  ],
  [
    "a value found twice, by its first entry",
    token,
    [password(token, "a"), password(token, "b")],
    "[password, in entry a]",
  ],
  [
    "the longer of two nested secrets",
    `(A${token}Z)`,
    [password(token), { kind: "key", value: `A${token}Z` }],
    "([key])",
  ],
  ["both of two that overlap", "abcd1234efgh", [password("abcd1234"), password("1234efgh")], "[password]"],
  ["a run that overlaps itself, once", token.repeat(50_000), [password(token)], "[password]"],
  ["signs that a pattern would read", "x $&.*(1+[a y", [password("$&.*(1+[a")], "x [password] y"],
  [
    "a common word only as a password",
    "postgres://postgres:postgres@db runs postgres",
    [password("postgres")],
    "postgres://postgres:[password]@db runs postgres",
  ],
  ["a short value only as a password", "redis://:a1@host/a1", [password("a1")], "redis://:[password]@host/a1"],
  [
    "nothing inside a placeholder",
    "ftp://u:password@h 1a2b3c4d",
    [password("password"), password("1a2b3c4d", "1a2b3c4d")],
    "ftp://u:[password]@h [password, in entry 1a2b3c4d]",
  ],
  ["nothing for an empty value", "text", [password("")], "text"],
])("replaces %s, and no more the second time", (_, text, secrets, expected) => {
  expect(redact(text, secrets)).toBe(expected);
  expect(redact(expected, secrets)).toBe(expected);
});

it("replaces very many secrets", () => {
  const secrets = Array.from({ length: 50_000 }, (_, n) => password(`${token}-${n}`));
  expect(redact(secrets.map(({ value }) => value).join(" "), secrets)).toBe(secrets.map(() => "[password]").join(" "));
});
