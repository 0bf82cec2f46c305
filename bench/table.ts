export type Row = ReadonlyArray<string | number>;

export const printTable = (title: string, header: Row, rows: ReadonlyArray<Row>): void => {
  const lines = [header, header.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`);
  console.log(`\n## ${title}\n\n${lines.join("\n")}`);
};

export const ms = (value: number): string => `${value.toFixed(value < 100 ? 1 : 0)} ms`;

export const ratio = (ours: number, stock: number): string => `${(ours / stock).toFixed(ours / stock < 0.1 ? 3 : 2)}x`;

export const percent = (part: number, whole: number): string => `${((100 * part) / Math.max(1, whole)).toFixed(1)}%`;

/** A session file's name and text. */
export type Sample = readonly [name: string, session: string];
