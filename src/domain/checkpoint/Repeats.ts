/**
 * Quotes a long passage once, however many of the user's messages hold it: a prompt template, or a file pasted twice.
 * The newest message keeps the passage, and older ones point there. Short texts are left alone, so each "yes" keeps its
 * place.
 */
import * as Format from "../Format.ts";
import { wholeChar } from "../Text.ts";
import { type Item, MIN_PASSAGE_CHARS } from "./Conversation.ts";

export interface Words extends Item {
  /** How many times this long message was sent. It stands where it was sent last. */
  readonly times: number;
  /** A newer message has the same short text. */
  readonly isRepeat: boolean;
}

/** A repeat is found by one of its sentences or lines, and then followed in both directions. */
const SENTENCE = /[^\n.。]{16,}/g;

interface Place {
  readonly item: Item;
  readonly offset: number;
}

/**
 * The text of `item` without the passages that an item in `places` has too. Its own sentences are then added to
 * `places`.
 */
const withoutRepeats = (item: Item, places: Map<string, Place>): string => {
  const { text } = item;
  const own: Array<RegExpExecArray> = [];
  let [result, done] = ["", 0];
  for (const sentence of text.matchAll(SENTENCE)) {
    if (sentence.index < done) continue;
    const place = places.get(sentence[0]);
    // A message that may be shortened cannot hold a passage for one that is promised whole.
    if (!place || (item.isPromised && !place.item.isPromised)) {
      own.push(sentence);
      continue;
    }
    const [other, shift] = [place.item.text, place.offset - sentence.index];
    let [from, to] = [sentence.index, sentence.index];
    while (from > done && text[from - 1] === other[from - 1 + shift]) from--;
    while (to < text.length && text[to] === other[to + shift]) to++;
    if (to - from < MIN_PASSAGE_CHARS) continue;
    // The words around the passage stay whole, since what differs may be a few digits of a number.
    const start = wholeChar(text, from + Math.max(0, text.slice(from, from + 40).search(/\s/)));
    const end = wholeChar(text, to < text.length ? to - (/\S*$/.exec(text.slice(to - 40, to))?.[0].length ?? 0) : to);
    const opening = JSON.stringify(Format.brief(text.slice(start), 40));
    result += `${text.slice(done, start)} [… the same ${end - start} characters as in message ${place.item.id}, from ${opening} …] `;
    done = end;
  }
  for (const { 0: sentence, index } of own) if (!places.has(sentence)) places.set(sentence, { item, offset: index });
  return result + text.slice(done);
};

/**
 * `items`, oldest first, with each long passage once. The messages of `request` come after them, and stay as they are.
 */
export const once = (items: ReadonlyArray<Item>, request: ReadonlyArray<Item>): ReadonlyArray<Words> => {
  const places = new Map<string, Place>();
  for (const item of request) withoutRepeats(item, places);
  const words: Array<Words> = [];
  const indexOf = new Map<string, number>();
  for (const item of items.toReversed()) {
    const key =
      item.images || item.question !== undefined ? `${item.id} ${item.question}` : `${item.type} ${item.text}`;
    const index = indexOf.get(key);
    const newer = index === undefined ? undefined : words[index];
    const isLong = item.text.length >= MIN_PASSAGE_CHARS;
    if (index !== undefined && newer && isLong && newer.id !== item.id) {
      words[index] = { ...newer, times: newer.times + 1, isPromised: Boolean(newer.isPromised || item.isPromised) };
      continue;
    }
    indexOf.set(key, index ?? words.length);
    words.push({
      ...item,
      text: isLong ? withoutRepeats(item, places) : item.text,
      times: 1,
      isRepeat: newer !== undefined,
    });
  }
  return words.toReversed();
};
