/** The few entries of a long branch that are not messages, without a walk over all the rest. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Incremental from "./Incremental.ts";

type Selection = (branch: ReadonlyArray<SessionEntry>) => ReadonlyArray<SessionEntry>;

export const custom: Selection = Incremental.filter(({ type }) => type === "custom");

export const edits: Selection = Incremental.filter(({ type }) => type === "context_edit");

export const compactions: Selection = Incremental.filter(({ type }) => type === "compaction");
