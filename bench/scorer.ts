/** What a session went on to use, read from its raw messages. It imports nothing from `src`, so that it cannot share a blind spot. */

export interface Fact {
  readonly kind: "path" | "identifier" | "command";
  readonly text: string;
  /** How a model that half remembers it might ask. */
  readonly hint: string;
}

interface Loose {
  readonly role: string;
  readonly content?: unknown;
  readonly summary?: string;
  readonly command?: string;
  readonly output?: string;
  readonly stopReason?: string;
  readonly excludeFromContext?: boolean | undefined;
}

interface Part {
  readonly text?: string;
  readonly thinking?: string;
  readonly arguments?: Readonly<Record<string, unknown>>;
}

const leaves = (value: unknown): ReadonlyArray<string> =>
  typeof value === "string" ? [value] : value && typeof value === "object" ? Object.values(value).flatMap(leaves) : [];

/** Pi never shows the model a failed reply or a `!!` command, so neither can be remembered or lost. */
const partsOf = (message: Loose): ReadonlyArray<Part> => {
  if (
    message.role === "system" ||
    message.excludeFromContext ||
    ["error", "aborted"].includes(message.stopReason ?? "")
  )
    return [];
  return Array.isArray(message.content)
    ? message.content
    : leaves([message.content, message.summary, message.command, message.output]).map((text) => ({ text }));
};

export const visibleText = (messages: ReadonlyArray<Loose>): string =>
  messages
    .flatMap(partsOf)
    .flatMap((part) => leaves([part.text, part.thinking, part.arguments]))
    .join("\n");

const PATH = /(?<![\w./@-])\/?(?:[\w.@-]+\/)+[\w-]+(?:\.\w+)+/g;
const IDENTIFIER = /\b(?:[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]*)+|[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+)\b/g;
const MAX_COMMAND_CHARS = 200;

/** The paths, identifiers and commands in the model's tool calls in `future` that had appeared in `past`. */
export const neededLater = (past: ReadonlyArray<Loose>, future: ReadonlyArray<Loose>): ReadonlyArray<Fact> => {
  const calls = future.flatMap(partsOf).map((part) => part.arguments ?? {});
  const used = leaves(calls).join("\n");
  const commands = calls.flatMap((args) => leaves(args["command"])).filter((text) => text.length <= MAX_COMMAND_CHARS);
  const facts: ReadonlyArray<Fact> = [
    ...(used.match(PATH) ?? []).map((text): Fact => ({
      kind: "path",
      text,
      hint: text.slice(text.lastIndexOf("/") + 1),
    })),
    ...(used.match(IDENTIFIER) ?? []).map((text): Fact => ({
      kind: "identifier",
      text,
      hint: text.replace(/(?<=[a-z0-9])(?=[A-Z])|_/g, " ").toLowerCase(),
    })),
    ...commands.map((text): Fact => ({
      kind: "command",
      text,
      hint:
        text
          .split(/\s+/)
          .filter((word) => /^\w/.test(word))
          .slice(-4)
          .join(" ") || text,
    })),
  ];
  const before = visibleText(past);
  return [...new Map(facts.map((fact) => [fact.text, fact])).values()].filter(({ text }) => before.includes(text));
};
