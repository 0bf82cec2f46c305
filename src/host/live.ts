import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import type { FileSystem } from "effect/FileSystem";
import * as Layer from "effect/Layer";
import type { Memory } from "../services/Memory.ts";
import type { ModelClient } from "../services/ModelClient.ts";
import type { PiSession } from "../services/PiSession.ts";
import type { Reporter } from "../services/Reporter.ts";
import type { Settings } from "../services/Settings.ts";
import type { Subagent } from "../services/Subagent.ts";
import { MemoryLive } from "../layers/MemoryLive.ts";
import { ModelClientLive } from "../layers/ModelClientLive.ts";
import { PiSessionLive } from "../layers/PiSessionLive.ts";
import { ReporterLive } from "../layers/ReporterLive.ts";
import { SettingsLive } from "../layers/SettingsLive.ts";
import { SubagentLive } from "./SubagentLive.ts";

export type AllServices = PiSession | ModelClient | Subagent | Settings | Reporter | FileSystem | Memory;

/** Provides any of the services. It may itself use the live ones, to wrap them. */
export type Replacement = Layer.Layer<never, unknown, AllServices>;

/** Every service for one Pi session, with those of `replacement` in place of the live ones. */
export const live = (
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  replacement?: Replacement,
): Layer.Layer<AllServices, unknown> => {
  const base = SettingsLive(getAgentDir()).pipe(
    Layer.provideMerge(
      Layer.mergeAll(
        PiSessionLive(pi, ctx),
        ModelClientLive(pi, ctx),
        ReporterLive(pi, ctx),
        SubagentLive,
        MemoryLive,
        NodeFileSystem.layer,
      ),
    ),
  );
  if (!replacement) return base;
  const replaced = Layer.provideMerge(replacement, base);
  // The settings are built again over the replacement's file system, in case it has one, and then yield to its own.
  return Layer.provideMerge(replacement, Layer.provideMerge(SettingsLive(getAgentDir()), replaced));
};
