import { EntryType } from "../../src/domain/Names.ts";

export const quickRetry = { retry: { maxRetries: 1, baseDelayMs: 5 } };
export const midConversation = { compat: { supportsMidConvoSystemMessages: true } };

export const entriesOf = (pi, kind) =>
  pi.entries().flatMap((entry) => (entry.customType === EntryType[kind] ? [entry.data] : []));

export const occurrences = (text, part) => text.split(part).length - 1;

/** Holds a scripted reply until the test releases it. */
export const gate = (reply) => {
  const { promise, resolve } = Promise.withResolvers();
  return { script: (...args) => promise.then(() => reply(...args)), release: resolve };
};

/** Runs `prompt`, queues `messages` while its first reply is held by a `gate`, and then releases that. */
export const runWithQueued = async (pi, release, prompt, type, messages) => {
  const run = pi.prompt(prompt);
  await pi.until(() => pi.provider.exchanges.length > 0);
  await Promise.all(messages.map((message) => pi.send(type, { message })));
  release();
  await run;
};

/** An extension of someone else's, as `agentFiles`. */
export const otherExtension = (body, name = "other") => ({
  [`extensions/${name}.ts`]: `export default (pi) => { ${body} };`,
});
