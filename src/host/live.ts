import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type { FileSystem } from "effect/FileSystem";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { CompactionJobLive } from "../layers/CompactionJobLive.ts";
import { ModelClientLive } from "../layers/ModelClientLive.ts";
import { ModelLimitsLive } from "../layers/ModelLimitsLive.ts";
import { PiSessionLive } from "../layers/PiSessionLive.ts";
import { ReporterLive } from "../layers/ReporterLive.ts";
import { RunStateLive } from "../layers/RunStateLive.ts";
import { SettingsLive } from "../layers/SettingsLive.ts";
import type { AllServices } from "../services/AllServices.ts";
import { Settings } from "../services/Settings.ts";
import { SubagentLive } from "./SubagentLive.ts";

/** Provides any of the services. It may itself use the live ones, to wrap them. */
export type Replacement = Layer.Layer<never, unknown, AllServices>;

/** Every service for one Pi session, with those of `replacement` in place of the live ones. */
export const live = (
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  replacement?: Replacement,
): Layer.Layer<AllServices, unknown> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const adapters = yield* Layer.build(
        Layer.mergeAll(
          PiSessionLive(pi, ctx),
          ModelClientLive(pi, ctx),
          ReporterLive(pi, ctx),
          SubagentLive,
          CompactionJobLive,
          ModelLimitsLive,
          RunStateLive,
          NodeFileSystem.layer,
        ),
      );
      const settingsOver = (
        disk: Context.Context<FileSystem>,
      ): Effect.Effect<Settings["Service"], never, Scope.Scope> =>
        Layer.build(SettingsLive(getAgentDir())).pipe(Effect.provideContext(disk), Effect.map(Context.get(Settings)));

      // The replacement may use the settings and also replace the file system under them. So it and the programs share
      // one service, whose source is switched once the replacement has been built.
      let source = yield* settingsOver(adapters);
      const services = Context.add(adapters, Settings, {
        current: Effect.suspend(() => source.current),
        reload: Effect.suspend(() => source.reload),
        save: (path, value) => source.save(path, value),
      });
      if (!replacement) return services;
      const replaced = Context.merge(services, yield* Effect.provideContext(Layer.build(replacement), services));
      source = yield* settingsOver(replaced);
      return replaced;
    }),
  );
