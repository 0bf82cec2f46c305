import { NAME } from "../../src/domain/Names.ts";

const parts = { system: 0, checkpoint: 0, user: 0, assistant: 0, tools: 0 };
const figures = { before: parts, after: parts, waitedMs: 0, elapsedMs: 0, cost: 0, cachedTokens: 0, requests: 1 };
const lists = { kept: [], omitted: [], warnings: [] };

/** The least that a compaction must hold to count as this extension's, with these fields in its receipt. */
export const ownDetails = (fields = {}) => ({
  format: NAME,
  version: 2,
  readFiles: [],
  modifiedFiles: [],
  narrative: "",
  receipt: { version: 1, rung: "verified", trigger: "threshold", ...figures, ...lists, ...fields },
});
