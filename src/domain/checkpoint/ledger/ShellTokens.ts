/** Splits a command line into words and operators in one pass. Quoted text, substitutions and heredocs hold no operator. */

export interface Token {
  readonly kind: "word" | "operator" | "redirect";
  /** A word has lost its quotes, but keeps a substitution as it was written. */
  readonly text: string;
  readonly from: number;
  readonly to: number;
}

const OPERATOR = /&&|\|\||\|&?|[&;\n()]/y;
const REDIRECT = /&>>?|\d?(?:<<<|>>|[<>][&|]?)/y;
const HEREDOC = /<<-?[ \t]*\\?(['"]?)([\w.-]{1,64})\1/y;
const PLAIN = /[^\s'"`\\$&|;()<>]+/y;

export const tokensOf = (line: string): ReadonlyArray<Token> => {
  const tokens: Array<Token> = [];
  /** What closes each quote or substitution that is open, innermost last. */
  const open: Array<string> = [];
  const heredocs: Array<string> = [];
  let word: { text: string; from: number } | undefined;
  let at = 0;

  const match = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    return pattern.exec(line);
  };
  const next = (text: string, from: number): number => {
    const index = line.indexOf(text, from);
    return index < 0 ? line.length : index;
  };
  const extend = (text: string, length: number = text.length): void => {
    word ??= { text: "", from: at };
    word.text += text;
    at += length;
  };
  const endWord = (): void => {
    if (word) tokens.push({ kind: "word", text: word.text, from: word.from, to: at });
    word = undefined;
  };
  const emit = (kind: Token["kind"], text: string): void => {
    endWord();
    tokens.push({ kind, text, from: at, to: (at += text.length) });
  };
  const skipHeredocs = (): void => {
    for (const delimiter of heredocs.splice(0))
      for (let text; at < line.length && text !== delimiter; at = next("\n", at + 1))
        text = line.slice(at + 1, next("\n", at + 1)).trim();
  };

  while (at < line.length) {
    const char = line.charAt(at);
    const closer = open.at(-1);
    let found: RegExpExecArray | null;
    if (char === "\\") {
      if (line[at + 1] === "\n") at += 2;
      else extend(line.charAt(at + 1), 2);
    } else if (char === closer) extend(open.pop() === '"' ? "" : char, 1);
    else if (char === "`" || char === '"') {
      open.push(char);
      extend(char === '"' ? "" : char, 1);
    } else if ((char === "$" || (char === "<" && !closer)) && line[at + 1] === "(") {
      open.push(")");
      extend(`${char}(`);
    } else if (closer === '"') extend(match(PLAIN)?.[0] ?? char);
    else if (char === "'") extend(line.slice(at + 1, next("'", at + 1)), next("'", at + 1) + 1 - at);
    else if (char === "<" && (found = match(HEREDOC))) {
      heredocs.push(found[2] ?? "");
      at += found[0].length;
    } else if (char === "\n" && heredocs.length > 0) {
      if (!closer) endWord();
      skipHeredocs();
    } else if (closer) {
      if (char === "(") open.push(")");
      extend(match(PLAIN)?.[0] ?? char);
    } else if (char === "#" && !word) at = next("\n", at);
    else if ((found = match(REDIRECT))) emit("redirect", found[0]);
    else if ((found = match(OPERATOR))) emit("operator", found[0]);
    else if (/\s/.test(char)) {
      endWord();
      at++;
    } else extend(match(PLAIN)?.[0] ?? char);
  }
  endWord();
  return tokens;
};
