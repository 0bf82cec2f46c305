/** Figures and quoted text for the terminal. */
import { stripVTControlCharacters } from "node:util";

export const tokens = (count: number): string => {
  if (count < 1000) return String(Math.round(count));
  if (count < 999_500) return `${Number((count / 1000).toFixed(count < 100_000 ? 1 : 0))}k`;
  return `${Number((count / 1_000_000).toFixed(2))}M`;
};

export const seconds = (ms: number): string => `${Number((ms / 1000).toFixed(ms < 10_000 ? 1 : 0))}s`;

export const dollars = (usd: number): string => `$${usd.toFixed(usd > 0 && usd < 0.1 ? 3 : 2)}`;

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Removes escape sequences, control characters other than the line feed, and overrides of the writing direction. */
export const printable = (text: string): string =>
  stripVTControlCharacters(text)
    .replaceAll("\t", " ")
    .replace(/[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069]/gu, "");

/** The start of `text`, on one line. */
export const brief = (text: string, chars: number): string => {
  const line = [
    ...printable(text.slice(0, chars * 8))
      .replace(/\s+/g, " ")
      .trim(),
  ];
  return line.length > chars ? `${line.slice(0, chars - 1).join("")}…` : line.join("");
};

/** Shortens a reason and drops its full stop, so that it can stand inside a sentence. */
export const clause = (reason: string, chars: number = 300): string => brief(reason, chars).replace(/\.$/, "");

export const ago = (ms: number): string => {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return "Just now";
  if (minutes < 120) return `${counted(minutes, "minute")} ago`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} hours ago` : `${Math.floor(minutes / 1440)} days ago`;
};

/** A provider's error as its status and its own words, without the JSON around them. */
export const cause = (error: string): string => {
  const [, status = "", message] = /^(\d{3}\b)?.{0,300}?"message": ?"((?:[^"\\]|\\.){1,600})"/s.exec(error) ?? [];
  return message ? `${status} ${message.replaceAll('\\"', '"')}`.trim() : error;
};

/** A phrase such as "3 pins" for each count that is not zero. */
export const present = (...counts: ReadonlyArray<readonly [number, string]>): ReadonlyArray<string> =>
  counts.filter(([count]) => count > 0).map(([count, noun]) => counted(count, noun));
