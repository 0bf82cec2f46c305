/**
 * What passes from one session to the next, in a handoff or a fork. It loads no Effect, since the extension in the new
 * session has not needed it yet.
 */
import { rmSync } from "node:fs";
import type { ModelThinkingLevel } from "@earendil-works/pi-ai";
import {
  type ExtensionAPI,
  type ExtensionCommandContext,
  type ExtensionContext,
  type SessionEntry,
  SessionManager,
  type SessionStartEvent,
} from "@earendil-works/pi-coding-agent";
import { EntryType, NAME } from "../domain/Names.ts";
import { keyOf } from "../domain/session/Models.ts";
import type { Seed } from "../services/PiSession.ts";
import { notify } from "./piHost.ts";

/**
 * Starts the session of a handoff, and returns false if another extension cancelled that. Once the new session has
 * begun, `pi` and `ctx` are of no more use.
 *
 * Pi's `newSession` ends the old session before the new one is written. So if sessions are saved, the new file is
 * written first and Pi then switches to it. On a full disk, this throws and leaves the user where they were.
 */
export const startSession = async (pi: ExtensionAPI, ctx: ExtensionCommandContext, seed: Seed): Promise<boolean> => {
  const { model, sessionManager: old } = ctx;
  const thinking = pi.getThinkingLevel();
  const parentSession = old.getSessionFile();
  const setup = async (manager: SessionManager): Promise<void> => {
    if (model) manager.appendModelChange(model.provider, model.id);
    manager.appendThinkingLevelChange(thinking);
    for (const { customType, data } of seed.entries) manager.appendCustomEntry(customType, data);
    // Pi saves a session only once it has a message.
    for (const message of seed.messages) manager.appendMessage(message);
    manager.appendCompaction(seed.compaction.summary, null, seed.tokensBefore, seed.compaction.details, true);
  };
  /** The notice comes last, since Pi ends a switch with a line of its own that would replace it. */
  const open = async (
    begin: (withSession: (fresh: ExtensionContext) => Promise<void>) => Promise<unknown>,
  ): Promise<boolean> => {
    let started: ExtensionContext | undefined;
    await begin(async (fresh) => void (started = fresh));
    if (!started) return false;
    if (seed.prompt && started.hasUI) started.ui.setEditorText(seed.prompt);
    notify(started, seed.notice, "info");
    return true;
  };
  if (!parentSession) return open((withSession) => ctx.newSession({ setup, withSession }));

  const manager = SessionManager.create(ctx.cwd, old.getSessionDir(), { parentSession });
  const file = manager.getSessionFile() ?? "";
  await setup(manager).catch((error: unknown) => {
    rmSync(file, { force: true });
    throw error;
  });
  const isStarted = await open((withSession) => ctx.switchSession(file, { withSession }));
  if (!isStarted) rmSync(file, { force: true });
  return isStarted;
};

/**
 * Restores the model and the thinking level after a handoff. Pi starts the new session on the model of its command
 * line, whatever the session's entries say.
 */
export const keepModel = async (
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  { reason, previousSessionFile }: SessionStartEvent,
): Promise<void> => {
  if (
    reason !== "new" &&
    (reason !== "resume" || previousSessionFile !== ctx.sessionManager.getHeader()?.parentSession)
  )
    return;
  const branch = ctx.sessionManager.getBranch();
  if (!branch.some((entry) => entry.type === "custom" && entry.customType === EntryType.origin)) return;
  const chosen = branch.findLast((entry) => entry.type === "model_change");
  const thinking = branch.findLast((entry) => entry.type === "thinking_level_change")?.thinkingLevel;
  const model = chosen && ctx.modelRegistry.find(chosen.provider, chosen.modelId);
  if (model && (!ctx.model || keyOf(model) !== keyOf(ctx.model))) await pi.setModel(model);
  if (thinking) pi.setThinkingLevel(thinking as ModelThinkingLevel);
};

// Forks without a file. A fork normally reads its parent's file, but with `--no-session` there is none.

/**
 * Pi loads extensions afresh for a fork, and only the session manager survives. So the parent's branch is kept on the
 * session manager, under this key.
 */
const PARENT = Symbol.for(`${NAME}/parent`);

export const keepParent = ({ sessionManager }: ExtensionContext): void => {
  if (!sessionManager.getSessionFile()) Reflect.set(sessionManager, PARENT, sessionManager.getBranch());
};

export const takeParent = ({ sessionManager }: ExtensionContext): ReadonlyArray<SessionEntry> | undefined => {
  const branch = Reflect.get(sessionManager, PARENT);
  Reflect.deleteProperty(sessionManager, PARENT);
  return branch;
};
