/**
 * The screens that fill the terminal: a page that scrolls, a list of search hits, and a chart with a list under it.
 * All text is made printable here.
 */
import {
  DynamicBorder,
  getSelectListTheme,
  type KeybindingsManager,
  rawKeyHint,
  type Theme,
} from "@earendil-works/pi-coding-agent";
import {
  type Component,
  Container,
  matchesKey,
  ScrollView,
  type SelectItem,
  SelectList,
  Text,
  truncateToWidth,
  type TUI,
  visibleWidth,
} from "@earendil-works/pi-tui";
import * as Regex from "effect/RegExp";
import { brief, printable } from "../domain/Format.ts";
import type { Chart, Choice, Page } from "../domain/views/Page.ts";

export interface Host {
  readonly tui: TUI;
  readonly theme: Theme;
  readonly keys: KeybindingsManager;
  readonly close: () => void;
}

type Lines = ReadonlyArray<string>;

/** The rows between the title, the keys and their two borders. */
const heightOf = ({ tui }: Host): number => Math.max(1, tui.terminal.rows - 4);

const frame = (host: Host, width: number, title: string, body: Lines, hints: Lines): Array<string> => {
  const { theme } = host;
  const border = new DynamicBorder((text) => theme.fg("border", text)).render(width);
  return [
    ` ${theme.fg("accent", theme.bold(brief(title, 200)))}`,
    ...border,
    ...Array.from({ length: heightOf(host) }, (_, row) => body[row] ?? ""),
    ...border,
    ` ${hints.join("  ")}`,
  ].map((line) => truncateToWidth(line, width, "…"));
};

/**
 * Highlights `words` in a line that has no colours yet. Words far shorter than the longest, such as "the", are left
 * out, because they would be everywhere.
 */
const marker = ({ theme }: Host, words: Lines): ((line: string) => string) => {
  const longestFirst = words.toSorted((a, b) => b.length - a.length);
  const telling = longestFirst.filter((word) => word && word.length * 2 >= (longestFirst[0]?.length ?? 0));
  const pattern = new RegExp(telling.map(Regex.escape).join("|") || "(?!)", "gi");
  return (line) => line.replace(pattern, (word) => theme.inverse(word));
};

const plainText = (text: string): Text => new Text(printable(text.replaceAll("\t", "   ")), 1, 0);

export const reader = (host: Host, { title, text, offset = 0 }: Page, words: Lines = []): Component => {
  const { tui, theme, keys, close } = host;
  const mark = marker(host, words);
  // In a container, the view keeps its place when the terminal is resized.
  const content = new Container();
  content.addChild(plainText(text));
  const view = new ScrollView(content);
  let isPlaced = offset === 0;
  return {
    invalidate: () => view.invalidate(),
    render: (width) => {
      const [lines, height] = [view.render(width), heightOf(host)];
      view.updateLayout(lines.length, height, () => tui.requestRender());
      if (!isPlaced) view.scrollTo(plainText(text.slice(0, offset)).render(width).length - 1);
      isPlaced = true;
      const shown = lines.slice(view.scrollTop, view.scrollTop + height);
      const place = `lines ${view.scrollTop + 1}-${view.scrollTop + shown.length} of ${lines.length}`;
      const scrolling = [rawKeyHint("↑↓ pgup/pgdn home/end", "scroll"), theme.fg("muted", place)];
      return frame(host, width, title, shown.map(mark), [
        rawKeyHint("esc", "close"),
        ...(lines.length > height ? scrolling : []),
      ]);
    },
    handleInput: (key) => {
      const page = Math.max(1, heightOf(host) - 1);
      if (keys.matches(key, "tui.select.cancel") || matchesKey(key, "q")) close();
      else if (keys.matches(key, "tui.select.up")) view.scrollBy(-1);
      else if (keys.matches(key, "tui.select.down")) view.scrollBy(1);
      else if (keys.matches(key, "tui.select.pageUp")) view.scrollBy(-page);
      else if (keys.matches(key, "tui.select.pageDown") || matchesKey(key, "space")) view.scrollBy(page);
      else if (matchesKey(key, "home")) view.scrollToStart();
      else if (matchesKey(key, "end")) view.scrollToEnd();
    },
    handleMouse: ({ wheelDelta }) => (wheelDelta ? (view.scrollBy(wheelDelta), { handled: true }) : undefined),
  };
};

/** The widest that a label can be beside a description. */
const LABEL_CHARS = 44;

interface List {
  readonly items: Array<SelectItem>;
  readonly selected: number;
  readonly pageAt: (index: number) => Page | undefined;
  readonly words: Lines;
  /** Draws the screen. `rows` gives the list itself, with at most `height` items in view. */
  readonly render: (width: number, index: number, rows: (height: number) => Lines) => Array<string>;
  /** Gets each key that is pressed on the list. */
  readonly onKey?: (key: string, index: number) => void;
}

const LIST_HINTS: ReadonlyArray<readonly [key: string, action: string]> = [
  ["esc", "close"],
  ["↑↓", "select"],
  ["enter", "open"],
];

const listHints = (): Lines => LIST_HINTS.map(([key, action]) => rawKeyHint(key, action));

/** A screen around a list. Enter opens the page of the selected row, and closing that page comes back to the list. */
const listScreen = (host: Host, { items, selected, pageAt, words, render, onKey }: List): Component => {
  let index = Math.min(selected, items.length - 1);
  let height = 1;
  let opened: Component | undefined;
  // The height of a SelectList is fixed, so one is made for the terminal's present size.
  const list = (): SelectList => {
    const made = new SelectList(items, height, getSelectListTheme(), {
      minPrimaryColumnWidth: 1,
      maxPrimaryColumnWidth: LABEL_CHARS + 2,
      truncatePrimary: ({ text, maxWidth }) =>
        visibleWidth(text) > maxWidth ? printable(truncateToWidth(text, maxWidth, "…")) : text,
    });
    made.setSelectedIndex(index);
    made.onSelectionChange = ({ value }) => (index = Number(value));
    made.onCancel = host.close;
    made.onSelect = () => {
      const page = pageAt(index);
      opened = page && reader({ ...host, close: () => (opened = undefined) }, page, words);
    };
    return made;
  };
  return {
    invalidate: () => opened?.invalidate(),
    render: (width) =>
      opened?.render(width) ??
      render(width, index, (room) => {
        height = Math.max(1, room);
        return list().render(width);
      }),
    handleInput: (key) => {
      if (!opened) onKey?.(key, index);
      (opened ?? list()).handleInput?.(key);
      host.tui.requestRender();
    },
    handleMouse: (event) => (event.wheelDelta ? (opened ?? list()).handleMouse?.(event) : undefined),
  };
};

/** Search hits. More of the selected one is shown under the list. */
export const picker = (host: Host, title: string, choices: ReadonlyArray<Choice>, words: Lines): Component => {
  const mark = marker(host, words);
  return listScreen(host, {
    items: choices.map(({ label, excerpt }, at) => ({
      value: String(at),
      label: printable(label),
      description: brief(excerpt, 400),
    })),
    selected: 0,
    pageAt: (index) => choices[index]?.page,
    words,
    render: (width, index, rows) => {
      const { page, excerpt = "" } = choices[index] ?? {};
      const body = [
        ...rows(Math.floor(heightOf(host) / 2)),
        "",
        ...plainText(brief(page?.title ?? "", 2 * width - 20))
          .render(width)
          .map((line) => host.theme.fg("muted", line)),
        ...plainText(excerpt).render(width).map(mark),
      ];
      return frame(host, width, title, body, listHints());
    },
  });
};

/** On a low terminal, the bars are left out if the list would otherwise have fewer rows than this. */
const MIN_ROWS = 3;

/** Bars, and under them a list. The key `d` calls `drop` with the selected row. */
export const browser = (host: Host, chart: Chart, drop: (index: number) => void): Component => {
  const { theme } = host;
  const bars = chart.bars.map(({ label, bar }) => `  ${theme.fg("text", label)} ${theme.fg("accent", bar)}`);
  return listScreen(host, {
    items: chart.rows.map(({ label }, at) => ({ value: String(at), label: printable(label) })),
    selected: chart.selected ?? 0,
    pageAt: (index) => chart.rows[index]?.page(),
    words: [],
    render: (width, _, rows) => {
      const notice = chart.notice ? plainText(chart.notice).render(width) : [];
      // The list has a heading above it, and a line that counts its rows below it.
      const room = heightOf(host) - notice.length - 2;
      const top = room - bars.length - 1 >= MIN_ROWS ? [...bars, ""] : [];
      const body = [
        ...top,
        `  ${theme.fg("muted", chart.heading)}`,
        ...rows(room - top.length),
        ...notice.map((line) => theme.fg("warning", line)),
      ];
      return frame(host, width, chart.title, body, [...listHints(), rawKeyHint("d", "drop")]);
    },
    onKey: (key, index) => (matchesKey(key, "d") ? drop(index) : undefined),
  });
};
