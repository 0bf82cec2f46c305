/** What the screens of the terminal show. */

/** A text to scroll through. */
export interface Page {
  readonly title: string;
  readonly text: string;
  /** The character to open it at. */
  readonly offset?: number;
}

/** A row of a list, and the page that it opens. */
export interface Choice {
  readonly label: string;
  readonly excerpt: string;
  readonly page: Page;
}

/** Bars, and under them a list whose rows can be opened or dropped. */
export interface Chart {
  readonly title: string;
  readonly bars: ReadonlyArray<{ readonly label: string; readonly bar: string }>;
  readonly heading: string;
  readonly rows: ReadonlyArray<{ readonly label: string; readonly page: () => Page }>;
  /** The row that is selected at first. */
  readonly selected?: number;
  /** What became of the user's last action. */
  readonly notice?: string;
}
