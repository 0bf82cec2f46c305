import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Cache from "effect/Cache";
import * as Effect from "effect/Effect";

/** A provider may be given its key in a header, after a scheme such as `Bearer`. */
const keysOf = async ({ modelRegistry }: ExtensionContext, provider: string): Promise<ReadonlyArray<string>> => {
  const model = modelRegistry.getAll().find((each) => each.provider === provider);
  const auth = model && (await modelRegistry.getApiKeyAndHeaders(model));
  if (!auth?.ok) return [];
  const headers = Object.entries(auth.headers ?? {}).filter(([name]) => /auth|key|token/i.test(name));
  return [auth.apiKey, ...headers.map(([, value]) => value?.split(" ").at(-1))].flatMap((key) => key || []);
};

/** To get a key, Pi may run a command or renew a login. So the answer is kept a while, and not waited for long. */
export const providerKeys = Effect.fnUntraced(function* (ctx: ExtensionContext) {
  const cache = yield* Cache.make({
    capacity: 32,
    timeToLive: "5 minutes",
    lookup: (provider: string) =>
      Effect.tryPromise(() => keysOf(ctx, provider)).pipe(
        Effect.timeout("2 seconds"),
        Effect.orElseSucceed(() => []),
      ),
  });
  return Effect.fnUntraced(function* (providers: ReadonlyArray<string>) {
    const all = ctx.model ? [ctx.model.provider, ...providers] : providers;
    return (yield* Effect.forEach(all, (provider) => Cache.get(cache, provider))).flat();
  });
});
