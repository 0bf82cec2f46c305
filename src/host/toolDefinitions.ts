/** The agent's two tools. Neither has a prompt snippet, so declaring one leaves the system prompt as it is. */
import { Type } from "typebox";
import { COMPACT_TOOL, RECALL_TOOL } from "../domain/Names.ts";
import { COMPACT_DESCRIPTION, RECALL_DESCRIPTION } from "../domain/prompts/AgentNotes.ts";

export const recallTool = {
  name: RECALL_TOOL,
  label: "Recall history",
  description: RECALL_DESCRIPTION,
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
  description: COMPACT_DESCRIPTION,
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
