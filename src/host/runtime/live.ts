import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type { FileSystem } from "effect/FileSystem";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { FLAG } from "../../domain/Names.ts";
import { keyOf } from "../../domain/session/Models.ts";
import { isServed } from "../../layers/agentRequest.ts";
import { CompactionJobLive } from "../../layers/CompactionJobLive.ts";
import { EditorLive } from "../../layers/EditorLive.ts";
import { MessageSizesLive } from "../../layers/MessageSizesLive.ts";
import { ModelClientLive } from "../../layers/ModelClientLive.ts";
import { ModelLimitsLive } from "../../layers/ModelLimitsLive.ts";
import { PiSessionLive } from "../../layers/PiSessionLive.ts";
import { ReporterLive } from "../../layers/ReporterLive.ts";
import { RunStateLive } from "../../layers/RunStateLive.ts";
import { ProviderKeysLive } from "../../layers/secrets.ts";
import { SessionFilesLive } from "../../layers/SessionFilesLive.ts";
import { SettingsFilesLive } from "../../layers/settings/SettingsFilesLive.ts";
import { SettingsLive } from "../../layers/settings/SettingsLive.ts";
import { ViewerLive } from "../../layers/viewer/ViewerLive.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { KnownModels } from "../../services/KnownModels.ts";
import { Settings } from "../../services/Settings.ts";
import type { SettingsFiles } from "../../services/SettingsFiles.ts";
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
          MessageSizesLive,
          ModelLimitsLive,
          RunStateLive,
          EditorLive(ctx),
          ViewerLive(ctx),
          ProviderKeysLive(ctx),
          Layer.succeed(KnownModels, () => ctx.modelRegistry.getAll().map(keyOf)),
          Layer.provideMerge(SessionFilesLive(ctx), NodeFileSystem.layer),
        ),
      );
      const project = ctx.cwd ? { cwd: ctx.cwd, isTrusted: () => ctx.isProjectTrusted() } : undefined;
      const flag = isServed(pi, ctx) ? pi.getFlag(FLAG)?.toString() : undefined;
      const settingsOver = (
        disk: Context.Context<FileSystem>,
      ): Effect.Effect<Settings["Service"], never, Scope.Scope> =>
        Layer.build(SettingsLive(getAgentDir(), project, flag)).pipe(
          Effect.provideContext(disk),
          Effect.map(Context.get(Settings)),
        );

      // The replacement may use the settings and also replace the file system under them. So it and the programs share
      // one service, whose source is switched once the replacement has been built.
      let source = yield* settingsOver(adapters);
      const shared = Context.add(adapters, Settings, {
        current: Effect.suspend(() => source.current),
        reload: Effect.suspend(() => source.reload),
        save: (path, value) => source.save(path, value),
      });
      const filesOver = (
        base: Context.Context<FileSystem | Settings>,
      ): Effect.Effect<Context.Context<SettingsFiles>, never, Scope.Scope> =>
        Effect.provideContext(Layer.build(SettingsFilesLive(getAgentDir(), project)), base);
      const services = Context.merge(shared, yield* filesOver(shared));
      if (!replacement) return services;

      const own = yield* Effect.provideContext(Layer.build(replacement), services);
      const replaced = Context.merge(services, own);
      source = yield* settingsOver(replaced);
      return Context.mergeAll(replaced, yield* filesOver(replaced), own);
    }),
  );
