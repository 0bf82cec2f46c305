/** The agent's two tools. Neither has a prompt snippet, so declaring one leaves the system prompt as it is. */
import { Type } from "typebox";
import { COMPACT_TOOL, RECALL_TOOL } from "../domain/Names.ts";

export const recallTool = {
  name: RECALL_TOOL,
  label: "Recall history",
  description:
    "Look up anything from earlier in this session that is no longer in your context, including the middle of long tool results. `query` returns ranked excerpts with entry ids. `id` returns one entry, page by page.",
  parameters: Type.Object({
    query: Type.Optional(
      Type.String({ description: "Plain text, not a pattern: a path, a name, error text or a few words" }),
    ),
    id: Type.Optional(Type.String({ description: "An entry id from an excerpt or from the checkpoint" })),
    offset: Type.Optional(Type.Number({ description: "With `id`: the character to start from" })),
  }),
  annotations: { readOnlyHint: true },
  defaultActive: false,
};

export const compactTool = {
  name: COMPACT_TOOL,
  label: "Compact",
  description:
    "Replace the older conversation with a summary, then continue the task from `message`. Record the state of the work first, and make this the only tool call in your response. It changes no files, processes or permissions.",
  parameters: Type.Object({
    message: Type.String({
      description: "Your note to yourself: the state file's absolute path and the exact next step, or the whole state",
    }),
    instructions: Type.Optional(
      Type.String({ description: "What the summary should select or stress from the conversation" }),
    ),
  }),
  exposure: "model-only" as const,
  defaultActive: false,
};

/** Another extension may have a tool of the same name. */
export const isOwnTool = ({ description }: { readonly description: string }): boolean =>
  description === recallTool.description || description === compactTool.description;
