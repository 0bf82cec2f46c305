/** Replaces the secrets that were found in a session with placeholders. */
import { finder, replaceSpans } from "./Replace.ts";

export interface Secret {
  /** In plain words, such as "GitHub token". */
  readonly kind: string;
  /** Exactly the secret characters: of a URL only the password, and of a private key the whole block. */
  readonly value: string;
}

type Secrets = ReadonlyArray<Secret & { readonly id?: string | undefined }>;

/** What comes before the password of a URL, and the password. People leave an `@` in either unescaped. An image's tag and digest look alike. */
export const URL_PASSWORD =
  /(:\/\/[^\s:/?#"'<>[\]]{0,256}:)(?!\d+[?#,;'])([^\s/@"<>`]{1,2048}(?:@[^\s/@"'<>`,;?&)]{1,128}){0,3})(?=@(?!sha\d+:))/g;

/** Whether `value` may well occur in text that has nothing to do with the secret, as `postgres` or `1234` does. */
export const isOrdinary = (value: string): boolean =>
  value.length < 8 || (value.length < 16 && /^(?:\d+|\p{Lu}?[\p{Ll}_.-]+|[\p{Lu}_]+)$/u.test(value));

/**
 * Replaces every occurrence of `secrets`, except that a short or ordinary password is replaced only in a URL.
 * Of equal values the first names the placeholder.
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
