import * as Context from "effect/Context";

/** Lists every model that Pi knows, as `provider/id`. By default there is no list, and no name is checked against it. */
export const KnownModels: Context.Reference<(() => ReadonlyArray<string>) | undefined> = Context.Reference<
  (() => ReadonlyArray<string>) | undefined
>("pi-effect-compact/KnownModels", { defaultValue: () => undefined });
