/**
 * Checks the quotations in the notes against the conversation, because an invented "go ahead" would pass for the user's
 * consent.
 *
 * A quotation that is found in the user's words gets no mark. Any other is marked as someone else's or as not found,
 * whoever the notes attribute it to. The marks go at the end of the line, so that the note itself is unchanged.
 */
import * as Format from "../Format.ts";

const ELSEWHERE = "not the user's words";
const NOWHERE = "unconfirmed: not found in the conversation";
/** Any mark from an earlier check, including the wording of earlier releases. */
const MARK =
  /(?: \[(?:not the user's words|unconfirmed: not found in the (?:conversation|user's messages))[^\]\n]{0,80}\])/g;

const between = (open: string, close: string): string => `${open}[^${open}${close}\\n]{1,1000}[${close}]`;

/** Code is matched too, so that the strings in it are passed over. An apostrophe opens or closes nothing. */
const CODE_OR_QUOTATION = new RegExp(
  [
    "```[^]*?```|`[^`\\n]*`",
    ...["“”", "„“”", "«»", "»«", "「」", "『』"].map(([open = "", ...close]) => between(open, close.join(""))),
    String.raw`(?<![\w=]|\w\()"(?=\S)(?:\\"|[^"\n]){1,1000}"`,
    String.raw`(?<![\p{L}\p{N}=]|\w\()['‘](?=\S)(?:[^'’\n]|['’](?=\p{L})){1,1000}['’](?!\p{L})`,
  ].join("|"),
  "gu",
);

const folded = (text: string): string => text.normalize("NFKC").toLowerCase().replace(/['’]/g, "");

/** Case, spacing and punctuation do not count. In scripts that have no spaces, each character is a word. */
const wordsOf = (text: string): ReadonlyArray<string> =>
  folded(text)
    .replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]/gu, " $& ")
    .match(/[\p{L}\p{N}]+/gu) ?? [];

const spaced = (words: ReadonlyArray<string>): string => ` ${words.join(" ")} `;

/** Whether one of `texts` holds a quotation, apart from what that leaves out with an ellipsis or adds in brackets. */
const searchIn = (texts: () => ReadonlyArray<string>): ((quotation: string) => boolean) => {
  let newestFirst: ReadonlyArray<{ readonly text: string; folded?: string; words?: string }> | undefined;
  return (quotation) => {
    const parts = quotation
      .split(/…|\.\.\.|\[[^[\]]*\]|\\n/)
      .map(wordsOf)
      .filter(({ length }) => length > 0);
    newestFirst ??= texts()
      .map((text) => ({ text }))
      .toReversed();
    // Splitting a whole history into words would hold up Pi, so only a text that has all of the words is split.
    return newestFirst.some(
      (each) =>
        parts.every((part) => part.every((word) => (each.folded ??= folded(each.text)).includes(word))) &&
        parts.every((part) => (each.words ??= spaced(wordsOf(each.text))).includes(spaced(part))),
    );
  };
};

const quotationsIn = (text: string): ReadonlyArray<RegExpExecArray> =>
  [...text.matchAll(CODE_OR_QUOTATION)].filter(
    ([quotation]) => !quotation.startsWith("`") && wordsOf(quotation).length > 0,
  );

export const hasAny = (notes: string): boolean => quotationsIn(notes.replace(MARK, "")).length > 0;

/** The texts are asked for only if there is a quotation to look for. */
interface Sources {
  readonly byUser: () => ReadonlyArray<string>;
  readonly byAnyone: () => ReadonlyArray<string>;
}

/** `notes` with a mark for each quotation that is not in the user's words. Nothing is removed. */
export const checked = (notes: string, { byUser, byAnyone }: Sources): string => {
  const [isUsers, isOnRecord] = [searchIn(byUser), searchIn(byAnyone)];
  const text = notes.replace(MARK, "");
  const quotations = quotationsIn(text).map(({ 0: quotation, index }) => ({
    quotation,
    lineEnd: `${text}\n`.indexOf("\n", index),
    mark: isUsers(quotation) ? undefined : isOnRecord(quotation) ? ELSEWHERE : NOWHERE,
  }));

  let [result, done] = ["", 0];
  for (const [lineEnd, inLine] of Map.groupBy(quotations, (each) => each.lineEnd)) {
    // If the quotations of one line get different marks, each mark names its quotation.
    const areAlike = inLine.every(({ mark }) => mark === inLine[0]?.mark);
    const marks = inLine.flatMap(({ mark, quotation }) =>
      mark ? ` [${mark}${areAlike ? "" : `: ${Format.brief(quotation.slice(1, -1).replace(/[[\]]/g, ""), 30)}`}]` : [],
    );
    result += text.slice(done, lineEnd) + [...new Set(marks)].join("");
    done = lineEnd;
  }
  return result + text.slice(done);
};
