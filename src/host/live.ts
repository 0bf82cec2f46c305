/**
 * Puts the live layers together for one Pi session. A user's replacement layer is first built on the live services, so
 * that it can wrap them. The stack is then built again with the replacement's services in their place.
 */
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as Context from "effect/Context";
import { FileSystem } from "effect/FileSystem";
import * as Layer from "effect/Layer";
import { FLAG } from "../domain/Names.ts";
import { HistoryLive, SessionFilesLive } from "../layers/HistoryLive.ts";
import { ModelClientLive } from "../layers/ModelClientLive.ts";
import { isActiveSession } from "../layers/piHost.ts";
import { PiSessionLive } from "../layers/PiSessionLive.ts";
import { EditorLive, ReporterLive } from "../layers/ReporterLive.ts";
import { SecretScannerLive } from "../layers/SecretScannerLive.ts";
import { SettingsFilesLive, SettingsLive } from "../layers/settings/SettingsLive.ts";
import { CompactionJobLive, ModelLimitsLive, RunStateLive } from "../layers/state.ts";
import { agentLoop } from "../programs/summary/verify.ts";
import type { AllServices } from "../services/AllServices.ts";
import { Subagent } from "../services/Subagent.ts";

/** The sub-agent that runs the verifier. It is defined here because a file under `layers/` may not import a program. */
export const SubagentLive: Layer.Layer<Subagent> = Layer.succeed(Subagent, { run: agentLoop });

/** The services that need nothing outside the process, so that tests use the live ones too. */
export const inProcess = Layer.mergeAll(
  SubagentLive,
  HistoryLive,
  SecretScannerLive,
  CompactionJobLive,
  ModelLimitsLive,
  RunStateLive,
);

/** Provides any of the services. It may itself use the live ones, to wrap them. */
export type Replacement = Layer.Layer<never, unknown, AllServices>;

/** Every service for one Pi session, with those of `replacement` in place of the live ones. */
export const live = (
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  replacement?: Replacement,
): Layer.Layer<AllServices, unknown> => {
  const project = ctx.cwd ? { cwd: ctx.cwd, isTrusted: () => ctx.isProjectTrusted() } : undefined;
  const settings = SettingsLive(
    getAgentDir(),
    project,
    isActiveSession(pi, ctx) ? pi.getFlag(FLAG)?.toString() : undefined,
  );
  const adapters = Layer.mergeAll(
    PiSessionLive(pi, ctx),
    ModelClientLive(pi, ctx),
    ReporterLive(pi, ctx),
    EditorLive(ctx),
    inProcess,
    NodeFileSystem.layer,
  );
  /** `own` holds the replaced services. It is merged in after each level, so that the later levels use its services. */
  const stack = (own: Layer.Layer<never>, settingsLayer: typeof settings): Layer.Layer<AllServices> =>
    Layer.merge(SettingsFilesLive(getAgentDir(), project), SessionFilesLive(ctx)).pipe(
      Layer.provideMerge(Layer.merge(Layer.provideMerge(settingsLayer, Layer.merge(adapters, own)), own)),
      Layer.merge(own),
    );

  const usual = stack(Layer.empty, settings);
  if (!replacement) return usual;
  // A layer is built only once, so the settings that the replacement saw are reused. If it replaces the file system,
  // they must be read again from there.
  return Layer.flatMap(Layer.provide(replacement, usual), (own) =>
    stack(Layer.succeedContext(own), Context.getOrUndefined(own, FileSystem) ? Layer.fresh(settings) : settings),
  );
};
