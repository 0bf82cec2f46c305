import * as Ledger from "../../../../src/domain/checkpoint/Ledger.ts";

/** A call and its result, from `[tool, arguments, output, the result's other fields]`. */
export const pair = ([name, args, text = "", rest = {}], n = 0) => [
  { type: "toolCall", id: `call${n}`, name, arguments: args },
  {
    role: "toolResult",
    toolCallId: `call${n}`,
    toolName: name,
    content: [{ type: "text", text }],
    isError: false,
    ...rest,
  },
];

/** The ledger after `uses`, whose results have the entry ids r0, r1 and so on. A use can also be a whole message. */
export const ledgerOf = (...uses) =>
  Ledger.of(
    [],
    uses.flatMap((use, n) => {
      if (!Array.isArray(use)) return [{ id: `r${n}`, message: use }];
      const [call, result] = pair(use, n);
      return [
        { id: `c${n}`, message: { role: "assistant", content: [call] } },
        { id: `r${n}`, message: result },
      ];
    }),
  );

export const ran = (command, output = "") => ["bash", { command }, output];

export const failed = (command, output = "Error: broken", code = 1) => [
  "bash",
  { command },
  `${output}\n\nCommand exited with code ${code}`,
  { isError: true },
];
