import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as Context from "effect/Context";
import { FileSystem } from "effect/FileSystem";
import * as Layer from "effect/Layer";
import { FLAG } from "../../domain/Names.ts";
import { isServed } from "../../layers/agentRequest.ts";
import { CompactionJobLive } from "../../layers/CompactionJobLive.ts";
import { EditorLive } from "../../layers/EditorLive.ts";
import { HistoryLive } from "../../layers/HistoryLive.ts";
import { ModelClientLive } from "../../layers/ModelClientLive.ts";
import { ModelLimitsLive } from "../../layers/ModelLimitsLive.ts";
import { PiSessionLive } from "../../layers/PiSessionLive.ts";
import { ReporterLive } from "../../layers/ReporterLive.ts";
import { RunStateLive } from "../../layers/RunStateLive.ts";
import { SecretScannerLive } from "../../layers/SecretScannerLive.ts";
import { SessionFilesLive } from "../../layers/SessionFilesLive.ts";
import { SettingsFilesLive } from "../../layers/settings/SettingsFilesLive.ts";
import { SettingsLive } from "../../layers/settings/SettingsLive.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { SubagentLive } from "./SubagentLive.ts";

/** Provides any of the services. It may itself use the live ones, to wrap them. */
export type Replacement = Layer.Layer<never, unknown, AllServices>;

/** Every service for one Pi session, with those of `replacement` in place of the live ones. */
export const live = (
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  replacement?: Replacement,
): Layer.Layer<AllServices, unknown> => {
  const project = ctx.cwd ? { cwd: ctx.cwd, isTrusted: () => ctx.isProjectTrusted() } : undefined;
  const settings = SettingsLive(getAgentDir(), project, isServed(pi, ctx) ? pi.getFlag(FLAG)?.toString() : undefined);
  const adapters = Layer.mergeAll(
    PiSessionLive(pi, ctx),
    ModelClientLive(pi, ctx),
    ReporterLive(pi, ctx),
    EditorLive(ctx),
    SubagentLive,
    HistoryLive,
    SecretScannerLive,
    CompactionJobLive,
    ModelLimitsLive,
    RunStateLive,
    NodeFileSystem.layer,
  );
  /** `own` is merged in above each level, so that the levels which are built on it use its services. */
  const stack = (own: Layer.Layer<never>, settingsLayer: typeof settings): Layer.Layer<AllServices> =>
    Layer.merge(SettingsFilesLive(getAgentDir(), project), SessionFilesLive(ctx)).pipe(
      Layer.provideMerge(Layer.merge(Layer.provideMerge(settingsLayer, Layer.merge(adapters, own)), own)),
      Layer.merge(own),
    );

  const usual = stack(Layer.empty, settings);
  if (!replacement) return usual;
  // A layer is built only once, so the settings that the replacement saw are kept, unless they are on another disk now.
  return Layer.flatMap(Layer.provide(replacement, usual), (own) =>
    stack(Layer.succeedContext(own), Context.getOrUndefined(own, FileSystem) ? Layer.fresh(settings) : settings),
  );
};
