import * as Work from "../../../../src/domain/checkpoint/work/Work.ts";
import { estimate } from "../../../../src/domain/Tokens.ts";

/** Each use is `[tool, arguments, output, the result's other fields]` or a whole message. Results get the ids r0, r1… */
export const linesOf = (uses) =>
  uses.flatMap((use, n) => {
    if (!Array.isArray(use)) return [{ id: `r${n}`, message: use }];
    const [name, args, text = "", rest = {}] = use;
    const result = { role: "toolResult", toolCallId: `call${n}`, toolName: name, content: [{ type: "text", text }] };
    return [
      {
        id: `c${n}`,
        message: { role: "assistant", content: [{ type: "toolCall", id: `call${n}`, name, arguments: args }] },
      },
      { id: `r${n}`, message: { ...result, isError: false, ...rest } },
    ];
  });

/** The text for `uses`, which leave the context, and `tail`, which stays. */
export const textOf = (uses, { budget = 8000, tail = [], above = "" } = {}) => {
  const work = Work.of([], linesOf([...uses, ...tail]), linesOf(uses).length, "/home/me/shop");
  const { conversation, lists } = Work.prepare(work, { canRecall: true, count: estimate }).render([], above, budget);
  return [...conversation, lists].join("\n").trim();
};

export const ran = (command, output = "") => ["bash", { command }, output];

export const failed = (command, output = "Error: broken", code = 1) => [
  "bash",
  { command },
  `${output}\n\nCommand exited with code ${code}`,
  { isError: true },
];

export const times = (count, use) => Array.from({ length: count }, (_, n) => use(n));
